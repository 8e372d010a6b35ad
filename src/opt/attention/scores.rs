//! Reads the argument of a softmax into a normal form, so that the spellings in its three passes can be compared.

use shimmer_runtime::attention::Hidden;

use super::reader::{Factor, Goal, MAX, Reader, SUM, product};
use crate::ir::{Binary, Constant, Id, Op, Unary};

/// How many operations may stand between a contraction and its exponential.
const MAX_STEPS: u32 = 10;

/// That a `bool` has a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Condition {
    pub id: Id,
    pub holds: bool,
}

/// `scale × (∑ term: query × key) + bias` where all the conditions are met, and `hidden` elsewhere.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    pub term: Id,
    pub query: Vec<Factor>,
    pub key: Vec<Factor>,
    pub scale: Vec<Factor>,
    pub bias: Option<Id>,
    pub conditions: Vec<Condition>,
    pub hidden: Hidden,
    /// The scores whose greatest has been taken from these.
    pub greatest: Option<Box<Scores>>,
}

impl Scores {
    pub fn hide_wholly(&mut self, conditions: &[Condition]) -> Option<()> {
        self.hide(conditions, Hidden::WHOLLY)
    }

    /// All that is hidden must be hidden in one way.
    fn hide(&mut self, conditions: &[Condition], hidden: Hidden) -> Option<()> {
        if !conditions.is_empty() {
            let adds_twice = hidden.keeps_product && hidden.fill().is_finite();
            (self.conditions.is_empty() || (self.hidden == hidden && !adds_twice)).then_some(())?;
            self.conditions.extend(conditions);
            self.conditions.sort_unstable();
            self.conditions.dedup();
            self.hidden = hidden;
        }
        Some(())
    }
}

impl Reader<'_> {
    pub fn scores(&mut self, id: Id, steps: u32) -> Option<Scores> {
        (steps < MAX_STEPS && self.graph[id].depends_on(self.key)).then_some(())?;
        self.attempt(|this| {
            let id = this.open(id);
            let operands = this.graph[id].operands.clone();
            match this.graph[id].op {
                SUM => this.contraction(id),
                Op::Unary(Unary::Neg) => {
                    let (scores, id) = (this.scores(operands[0], steps + 1)?, this.graph.number(this.real, -1.0));
                    this.scaled(scores, Factor { id, divides: false })
                }
                Op::Binary(op @ (Binary::Mul | Binary::Div)) => {
                    let sides = this.sides(Factor { id, divides: false })?;
                    (0..if op == Binary::Mul { 2 } else { 1 }).find_map(|side| {
                        let scores = this.scores(sides[side].id, steps + 1)?;
                        this.scaled(scores, sides[1 - side])
                    })
                }
                Op::Binary(Binary::Add) => (0..2).find_map(|side| {
                    let scores = this.scores(operands[side], steps + 1)?;
                    this.plus(scores, operands[1 - side], 1.0)
                }),
                Op::Binary(Binary::Sub) => {
                    let scores = this.scores(operands[0], steps + 1)?;
                    match this.greatest(operands[1], steps + 1) {
                        Some(greatest) if scores.greatest.is_none() => {
                            Some(Scores { greatest: Some(greatest), ..scores })
                        }
                        Some(_) => None,
                        None => this.plus(scores, operands[1], -1.0),
                    }
                }
                _ => {
                    let (conditions, seen, fill) = this.unless_constant(id)?;
                    let mut scores = this.scores(seen, steps + 1)?;
                    // After the greatest is taken away, only -∞ means what it did before.
                    (fill == f64::NEG_INFINITY || (fill.is_finite() && scores.greatest.is_none())).then_some(())?;
                    scores.hide(&conditions, Hidden { fill: fill.to_bits(), ..Hidden::WHOLLY }).map(|()| scores)
                }
            }
        })
    }

    fn contraction(&mut self, id: Id) -> Option<Scores> {
        let (term, product) = self.term_of_sum(id);
        let mut waiting = vec![Factor { id: self.open(product), divides: false }];
        let (query, key, scale, conditions) = Default::default();
        let mut scores =
            Scores { term, query, key, scale, bias: None, conditions, hidden: Hidden::WHOLLY, greatest: None };
        for _ in 0..MAX_STEPS {
            let Some(factor) = waiting.pop() else { return (!scores.query.is_empty()).then_some(scores) };
            match self.sides(factor).filter(|_| self.graph[factor.id].depends_on(term)) {
                Some(sides) => waiting.extend(sides),
                None => self.place(&mut scores, factor),
            }
        }
        None
    }

    fn place(&self, scores: &mut Scores, factor: Factor) {
        let node = &self.graph[factor.id];
        let side = match node {
            _ if node.depends_on(self.key) => &mut scores.key,
            _ if node.depends_on(scores.term) || node.depends_on_any(self.outer) => &mut scores.query,
            _ => &mut scores.scale,
        };
        side.insert(side.partition_point(|&other| other < factor), factor);
    }

    fn scaled(&mut self, mut scores: Scores, factor: Factor) -> Option<Scores> {
        self.place(&mut scores, factor);
        let by = product(self.graph, &[factor], self.real);
        scores.bias = scores.bias.map(|bias| self.graph.mul(bias, by));
        if scores.conditions.is_empty() && scores.greatest.is_none() {
            return Some(scores);
        }
        let by = self.graph[by].known.map(Constant::to_float).filter(|by| *by > 0.0 && by.is_finite())?;
        scores.hidden.fill = Constant::from_float(self.real, scores.hidden.fill() * by).to_float().to_bits();
        if let Some(greatest) = scores.greatest.take() {
            scores.greatest = Some(self.scaled(*greatest, factor)?.into());
        }
        (scores.hidden.fill() < f64::INFINITY).then_some(scores)
    }

    /// A term that is either 0 or a constant is a mask, and any other is a bias.
    fn plus(&mut self, mut scores: Scores, term: Id, sign: f64) -> Option<Scores> {
        scores.greatest.is_none().then_some(())?;
        let as_mask = self.attempt(|this| {
            let choice = this.open(term);
            let (Op::Select, &[condition, then, otherwise]) = (this.graph[choice].op, &this.graph[choice].operands[..])
            else {
                return None;
            };
            let (then, otherwise) = (this.constant(then)?, this.constant(otherwise)?);
            let fill = sign * (then + otherwise);
            ((then == 0.0 || otherwise == 0.0) && fill < 0.0).then_some(())?;
            let hidden = Hidden { fill: fill.to_bits(), keeps_product: true, keeps_bias: scores.bias.is_some() };
            scores.hide(&this.conditions(Condition { id: condition, holds: then == 0.0 }), hidden)
        });
        if as_mask.is_some() {
            return Some(scores);
        }
        if !scores.conditions.is_empty() {
            (scores.bias.is_none() || scores.hidden.keeps_bias).then_some(())?;
            scores.hidden.keeps_bias = true;
        }
        let (term, sign) = (self.graph.cast(term, self.real), self.graph.number(self.real, sign));
        let term = self.graph.mul(term, sign);
        scores.bias = Some(scores.bias.map_or(term, |bias| self.graph.add(bias, term)));
        Some(scores)
    }

    /// The scores of which the node is the greatest.
    fn greatest(&mut self, id: Id, steps: u32) -> Option<Box<Scores>> {
        let mut parse = |this: &mut Self, id: Id| {
            let term = this.term_over_keys(id, MAX)?;
            this.scores(term, steps)
        };
        let (scores, factors) = self.extract(Factor { id, divides: false }, false, Goal::Greatest, &mut parse)?;
        let scaled = factors.into_iter().try_fold(scores, |scores, factor| {
            self.graph[factor.id].known.filter(|by| by.to_float() > 0.0)?;
            self.scaled(scores, factor)
        });
        scaled.map(Box::new)
    }

    /// Takes a choice apart into the conditions, what it is where they are met, and the constant that it is elsewhere.
    pub fn unless_constant(&mut self, id: Id) -> Option<(Vec<Condition>, Id, f64)> {
        let (Op::Select, &[condition, then, otherwise]) = (self.graph[id].op, &self.graph[id].operands[..]) else {
            return None;
        };
        let (holds, seen, fill) = match self.constant(otherwise) {
            Some(fill) => (true, then, fill),
            None => (false, otherwise, self.constant(then)?),
        };
        Some((self.conditions(Condition { id: condition, holds }), seen, fill))
    }

    fn constant(&mut self, id: Id) -> Option<f64> {
        self.attempt(|this| {
            let id = this.open(id);
            this.graph[id].known.map(Constant::to_float)
        })
    }

    /// Conditions that are all met exactly where this one is.
    fn conditions(&mut self, whole: Condition) -> Vec<Condition> {
        let (mut waiting, mut conditions) = (vec![whole], Vec::new());
        while let Some(Condition { id, holds }) = waiting.pop() {
            let id = self.open(id);
            let operands = self.graph[id].operands.iter();
            match (self.graph[id].op, holds) {
                (Op::Unary(Unary::Not), _) => waiting.extend(operands.map(|&id| Condition { id, holds: !holds })),
                (Op::Binary(Binary::And), true) | (Op::Binary(Binary::Or), false)
                    if conditions.len() < MAX_STEPS as usize =>
                {
                    waiting.extend(operands.map(|&id| Condition { id, holds }));
                }
                _ => conditions.push(Condition { id, holds }),
            }
        }
        conditions
    }
}
