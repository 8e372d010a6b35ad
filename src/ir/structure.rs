//! Builds the nodes that are not arithmetic: arrays, reductions, loops, checks and effects.

use std::sync::Arc;

use shimmer_runtime::bytes::Bytes;
use shimmer_runtime::layout::{Action, Template};

use super::{Constant, Fault, Graph, Id, Library, Loop, Monoid, Op, Recursive, Reducer, Scalar, Scatter};

impl Graph {
    /// Any node, simplified. `ty` matters only where the operands do not decide it.
    pub fn make(&mut self, op: Op, ty: Scalar, operands: &[Id]) -> Id {
        match (op, operands) {
            (Op::Unary(op), &[a]) => self.unary(op, a),
            (Op::Binary(op), &[a, b]) => self.binary(op, a, b),
            (Op::Cast, &[a]) => self.cast(a, ty),
            (Op::Select, &[condition, then, otherwise, ..]) => self.select(condition, then, otherwise),
            (Op::Pick, [position, options @ ..]) => self.pick(*position, options),
            (Op::Index, [array, indices @ ..]) => self.index(*array, indices),
            (Op::Build, [indices @ .., element]) => self.build(indices, *element),
            (Op::Reduce(reducer), &[index, term]) => self.reduce(reducer, index, term),
            (Op::Scatter { combine, binders }, _) => {
                self.scatter(Scatter::from_operands(combine, binders as usize, operands))
            }
            (Op::Check(_), &[value, ok, ..]) if self.as_bool(ok) == Some(true) => value,
            (Op::Effect(_), &[token, when, ..]) if self.as_bool(when) == Some(false) => token,
            _ => self.intern(op, ty, operands),
        }
    }

    /// The value as a variable of its own, which a derivative can be taken by.
    pub fn binding(&mut self, value: Id) -> Id {
        let op = Op::Binding(self.unique());
        self.intern(op, self[value].ty, &[value])
    }

    pub fn stop_gradient(&mut self, value: Id) -> Id {
        self.intern(Op::StopGradient, self[value].ty, &[value])
    }

    /// A constant array, from its elements in row-major order.
    pub fn table(&mut self, ty: Scalar, shape: &[Id], elements: Arc<Bytes>) -> Id {
        self.tables.push(elements);
        self.intern(Op::Table(self.tables.len() as u32 - 1), ty, shape)
    }

    /// One element. With no indices it is the scalar itself.
    pub fn index(&mut self, array: Id, indices: &[Id]) -> Id {
        if indices.is_empty() {
            return array;
        }
        match self.table_element(array, indices) {
            Some(element) => self.constant(element),
            None => self.intern(Op::Index, self[array].ty, &[&[array], indices].concat()),
        }
    }

    fn table_element(&self, array: Id, indices: &[Id]) -> Option<Constant> {
        let (node, mut position) = (&self[array], 0);
        let Op::Table(table) = node.op else { return None };
        for (&index, &size) in indices.iter().zip(&node.operands) {
            let (index, size) = (self.known_int(index)?, self.known_int(size)?);
            position = position * size + Some(index).filter(|index| (0..size).contains(index))?;
        }
        let (width, mut bits) = (node.ty.bytes(), [0; 8]);
        bits[..width].copy_from_slice(&self.tables[table as usize][position as usize * width..][..width]);
        Some(Constant { ty: node.ty, bits: u64::from_le_bytes(bits) })
    }

    /// The expression for one element, looking behind bindings into a `Build`. It is for sizes and other integers that
    /// may be known at compile time: derivatives do not see that it read the array.
    pub fn peek(&mut self, array: Id, indices: &[Id]) -> Id {
        let node = self[array].clone();
        match node.op {
            Op::Binding(_) if node.rank > 0 => self.peek(node.operands[0], indices),
            Op::Build => {
                let element = self.substitute(node.body(), node.binders(), indices);
                match (self[element].op, self[element].operands.clone()) {
                    (Op::Index, operands) => self.peek(operands[0], &operands[1..]),
                    _ => element,
                }
            }
            _ => self.index(array, indices),
        }
    }

    /// An array with an axis for each index. With no indices it is the scalar itself.
    pub fn build(&mut self, indices: &[Id], element: Id) -> Id {
        if indices.is_empty() {
            return element;
        }
        let node = &self[element];
        if node.op == Op::Index && node.operands[1..] == *indices && !self[node.operands[0]].depends_on_any(indices) {
            let array = node.operands[0];
            if self.shape(array) == self.extents(indices) {
                return array;
            }
        }
        self.intern(Op::Build, self[element].ty, &[indices, &[element]].concat())
    }

    pub fn build_with(&mut self, shape: &[Id], element: impl FnOnce(&mut Self, &[Id]) -> Id) -> Id {
        let indices = self.new_indices(shape);
        let element = element(self, &indices);
        self.build(&indices, element)
    }

    pub fn zeros(&mut self, ty: Scalar, shape: &[Id]) -> Id {
        self.build_with(shape, |graph, _| graph.zero(ty))
    }

    pub fn reduce(&mut self, reducer: Reducer, index: Id, term: Id) -> Id {
        let (ty, extent) = (self[term].ty, self.known_int(self.extent(index)));
        let Reducer::Fold(monoid) = reducer else {
            return match extent {
                Some(0 | 1) => self.int(0),
                _ => self.intern(Op::Reduce(reducer), Scalar::I64, &[index, term]),
            };
        };
        let identity = self.constant(monoid.identity(ty));
        match extent {
            _ if term == identity => identity,
            Some(0) => identity,
            Some(1) => {
                let zero = self.int(0);
                self.substitute(term, &[index], &[zero])
            }
            _ => self.intern(Op::Reduce(reducer), ty, &[index, term]),
        }
    }

    /// Combines the term over every index, the first outermost.
    pub fn fold(&mut self, monoid: Monoid, indices: &[Id], term: Id) -> Id {
        indices.iter().rev().fold(term, |term, &index| self.reduce(Reducer::Fold(monoid), index, term))
    }

    pub fn scan(&mut self, monoid: Monoid, indices: &[Id], term: Id) -> Id {
        self.intern(Op::Scan(monoid), self[term].ty, &[indices, &[term]].concat())
    }

    pub fn scatter(&mut self, scatter: Scatter) -> Id {
        let Scatter { combine, binders, base, when, value, indices } = scatter;
        let never = binders.iter().any(|&binder| self.known_int(self.extent(binder)) == Some(0));
        if never || self.as_bool(when) == Some(false) {
            return base;
        }
        let op = Op::Scatter { combine, binders: binders.len() as u32 };
        self.intern(op, self[base].ty, &[&binders[..], &[base, when, value], &indices].concat())
    }

    /// Whether a node is an update that can write over its base: each setting reads only the element that it replaces.
    pub fn can_update_in_place(&self, id: Id) -> bool {
        let Some(scatter) = self[id].as_scatter() else { return false };
        let is_own = |inner: Id| {
            scatter.combine.is_none() && self[inner].op == Op::Index && self[inner].operands[1..] == scatter.indices
        };
        self.nodes_within(id).into_iter().all(|inner| !self[inner].operands.contains(&scatter.base) || is_own(inner))
    }

    /// A choice between an array and an update of it, as an update under a condition, which needs no copy.
    pub(super) fn guarded_update(&mut self, condition: Id, then: Id, otherwise: Id) -> Option<Id> {
        let updates = |update: Id, base: Id| self[update].as_scatter().filter(|scatter| scatter.base == base);
        let (scatter, holds) = match updates(then, otherwise) {
            Some(scatter) => (scatter, true),
            None => (updates(otherwise, then)?, false),
        };
        if !scatter.binders.is_empty() {
            return None;
        }
        let condition = if holds { condition } else { self.not(condition) };
        let when = self.and(condition, scatter.when);
        Some(self.scatter(Scatter { when, ..scatter }))
    }

    pub fn grow(&mut self, array: Id, length: Id) -> Id {
        self.intern(Op::Grow, self[array].ty, &[array, length])
    }

    /// The last value of each state.
    pub fn repeat(&mut self, repeat: &Loop) -> Vec<Id> {
        let Loop { counter, states, initial, condition, next } = repeat;
        let operands = [&[*counter], &states[..], initial, &[*condition], next].concat();
        let source = self.intern(Op::Loop { states: states.len() as u32 }, Scalar::Bool, &operands);
        self.results(source, states)
    }

    /// The results of the outermost call. `like` holds a state parameter for each, which gives its type and shape.
    pub fn recursive(&mut self, recursive: &Recursive, like: &[Id]) -> Vec<Id> {
        let Recursive { function, params, arguments, results } = recursive;
        let op = Op::Recursive { function: *function, params: params.len() as u32 };
        let source = self.intern(op, Scalar::Bool, &[&params[..], arguments, results].concat());
        self.results(source, like)
    }

    /// The results of an inner call, with `like` as for [`Graph::recursive`].
    pub fn recurse(&mut self, function: u32, when: Id, caller: Id, arguments: &[Id], like: &[Id]) -> Vec<Id> {
        let source = self.intern(Op::Recurse { function }, Scalar::Bool, &[&[when, caller], arguments].concat());
        self.results(source, like)
    }

    fn results(&mut self, source: Id, like: &[Id]) -> Vec<Id> {
        let mut results: Vec<Id> = Vec::new();
        for (position, &state) in like.iter().enumerate() {
            let mut operands = vec![source];
            for size in self.shape(state) {
                operands.push(self.substitute(size, &like[..position], &results));
            }
            results.push(self.intern(Op::Get(position as u32), self[state].ty, &operands));
        }
        results
    }

    /// The scalar `value`, and a failure of the run unless `ok` holds. With a token for its value it is an assertion.
    pub fn check(&mut self, value: Id, ok: Id, reported: &[Id], fault: impl FnOnce() -> Fault) -> Id {
        if self[ok].known.is_some_and(|ok| ok.bits != 0) {
            return value;
        }
        let op = Op::Check(self.faults.number(fault()));
        self.intern(op, self[value].ty, &[&[value, ok], reported].concat())
    }

    pub fn argsort(&mut self, keys: Id) -> Id {
        let operands = [vec![keys], self.shape(keys)].concat();
        self.intern(Op::Library(Library::ArgSort), Scalar::I64, &operands)
    }

    pub fn sorted(&mut self, keys: Id) -> Id {
        let operands = [vec![keys], self.shape(keys)].concat();
        self.intern(Op::Library(Library::Sort), self[keys].ty, &operands)
    }

    /// The token after an action.
    pub fn effect(&mut self, token: Id, when: Id, action: Action, leaves: &[Id]) -> Id {
        self.actions.push(action);
        self.make(Op::Effect(self.actions.len() as u32 - 1), Scalar::Bool, &[&[token, when], leaves].concat())
    }

    pub fn format(&mut self, template: Template, leaves: &[Id]) -> Id {
        let op = Op::Format(self.templates.number(template));
        self.intern(op, Scalar::Text, leaves)
    }
}
