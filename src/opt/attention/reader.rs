//! Reads a weighted mean out of the IR, looking through the arrays that the program happened to make on the way.

use rustc_hash::FxHashMap;

use super::scores::{Condition, Scores};
use crate::ir::{Binary, Graph, Id, IdMap, Monoid, Op, Reducer, Scalar, Unary};
use crate::opt::strided::is_half;

/// How many products deep a factor is looked for.
const MAX_FACTORS: u32 = 6;

pub const SUM: Op = Op::Reduce(Reducer::Fold(Monoid::Add));
pub const MAX: Op = Op::Reduce(Reducer::Fold(Monoid::Max));

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Factor {
    pub id: Id,
    pub divides: bool,
}

/// `outside × ∑ key: softmax(scores)[key] × value`
pub struct Formula {
    pub real: Scalar,
    pub key: Id,
    pub scores: Scores,
    pub is_shifted: bool,
    /// Where these fail a key is no term of the sum at all. They are among the scores' conditions too.
    pub filters: Vec<Condition>,
    /// Whether the sum's own range is one of them. Past its end, a read that also depends on the query may not be safe.
    pub is_ragged: bool,
    pub value: Vec<Factor>,
    pub outside: Vec<Factor>,
    /// The narrow type that the program rounds its weights to, and every such type that it rounds anything to.
    pub weights_type: Option<Scalar>,
    pub roundings: Vec<Scalar>,
    /// What was looked through, and must still be checked.
    pub checks: Vec<Id>,
    pub stored_scores: Vec<Id>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Goal {
    /// A sum whose terms have an exponential factor.
    WeightedSum,
    Exponential,
    Greatest,
}

/// Whether nodes may have a kind of factor. Finding that out builds nothing, so it rules out most of a program cheaply.
#[derive(Default)]
pub struct Leads(FxHashMap<(Id, Goal), bool>);

impl Leads {
    pub fn to(&mut self, graph: &Graph, id: Id, goal: Goal) -> bool {
        if let Some(&known) = self.0.get(&(id, goal)) {
            return known;
        }
        let node = &graph[id];
        let leads = match (node.op, goal) {
            _ if !node.ty.is_float() => false,
            (SUM, Goal::WeightedSum) => self.to(graph, node.body(), Goal::Exponential),
            (Op::Unary(Unary::Exp), Goal::Exponential) | (MAX, Goal::Greatest) => true,
            (Op::Build, _) => self.to(graph, node.body(), goal),
            (Op::Index | Op::Cast | Op::Check(_), _) => self.to(graph, node.operands[0], goal),
            (Op::Binary(Binary::Mul | Binary::Div), _) | (Op::Select, Goal::Exponential) => {
                node.operands.iter().any(|&operand| self.to(graph, operand, goal))
            }
            _ => false,
        };
        self.0.insert((id, goal), leads);
        leads
    }
}

pub struct Reader<'a> {
    pub graph: &'a mut Graph,
    leads: &'a mut Leads,
    /// The parallel loops around the formula.
    pub outer: &'a [Id],
    pub real: Scalar,
    /// The index that stands for the key in every reduction over keys, and the extent that those must have.
    pub key: Id,
    keys: Id,
    /// The index that stands for the term of a score, for each extent.
    terms: IdMap<Id>,
    /// The reads, casts and checks that have been looked through.
    trail: Vec<Id>,
    pub stored_scores: Vec<Id>,
}

struct WeightedSum {
    scores: Scores,
    filters: Vec<Condition>,
    others: Vec<Factor>,
    /// Whether the weights already sum to 1.
    is_divided: bool,
    weights_type: Option<Scalar>,
}

type Parse<'p, 'a, T> = &'p mut dyn FnMut(&mut Reader<'a>, Id) -> Option<T>;

impl<'a> Reader<'a> {
    pub fn new(graph: &'a mut Graph, leads: &'a mut Leads, outer: &'a [Id], root: Id) -> Self {
        let (real, terms) = (graph[root].ty, IdMap::default());
        // The key and its extent are set once the sum is found.
        Reader { graph, leads, outer, real, key: root, keys: root, terms, trail: Vec::new(), stored_scores: Vec::new() }
    }

    /// `root` is a sum that divides each of its weights, or else the quotient of two sums.
    pub fn formula(mut self, root: Id) -> Option<Formula> {
        let whole = Factor { id: root, divides: false };
        let (mut sum, mut outside) = self.extract(whole, false, Goal::WeightedSum, &mut Self::weighted_sum)?;
        let (value, steady): (Vec<Factor>, _) = sum.others.iter().partition(|f| self.graph[f.id].depends_on(self.key));
        let first_choice = outside.len().saturating_sub(1);
        let choices = if outside.is_empty() { 0..steady.len() } else { first_choice..first_choice + 1 };
        outside.extend(steady);
        if sum.is_divided {
            // Unlike the greatest score, `logsumexp` of no keys fails no check.
            (self.graph[root].op == SUM && self.graph[self.keys].interval.low > 0).then_some(())?;
        } else {
            let mut is_total = |this: &mut Self, id: Id| {
                let term = this.term_over_keys(id, SUM)?;
                (this.weight(term)? == sum.scores).then_some(())
            };
            let take = |at: usize| Some((at, self.extract(outside[at], true, Goal::WeightedSum, &mut is_total)?.1));
            let (at, rest) = choices.into_iter().find_map(take)?;
            outside.splice(at..=at, rest);
        }

        let greatest = sum.scores.greatest.take();
        if greatest.as_ref().is_some_and(|greatest| **greatest != sum.scores) {
            return None;
        }
        let is_ragged = self.graph[self.keys].depends_on_any(self.outer);
        if is_ragged {
            let within = Condition { id: self.graph.less(self.key, self.keys), holds: true };
            sum.scores.hide_wholly(&[within])?;
            sum.filters.push(within);
        }
        let is_check = |id: &Id| matches!(self.graph[*id].op, Op::Check(_));
        Some(Formula {
            real: self.real,
            key: self.key,
            scores: sum.scores,
            is_shifted: greatest.is_some(),
            filters: sum.filters,
            is_ragged,
            value,
            outside,
            weights_type: sum.weights_type,
            roundings: self.roundings(0),
            checks: self.trail.iter().copied().filter(is_check).collect(),
            stored_scores: self.stored_scores,
        })
    }

    fn weighted_sum(&mut self, id: Id) -> Option<WeightedSum> {
        (self.graph[id].op == SUM).then_some(())?;
        self.keys = self.graph.extent(self.graph[id].operands[0]);
        let most = self.most_keys()?;
        self.key = self.graph.new_index(most);
        let term = self.term_over_keys(id, SUM)?;
        let start = self.trail.len();
        let term = self.open(term);
        let (filters, term) = self.unless_zero(term).unwrap_or((Vec::new(), term));
        let mut weight = |this: &mut Self, id: Id| {
            let weights_type = this.roundings(start).pop();
            let divided = this.attempt(|this| this.divided_weight(id).filter(|_| filters.is_empty()));
            Some((weights_type, divided.is_some(), divided.or_else(|| this.weight(id))?))
        };
        let term = Factor { id: term, divides: false };
        let ((weights_type, is_divided, mut scores), others) =
            self.extract(term, false, Goal::Exponential, &mut weight)?;
        scores.hide_wholly(&filters)?;
        Some(WeightedSum { scores, filters, others, is_divided, weights_type })
    }

    /// The scores of `exp(scores - (log(∑ exp(scores - shift)) + shift))`, which is a softmax by way of `logsumexp`.
    fn divided_weight(&mut self, id: Id) -> Option<Scores> {
        let exponent = self.operands_of::<1>(id, Op::Unary(Unary::Exp))?[0];
        let [score, total] = self.operands_of(exponent, Op::Binary(Binary::Sub))?;
        let mut terms = self.operands_of::<2>(total, Op::Binary(Binary::Add))?;
        terms.sort_by_key(|&term| self.graph[term].op != Op::Unary(Unary::Log));
        let sum = self.operands_of::<1>(terms[0], Op::Unary(Unary::Log))?[0];
        let weight = self.term_over_keys(sum, SUM)?;
        let exponent = self.operands_of::<1>(weight, Op::Unary(Unary::Exp))?[0];
        let [same, shift] = self.operands_of(exponent, Op::Binary(Binary::Sub))?;
        let scores = self.scores(score, 0).filter(|_| shift == terms[1])?;
        (self.scores(same, 0)? == scores).then(|| Scores { greatest: Some(scores.clone().into()), ..scores })
    }

    fn operands_of<const N: usize>(&mut self, id: Id, op: Op) -> Option<[Id; N]> {
        let id = self.open(id);
        self.graph[id].operands[..].try_into().ok().filter(|_| self.graph[id].op == op)
    }

    /// The extent of the keys, or its greatest value if it grows with an index, as in `0..=i`.
    fn most_keys(&mut self) -> Option<Id> {
        let graph = &mut *self.graph;
        let Some(&index) = self.outer.iter().find(|&&index| graph[self.keys].depends_on(index)) else {
            return Some(self.keys);
        };
        let (1, rest) = graph.polynomial(self.keys).linear_in(index)? else { return None };
        let most = graph.evaluate(&rest.offset(-1).plus(1, &graph.polynomial(graph.extent(index))));
        (!graph[most].depends_on_any(self.outer)).then(|| graph.with(Binary::Max, most, 0))
    }

    /// The term of a reduction of that kind over the keys.
    pub fn term_over_keys(&mut self, id: Id, kind: Op) -> Option<Id> {
        let (op, &[index, term]) = (self.graph[id].op, &self.graph[id].operands[..]) else { return None };
        let fits = op == kind && self.graph.same_size(self.graph.extent(index), self.keys);
        (fits && !self.graph[id].depends_on(self.key)).then(|| self.graph.substitute(term, &[index], &[self.key]))
    }

    /// The index that stands for a sum's own, and its term.
    pub fn term_of_sum(&mut self, id: Id) -> (Id, Id) {
        let (own, term) = (self.graph[id].operands[0], self.graph[id].body());
        let extent = self.graph.extent(own);
        let index = *self.terms.entry(extent).or_insert_with(|| self.graph.new_index(extent));
        let mut reads = self.trail.iter().map(|&id| &self.graph[id]).filter(|node| node.op == Op::Index);
        let scores = reads.rfind(|read| read.ty.is_float() && read.depends_on(self.key));
        self.stored_scores.extend(scores.map(|read| read.operands[0]));
        (index, self.graph.substitute(term, &[own], &[index]))
    }

    /// The scores that a node is the exponential of.
    fn weight(&mut self, id: Id) -> Option<Scores> {
        let id = self.open(id);
        if let Some((conditions, weight)) = self.unless_zero(id) {
            let mut scores = self.weight(weight)?;
            return scores.hide_wholly(&conditions).map(|()| scores);
        }
        (self.graph[id].op == Op::Unary(Unary::Exp)).then(|| self.scores(self.graph[id].operands[0], 0))?
    }

    fn unless_zero(&mut self, id: Id) -> Option<(Vec<Condition>, Id)> {
        self.attempt(|this| this.unless_constant(id).filter(|choice| choice.2 == 0.0))
            .map(|choice| (choice.0, choice.1))
    }

    /// Finds a factor, above or below the line as `divides` says, that `parse` takes. Gives the others too, outermost last.
    pub fn extract<T>(
        &mut self,
        whole: Factor,
        divides: bool,
        goal: Goal,
        parse: Parse<'_, 'a, T>,
    ) -> Option<(T, Vec<Factor>)> {
        self.extract_within(whole, divides, goal, parse, MAX_FACTORS)
    }

    fn extract_within<T>(
        &mut self,
        whole: Factor,
        divides: bool,
        goal: Goal,
        parse: Parse<'_, 'a, T>,
        depth: u32,
    ) -> Option<(T, Vec<Factor>)> {
        (depth > 0 && self.leads.to(self.graph, whole.id, goal)).then_some(())?;
        self.attempt(|this| {
            let whole = Factor { id: this.open(whole.id), ..whole };
            let Some(sides) = this.sides(whole) else {
                return (whole.divides == divides).then(|| Some((parse(this, whole.id)?, Vec::new())))?;
            };
            (0..2).find_map(|side| {
                let (found, mut others) = this.extract_within(sides[side], divides, goal, parse, depth - 1)?;
                others.push(sides[1 - side]);
                Some((found, others))
            })
        })
    }

    /// The two factors of a product or a quotient.
    pub fn sides(&self, whole: Factor) -> Option<[Factor; 2]> {
        let (Op::Binary(op @ (Binary::Mul | Binary::Div)), &[a, b]) =
            (self.graph[whole.id].op, &self.graph[whole.id].operands[..])
        else {
            return None;
        };
        Some([Factor { id: a, ..whole }, Factor { id: b, divides: whole.divides != (op == Binary::Div) }])
    }

    /// Forgets what was looked through, unless it led somewhere.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let lengths = (self.trail.len(), self.stored_scores.len());
        let result = read(self);
        if result.is_none() {
            self.trail.truncate(lengths.0);
            self.stored_scores.truncate(lengths.1);
        }
        result
    }

    /// The node behind reads of built arrays, casts that only halves of floats need, and checks of whole rows.
    pub fn open(&mut self, mut id: Id) -> Id {
        loop {
            let (graph, node) = (&*self.graph, self.graph[id].clone());
            let Some(&first) = node.operands.first() else { return id };
            let (from, to) = (graph[first].ty, node.ty);
            let is_inner =
                |&id: &Id| graph[id].depends_on(self.key) || self.terms.values().any(|&k| graph[id].depends_on(k));
            let inner = match node.op {
                Op::Index if graph[first].op == Op::Build => {
                    let array = graph[first].clone();
                    self.graph.substitute(array.body(), array.binders(), &node.operands[1..])
                }
                Op::Cast if from.is_float() && to.is_float() && from != Scalar::F64 => first,
                Op::Check(_) if !node.operands[1..].iter().any(is_inner) => first,
                _ => return id,
            };
            self.trail.push(id);
            id = inner;
        }
    }

    fn roundings(&self, start: usize) -> Vec<Scalar> {
        let casts = self.trail[start..].iter().filter(|&&id| self.graph[id].op == Op::Cast);
        casts.map(|&id| self.graph[id].ty).filter(|&ty| is_half(ty)).collect()
    }
}

/// The product of some factors, in a type that holds them all.
pub fn product(graph: &mut Graph, factors: &[Factor], ty: Scalar) -> Id {
    let mut product = graph.number(ty, 1.0);
    for divides in [false, true] {
        for factor in factors.iter().filter(|factor| factor.divides == divides) {
            let wide = graph.cast(factor.id, ty);
            product = if divides { graph.div(product, wide) } else { graph.mul(product, wide) };
        }
    }
    product
}
