//! Rebuilds part of a graph: substitution, and the walk that every pass is made of.

use rustc_hash::FxHashMap;

use super::node::{Operands, ParamName};
use super::{Graph, Id, IdMap, IdSet, Op, ParamKind, Recursive, Scalar};

/// What a pass does to each node.
pub trait Rule {
    /// A node to rebuild in place of this one. It may depend only on the parameters that this one does.
    fn before(&mut self, _graph: &mut Graph, _id: Id) -> Option<Id> {
        None
    }

    /// Whether to leave a node, and all that it needs, as it is.
    fn keeps(&self, _id: Id) -> bool {
        false
    }

    /// The result, given the node as it was and as rebuilt on its rewritten operands.
    fn after(&mut self, _graph: &mut Graph, _original: Id, rebuilt: Id) -> Id {
        rebuilt
    }
}

/// The rule that only simplifies, and gives parameters their canonical names.
impl Rule for () {}

/// The rule that puts each value in the place of its key.
impl Rule for IdMap<Id> {
    fn before(&mut self, _graph: &mut Graph, id: Id) -> Option<Id> {
        self.get(&id).copied()
    }
}

struct Within {
    within: IdSet,
    replacements: IdMap<Id>,
}

impl Rule for Within {
    fn before(&mut self, graph: &mut Graph, id: Id) -> Option<Id> {
        self.replacements.before(graph, id)
    }

    fn keeps(&self, id: Id) -> bool {
        !self.within.contains(&id)
    }
}

/// Rebuilds everything that `roots` need, operands first.
pub fn rewrite(graph: &mut Graph, roots: &[Id], rule: &mut dyn Rule) -> Vec<Id> {
    let mut rewriter = Rewriter::new(graph, Some(rule));
    roots.iter().map(|&root| rewriter.visit(root, OUTSIDE)).collect()
}

impl Graph {
    /// `root` with each of `params` replaced by its value.
    pub fn substitute(&mut self, root: Id, params: &[Id], values: &[Id]) -> Id {
        if params == values || !self[root].depends_on_any(params) {
            return root;
        }
        self.substitute_all(&[root], params, values)[0]
    }

    pub fn substitute_all(&mut self, roots: &[Id], params: &[Id], values: &[Id]) -> Vec<Id> {
        let mut rewriter = Rewriter::new(self, None);
        let scope = rewriter.enter(OUTSIDE, params.iter().copied().zip(values.iter().copied()).collect());
        roots.iter().map(|&root| rewriter.visit(root, scope)).collect()
    }

    /// `roots` with some nodes replaced, all of which depend on `params`. What does not depend on them stays as it is.
    pub fn replace_within(&mut self, roots: &[Id], params: &[Id], replacements: IdMap<Id>) -> Vec<Id> {
        let within = self.reachable(&[roots, &replacements.values().copied().collect::<Vec<_>>()].concat(), |id| {
            self[id].depends_on_any(params)
        });
        rewrite(self, roots, &mut Within { within: within.into_iter().collect(), replacements })
    }

    pub fn open_recursive(&mut self, id: Id) -> Recursive {
        let (op, operands) = (self[id].op, self.open(id));
        let opened = self.make(op, Scalar::Bool, &operands);
        self[opened].as_recursive().expect("the node is a recursive function")
    }

    /// The operands of a node that binds parameters, with those replaced by new ones that nothing else mentions.
    pub fn open(&mut self, id: Id) -> Vec<Id> {
        let node = self[id].clone();
        let (old, mut new) = (node.binders(), Vec::new());
        for (position, &param) in old.iter().enumerate() {
            let Op::Param(kind, _) = self[param].op else { unreachable!("a binder is a parameter") };
            let sizes = self.substitute_all(&self[param].operands.clone(), &old[..position], &new);
            let name = ParamName::Unique(self.unique());
            new.push(self.param(kind, name, self[param].ty, &sizes));
        }
        let rest = self.substitute_all(&node.operands[old.len()..], old, &new);
        [new, rest].concat()
    }

    /// How deeply the node stands in loops with canonical names.
    pub fn level(&self, id: Id) -> u32 {
        let level = |&param: &Id| match self[param].op {
            Op::Param(_, ParamName::Canonical { level, .. }) => level,
            _ => 0,
        };
        self[id].free.iter().map(level).max().unwrap_or(0)
    }
}

/// A chain of replacements for parameters, as a position in `Rewriter::scopes`.
type Scope = usize;
type Replacements = Vec<(Id, Id)>;
const OUTSIDE: Scope = 0;

struct Rewriter<'a> {
    graph: &'a mut Graph,
    /// Without a rule, nodes that no replacement touches are left as they are.
    rule: Option<&'a mut dyn Rule>,
    scopes: Vec<(Scope, Replacements)>,
    scope_numbers: FxHashMap<(Scope, Replacements), Scope>,
    done: FxHashMap<(Id, Scope), Id>,
}

impl<'a> Rewriter<'a> {
    fn new(graph: &'a mut Graph, rule: Option<&'a mut dyn Rule>) -> Self {
        let scopes = vec![(OUTSIDE, Vec::new())];
        Rewriter { graph, rule, scopes, scope_numbers: FxHashMap::default(), done: FxHashMap::default() }
    }

    /// Sibling loops enter one scope, so what they share is rebuilt once.
    fn enter(&mut self, parent: Scope, replacements: Replacements) -> Scope {
        *self.scope_numbers.entry((parent, replacements)).or_insert_with_key(|scope| {
            self.scopes.push(scope.clone());
            self.scopes.len() - 1
        })
    }

    fn visit(&mut self, id: Id, mut scope: Scope) -> Id {
        while scope != OUTSIDE && !self.scopes[scope].1.iter().any(|&(param, _)| self.graph[id].depends_on(param)) {
            scope = self.scopes[scope].0;
        }
        if scope == OUTSIDE && self.rule.as_ref().is_none_or(|rule| rule.keeps(id)) {
            return id;
        }
        if let Some(&(_, value)) = self.scopes[scope].1.iter().find(|(param, _)| *param == id) {
            return value;
        }
        if let Some(&result) = self.done.get(&(id, scope)) {
            return result;
        }
        let outer_span = self.graph.span;
        self.graph.span = self.graph[id].span;
        let result = match self.rule.as_mut().and_then(|rule| rule.before(self.graph, id)) {
            Some(other) if other != id => self.visit(other, scope),
            _ => {
                let rebuilt = self.rebuild(id, scope);
                self.rule.as_mut().map_or(rebuilt, |rule| rule.after(self.graph, id, rebuilt))
            }
        };
        self.graph.span = outer_span;
        self.done.insert((id, scope), result);
        result
    }

    fn rebuild(&mut self, id: Id, mut scope: Scope) -> Id {
        let node = self.graph[id].clone();
        let mut operands = Operands::new();
        if !node.binders().is_empty() {
            // A level above that of every parameter which the node will depend on cannot capture one.
            let mut level = 0;
            for &param in node.free.iter() {
                let value = self.visit(param, scope);
                level = level.max(self.graph.level(value));
            }
            for (position, &param) in node.binders().iter().enumerate() {
                let old = self.graph[param].clone();
                let Op::Param(kind, _) = old.op else { unreachable!("a binder is a parameter") };
                level += u32::from(kind == ParamKind::Index || position == 0);
                let slot = if kind == ParamKind::Index { 0 } else { position as u32 };
                let sizes: Operands = old.operands.iter().map(|&size| self.visit(size, scope)).collect();
                let new = self.graph.param(kind, ParamName::Canonical { level, slot }, old.ty, &sizes);
                operands.push(new);
                scope = self.enter(scope, vec![(param, new)]);
            }
        }
        // A side that is not taken is not rebuilt.
        if node.op == Op::Select {
            let condition = self.visit(node.operands[0], scope);
            if let Some(holds) = self.graph.as_bool(condition) {
                return self.visit(node.operands[if holds { 1 } else { 2 }], scope);
            }
        }
        for &operand in &node.operands[operands.len()..] {
            operands.push(self.visit(operand, scope));
        }
        self.graph.make(node.op, node.ty, &operands)
    }
}
