//! The IR as text. Each node is shown under the loop whose parameters it depends on.

use std::fmt::Write;

use super::{Graph, Id, IdMap, Library, Op, ParamKind, Reducer};
use crate::source::Sources;

/// The nodes that the named roots need, then the roots. A comment gives each line of source where its nodes start.
pub fn print(graph: &Graph, roots: &[(String, Id)], sources: &Sources) -> String {
    let mut printer =
        Printer { graph, sources, cited: String::new(), names: IdMap::default(), count: 0, text: String::new() };
    let ids: Vec<Id> = roots.iter().map(|(_, id)| *id).collect();
    printer.block(&ids, 0);
    for (name, id) in roots {
        printer.line(0, &format!("{name} := {}", printer.name(*id)));
    }
    printer.text
}

struct Printer<'a> {
    graph: &'a Graph,
    sources: &'a Sources,
    /// The last line of source that was shown.
    cited: String,
    /// The nodes in scope.
    names: IdMap<String>,
    count: usize,
    text: String,
}

impl Printer<'_> {
    fn line(&mut self, depth: usize, text: &str) {
        let _ = writeln!(self.text, "{}{text}", "    ".repeat(depth));
    }

    fn name(&self, id: Id) -> String {
        match self.graph.as_constant(id) {
            Some(text) if text.ty == super::Scalar::Text => format!("{:?}", self.graph.texts.items[text.bits as usize]),
            Some(constant) => constant.to_string(),
            None => self.names.get(&id).cloned().unwrap_or_else(|| "?".to_owned()),
        }
    }

    fn list(&self, ids: &[Id]) -> String {
        ids.iter().map(|&id| self.name(id)).collect::<Vec<_>>().join(", ")
    }

    fn define(&mut self, id: Id, prefix: char) -> String {
        self.count += 1;
        self.names.insert(id, format!("{prefix}{}", self.count));
        self.name(id)
    }

    fn block(&mut self, roots: &[Id], depth: usize) {
        let graph = self.graph;
        for id in graph.reachable(roots, |id| !self.names.contains_key(&id) && graph.as_constant(id).is_none()) {
            if graph[id].free.iter().all(|param| self.names.contains_key(param)) {
                self.node(id, depth);
            }
        }
    }

    fn node(&mut self, id: Id, depth: usize) {
        let node = &self.graph[id];
        let cited = self.sources.cite(node.span);
        if cited != self.cited {
            self.line(depth, &format!("// {cited}"));
            self.cited = cited;
        }
        let axes = if node.rank > 0 { format!("[{}]", vec!["_"; node.rank].join(", ")) } else { String::new() };
        let head = format!("{}: {}{axes} = {}", self.define(id, 'v'), node.ty, mnemonic(node.op));
        let (binders, rest) = node.operands.split_at(node.binders().len());
        if binders.is_empty() {
            return self.line(depth, format!("{head} {}", self.list(rest)).trim_end());
        }
        let outer = self.names.clone();
        self.names.retain(|&named, _| !self.graph[named].depends_on_any(binders));
        let params: Vec<String> = binders.iter().map(|&param| self.param(param)).collect();
        self.line(depth, &format!("{head} {} {{", params.join(", ")));
        self.block(rest, depth + 1);
        self.line(depth + 1, &self.list(rest));
        self.line(depth, "}");
        self.names = outer;
    }

    fn param(&mut self, id: Id) -> String {
        let node = &self.graph[id];
        let sizes = self.list(&node.operands);
        match node.op {
            Op::Param(ParamKind::Index, _) => format!("{} < {sizes}", self.define(id, 'i')),
            _ if node.rank == 0 => format!("{}: {}", self.define(id, 's'), node.ty),
            _ => format!("{}: {}[{sizes}]", self.define(id, 's'), node.ty),
        }
    }
}

fn mnemonic(op: Op) -> String {
    let text = match op {
        Op::Unary(op) => format!("{op:?}"),
        Op::Binary(op) => format!("{op:?}"),
        Op::Reduce(Reducer::Fold(monoid)) => format!("reduce({monoid:?})"),
        Op::Reduce(reducer) => format!("{reducer:?}"),
        Op::Scatter { combine: Some(monoid), .. } => format!("scatter({monoid:?})"),
        Op::Scatter { .. } => "scatter".to_owned(),
        Op::Loop { .. } => "loop".to_owned(),
        Op::Implicit { which, .. } => format!("implicit({which})"),
        Op::Binding(_) => "binding".to_owned(),
        Op::Recursive { function, .. } => format!("recursive({function})"),
        Op::Load { load, .. } => format!("load({load})"),
        Op::Recurse { function } => format!("recurse({function})"),
        Op::Library(Library::Attention(attention)) => format!("attention({})", attention.describe()),
        Op::Library(library) => format!("{library:?}"),
        _ => format!("{op:?}"),
    };
    text.to_lowercase()
}
