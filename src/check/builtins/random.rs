//! Random numbers. A draw is a pure function of the seed, the place of the call, the turns around it and the element.

use super::philox::Draw;
use super::{Builtin, Call};
use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::{Operand, Value};
use crate::ir::{Binary, Constant, Graph, Id, Scalar};

pub const TABLE: &[Builtin] = &[
    Builtin::new("uniform", &["shape?", "seed?"], |checker, call| reals(checker, call, Draw::uniform)),
    Builtin::new("normal", &["shape?", "seed?"], |checker, call| reals(checker, call, Draw::normal)),
    Builtin::new("randint", &["lo", "hi", "shape?", "seed?"], randint),
    Builtin::new("permutation", &["x", "seed?"], permutation),
    Builtin::new("choice", &["x", "shape?", "replace?", "p?", "seed?"], choice),
];

/// The advice for a seed that has no name. Read as one, `normal(0, 1)` would quietly be an empty array.
pub fn unnamed_seed_help(function: &str) -> &'static str {
    match function {
        "uniform" => {
            "for other bounds write `lo + (hi - lo) × uniform()`, for a matrix `uniform([n, m])`, and for a seed `seed: 1`"
        }
        "normal" => {
            "for another spread write `μ + σ × normal()`, for a matrix `normal([n, m])`, and for a seed `seed: 1`"
        }
        _ => "a shape is one list, as in `[n, m]`, and a seed is given as `seed: 1`",
    }
}

fn reals(checker: &mut Checker, call: &Call, make: fn(&Draw, &mut Graph, Scalar) -> Id) -> Checked<Value> {
    let (shape, real) = (checker.drawn_shape(call.get(0))?, checker.real);
    Ok(checker.draw(&shape, call.get(1), |graph, draw| make(draw, graph, real))?.into())
}

fn randint(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let (low, high) = (checker.integer(&call[0], "a bound")?, checker.integer(&call[1], "a bound")?);
    let (shape, ok) = (checker.drawn_shape(call.get(2))?, checker.graph.less(low, high));
    let complaint = Complaint::new(&["`randint` has no integer to draw from ", " up to ", ""]);
    checker.unless_empty(&shape, ok, &[low, high], complaint.help("the upper bound is left out"))?;
    Ok(checker.integers(low, high, &shape, call.get(3))?.into())
}

fn permutation(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let items = checker.population(&call[0])?;
    let order = checker.shuffled(checker.shape(&items)[0], call.get(1))?;
    Ok(checker.items_at(&items, order))
}

fn choice(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let (items, shape, seed) = (checker.population(&call[0])?, checker.drawn_shape(call.get(1))?, call.get(4));
    let replace = call.get(2).map_or(Ok(true), |flag| checker.known_flag(flag, "`replace`"))?;
    let (count, wanted, zero) = (checker.shape(&items)[0], checker.graph.product(&shape), checker.graph.int(0));
    let ok = checker.graph.less(zero, count);
    checker.unless_empty(&shape, ok, &[], Complaint::new(&["`choice` has no items to choose from"]))?;
    if !replace {
        let ok = checker.graph.binary(Binary::Le, wanted, count);
        let complaint = Complaint::new(&["`choice` cannot take ", " different items from ", ""]);
        checker.insist(ok, &[wanted, count], complaint)?;
    }
    let positions = match call.get(3) {
        None if replace => checker.integers(zero, count, &shape, seed)?.into(),
        None => checker.shuffled(count, seed)?.into(),
        Some(p) => {
            let sizes = if replace { shape.clone() } else { vec![count] };
            let draws = checker.draw(&sizes, seed, |graph, draw| draw.uniform(graph, Scalar::F64))?.into();
            let p = checker.probabilities(p, count)?;
            match replace {
                true => checker.call_prelude("_weighted_positions", &[p, draws])?,
                false => checker.call_prelude("_weighted_order", &[p, draws, wanted.into()])?,
            }
        }
    };
    let positions = if replace {
        positions
    } else {
        let first = checker.conform(&positions, &[wanted]);
        checker.reshaped(&first, &shape)
    };
    Ok(checker.items_at(&items, positions.nodes()[0]))
}

impl Checker<'_> {
    fn drawn_shape(&mut self, shape: Option<&Operand>) -> Checked<Vec<Id>> {
        shape.map_or(Ok(Vec::new()), |shape| self.written_shape(shape))
    }

    /// An array of this shape, each element made from a draw of its own.
    fn draw(
        &mut self,
        shape: &[Id],
        seed: Option<&Operand>,
        make: impl FnOnce(&mut Graph, &Draw) -> Id,
    ) -> Checked<Id> {
        let seed = match seed.map(|seed| (seed, seed.value.as_tensor().map(|tensor| &self.graph[tensor.re]))) {
            None => self.graph.constant(Constant { ty: Scalar::U64, bits: self.options.seed }),
            Some((seed, Some(node))) if node.ty == Scalar::U64 && node.rank == 0 => seed.value.nodes()[0],
            Some((seed, _)) => self.integer(seed, "a seed")?,
        };
        let (place, mut coordinates) = (self.next_place(), self.turns.clone());
        self.frame.draws += 1;
        Ok(self.graph.build_with(shape, |graph, indices| {
            coordinates.extend((!shape.is_empty()).then(|| graph.flat_position(indices, shape)));
            make(graph, &Draw { seed, place, coordinates })
        }))
    }

    fn integers(&mut self, low: Id, high: Id, shape: &[Id], seed: Option<&Operand>) -> Checked<Id> {
        self.draw(shape, seed, |graph, draw| {
            let count = graph.sub(high, low);
            let offset = draw.block(graph).under(graph, count);
            let mut offset = graph.cast(offset, Scalar::I64);
            // This changes no draw, but shows its bounds, so that an index needs no check.
            if graph[high].interval.minus(graph[low].interval).fits(Scalar::I64) {
                let count = graph.with(Binary::Max, count, 0);
                offset = graph.binary(Binary::Confine, offset, count);
            }
            graph.add(low, offset)
        })
    }

    /// The positions under `count`, in the order of random keys.
    fn shuffled(&mut self, count: Id, seed: Option<&Operand>) -> Checked<Id> {
        let keys = self.draw(&[count], seed, |graph, draw| draw.block(graph).half(graph))?;
        Ok(self.graph.argsort(keys))
    }

    /// An array, or for a number the range up to it.
    fn population(&mut self, operand: &Operand) -> Checked<Value> {
        match &operand.value {
            array if array.rank(&self.graph) > 0 => Ok(array.clone()),
            Value::Group(tuple) if tuple.names.is_none() => self.stack(&tuple.parts),
            Value::Group(_) => {
                let text = self.quote(operand.span);
                let help = format!("`table({text})` turns a record of arrays into an array of records");
                self.refuse_at(operand.span, format!("items are drawn from an array, but `{text}` is a record"), help)
            }
            _ => {
                let (count, zero, one) = (self.written_size(operand)?, self.graph.int(0), self.graph.int(1));
                Ok(self.range(zero, one, count))
            }
        }
    }

    fn probabilities(&mut self, p: &Operand, count: Id) -> Checked<Value> {
        let numbers = self.numbers(p, "choice")?;
        self.real_only("choice", self.kind(numbers))?;
        let &[own] = &self.shape(&p.value)[..] else {
            return self.fail_at(p.span, format!("`p` must be a vector, not {}", self.a_value(&p.value)));
        };
        self.agree(count, own, Complaint::new(&["there are ", " items to choose from, but ", " probabilities"]))?;
        self.call_prelude("_probabilities", std::slice::from_ref(&p.value))
    }

    /// Holds to a condition that does not matter if nothing is drawn.
    fn unless_empty(&mut self, shape: &[Id], ok: Id, reported: &[Id], complaint: Complaint) -> Checked<()> {
        let count = self.graph.product(shape);
        let is_empty = self.graph.with(Binary::Eq, count, 0);
        let ok = self.graph.or(ok, is_empty);
        self.insist(ok, reported, complaint)
    }
}
