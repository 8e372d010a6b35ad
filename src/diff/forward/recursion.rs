//! Forward mode through recursion: a second function that takes and gives a tangent beside each number.

use super::Forward;
use crate::diff::slopes::{Change, slope_type};
use crate::ir::{Graph, Id, IdMap, Op, ParamKind, Recursive, Scalar};

/// A recursive function whose body is being differentiated.
#[derive(Clone)]
pub struct Extended {
    /// The number of the second function.
    function: u32,
    /// The positions of the parameters that have tangents, and the types of all the results.
    params: Vec<usize>,
    results: Vec<Scalar>,
}

fn is_number(ty: Scalar) -> bool {
    !matches!(ty, Scalar::Bool | Scalar::Text)
}

impl Forward<'_> {
    /// The tangent of a result of a call.
    pub(super) fn call_tangent(&mut self, result: Id, position: usize) -> Change {
        let mut operands = self.graph[result].operands.clone();
        let (call, extended) = match self.graph[operands[0]].op {
            Op::Recurse { function } => (self.inner_call(operands[0], function), self.functions[&function].clone()),
            _ => self.outer_call(operands[0]),
        };
        let later = extended.results.len() + extended.results[..position].iter().filter(|&&ty| is_number(ty)).count();
        operands[0] = call;
        Change {
            value: self.graph.make(Op::Get(later as u32), slope_type(self.graph[result].ty), &operands),
            masked: true,
        }
    }

    fn tangents_of(&mut self, values: impl IntoIterator<Item = Id>) -> Vec<Id> {
        values.into_iter().map(|value| self.tangent_or_zero(value).value).collect()
    }

    fn inner_call(&mut self, call: Id, function: u32) -> Id {
        let (extended, operands) = (self.functions[&function].clone(), self.graph[call].operands.clone());
        let tangents = self.tangents_of(extended.params.iter().map(|&position| operands[2 + position]));
        self.graph.make(Op::Recurse { function: extended.function }, Scalar::Bool, &[&operands[..], &tangents].concat())
    }

    fn outer_call(&mut self, call: Id) -> (Id, Extended) {
        if let Some(done) = self.calls.get(&call) {
            return done.clone();
        }
        let Recursive { function, mut params, mut arguments, mut results } = self.graph.open_recursive(call);
        let graph = &*self.graph;
        let has_tangent = |&position: &usize| {
            is_number(graph[params[position]].ty)
                && !matches!(graph[params[position]].op, Op::Param(ParamKind::Size, _))
        };
        let (positions, types) =
            ((0..params.len()).filter(has_tangent).collect(), results.iter().map(|&result| graph[result].ty).collect());
        let extended = Extended { function: self.graph.unique(), params: positions, results: types };
        self.functions.insert(function, extended.clone());
        // Every inner call has the first parameter for an operand, and may change with what the function captures.
        self.activity.add(params[0]);
        self.tangents.insert(params[0], None);
        let own_params = params.clone();
        for &position in &extended.params {
            let (param, shape) = (params[position], self.graph.shape(params[position]));
            let value = self.graph.new_state(slope_type(self.graph[param].ty), &shape);
            self.activity.add(param);
            self.tangents.insert(param, Some(Change { value, masked: true }));
            params.push(value);
        }
        arguments
            .extend(self.tangents_of(extended.params.iter().map(|&position| arguments[position]).collect::<Vec<_>>()));
        results.extend(self.tangents_of(
            results.iter().copied().filter(|&result| is_number(self.graph[result].ty)).collect::<Vec<_>>(),
        ));

        // The values come from the new calls too. Finding one call's tangents can bring more calls to light.
        let (mut replacements, mut roots) = (IdMap::default(), results.clone());
        while let Some(old) = unreplaced_call(self.graph, &roots, function, &replacements) {
            let new = self.inner_call(old, function);
            replacements.insert(old, new);
            roots.push(new);
        }
        let results = self.graph.replace_within(&results, &own_params, replacements);
        let op = Op::Recursive { function: extended.function, params: params.len() as u32 };
        let new = self.graph.make(op, Scalar::Bool, &[params, arguments, results].concat());
        self.calls.insert(call, (new, extended.clone()));
        (new, extended)
    }
}

fn unreplaced_call(graph: &Graph, roots: &[Id], function: u32, replacements: &IdMap<Id>) -> Option<Id> {
    let open = graph.reachable(roots, |id| !graph[id].free.is_empty());
    open.into_iter().find(|id| graph[*id].op == Op::Recurse { function } && !replacements.contains_key(id))
}
