//! Statements in WGSL.

use shimmer_runtime::scalar::{Constant, Monoid, Scalar};

use super::expression::{cast, spell};
use super::library::combiner;
use super::memory::{Layout, Layouts};
use super::types::{constant, suffix, to_pair, type_name};
use crate::codegen::facts::{Facts, encloses_meeting, heeds_failure};
use crate::codegen::flow::{Flow, Voting};
use crate::codegen::text::{Text, register_name as name};
use crate::kernel::{Block, Kernel, Place, Reg, Stmt};

/// Writes the kernel's body. Says whether it has any loop.
pub fn write(kernel: &Kernel, facts: &Facts, layouts: &Layouts, text: &mut Text) -> bool {
    let notes_failure = heeds_failure(&kernel.body);
    if notes_failure {
        text.line("var failed = atomicLoad(&record.failed) != 0u;");
    }
    let mut writer = Writer { kernel, facts, layouts, text, across: None, notes_failure, has_loops: false };
    writer.block(&kernel.body);
    writer.has_loops
}

struct Writer<'a> {
    kernel: &'a Kernel,
    facts: &'a Facts,
    layouts: &'a Layouts<'a>,
    text: &'a mut Text,
    /// The index of the enclosing `Across`.
    across: Option<Reg>,
    notes_failure: bool,
    has_loops: bool,
}

impl Flow for Writer<'_> {
    fn text(&mut self) -> &mut Text {
        self.text
    }

    fn block(&mut self, block: &Block) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn vote(&mut self) {
        self.text.line(format!("failed = {}(failed);", combiner(Monoid::Or, Scalar::Bool)));
    }
}

impl Writer<'_> {
    fn statement(&mut self, statement: &Stmt) {
        if self.is_in_step() && encloses_meeting(statement) {
            self.text.line("workgroupBarrier();");
        }
        match statement {
            Stmt::Let(register, expr) => self.define(*register, spell(self.kernel, self.facts, *register, *expr)),
            Stmt::Var(variable, value) => self.text.line(format!("var {} = {};", name(*variable), name(*value))),
            Stmt::Set(variable, value) => self.text.line(format!("{} = {};", name(*variable), name(*value))),
            Stmt::Load(registers, place) => {
                let at = format!("at{}", registers[0].0);
                self.locate(&at, place);
                let values = self.layouts.get(place.memory).load(&at, registers.len(), self.text);
                registers.iter().zip(values).for_each(|(&register, value)| self.define(register, value));
            }
            Stmt::Store(place, values) => {
                let values: Vec<String> = values.iter().copied().map(name).collect();
                self.update(place, |layout, text| layout.store("at", &values, text));
            }
            Stmt::Accumulate(monoid, place, value) => {
                self.has_loops |=
                    self.update(place, |layout, text| layout.accumulate("at", *monoid, &name(*value), text));
            }
            Stmt::If { condition, then, otherwise } => self.branch(*condition, then, otherwise),
            Stmt::For { index, count, body } => {
                self.open_loop(*index, name(*count));
                self.block(body);
                self.text.close();
            }
            Stmt::While { head, condition, body, is_brief } => self.repeat(head, *condition, body, *is_brief),
            Stmt::Across { index, turn, count, body } => self.share_out(*index, *turn, *count, body),
            Stmt::Combine(result, monoid, value) => {
                self.has_loops = true;
                self.define(*result, format!("{}({})", combiner(*monoid, self.kernel.type_of(*value)), name(*value)));
            }
            Stmt::Barrier => {
                // Within an `Across`, lanes wait only for a tile in shared memory.
                if self.across.is_none() {
                    self.text.line("storageBarrier();");
                }
                self.text.line("workgroupBarrier();");
            }
            Stmt::Fail { ok, fault, values } => {
                let pair = |k: usize| values.get(k).map(|&value| to_pair(self.kernel.type_of(value), &name(value)));
                let pairs = [0, 1, 2].map(|k| pair(k).unwrap_or_else(|| "vec2(0u)".to_owned()));
                self.text.open(format!("if !{}", name(*ok)));
                self.text.line(format!("fail({fault}u, {});", pairs.join(", ")));
                if self.notes_failure {
                    self.text.line("failed = true;");
                }
                self.text.close();
            }
        }
    }

    fn define(&mut self, register: Reg, value: String) {
        self.text.line(format!("let {}: {} = {value};", name(register), type_name(self.kernel.type_of(register))));
    }

    /// Whether every lane of a group of several runs the present statement with the same values.
    fn is_in_step(&self) -> bool {
        self.across.is_none() && self.kernel.lanes > 1
    }

    /// No buffer has 2³² elements, so the sum is right however its terms wrap.
    fn locate(&mut self, at: &str, place: &Place) {
        let step = match (self.across.map(name), place.stride as u32) {
            (None, _) | (_, 0) => String::new(),
            (Some(index), 1) => format!(" + u32({index})"),
            (Some(index), stride) => format!(" + {stride}u * u32({index})"),
        };
        self.text.line(format!("let {at} = u32({}){step};", name(place.base)));
    }

    /// Writes statements that change `place`. Outside `Across`, one lane makes a change that all can see.
    fn update<T>(&mut self, place: &Place, change: impl FnOnce(&Layout, &mut Text) -> T) -> T {
        let layout = self.layouts.get(place.memory);
        self.text.open(if self.is_in_step() && !layout.is_private() { "if lane == 0u" } else { "" });
        self.locate("at", place);
        let outcome = change(&layout, self.text);
        self.text.close();
        outcome
    }

    fn number(&self, like: Reg, value: u64) -> String {
        constant(Constant::from_int(self.kernel.type_of(like), value.into()))
    }

    fn open_loop(&mut self, counter: Reg, count: String) {
        let (i, end) = (name(counter), format!("end{}", counter.0));
        self.text.line(format!("let {end} = {count};"));
        self.text.open(format!(
            "for (var {i} = {}; {i} < {end}; {i} += {})",
            self.number(counter, 0),
            self.number(counter, 1)
        ));
        self.has_loops = true;
    }

    fn share_out(&mut self, index: Reg, turn: Reg, count: Reg, body: &Block) {
        let (lanes, ty) = (u64::from(self.kernel.lanes), suffix(self.kernel.type_of(index)));
        match self.facts.count(count) {
            Some(count) if count <= lanes => {
                self.text.open(if count < lanes { format!("if lane < {count}u") } else { String::new() });
                self.define(turn, self.number(turn, 0));
            }
            Some(count) if count % lanes == 0 => self.open_loop(turn, self.number(turn, count / lanes)),
            Some(count) => {
                let whole = self.number(turn, count / lanes);
                self.open_loop(turn, format!("{whole} + {ty}(u32(lane < {}u))", count % lanes));
            }
            None => self.open_loop(turn, format!("turns_of_lane_{ty}(lane, {})", name(count))),
        }
        let lane = cast(Scalar::U32, self.kernel.type_of(index), "lane");
        self.define(index, format!("{} * {} + {lane}", name(turn), self.number(turn, lanes)));
        self.across = Some(index);
        self.block(body);
        self.across = None;
        self.text.close();
    }

    fn repeat(&mut self, head: &Block, condition: Reg, body: &Block, is_brief: bool) {
        let voting = (!is_brief).then(|| Voting::of(self.is_in_step(), head, body));
        if voting == Some(Voting::AfterReading) {
            self.vote();
        }
        self.has_loops = true;
        self.text.open("loop");
        self.turn(head, condition, body, voting, "break");
    }
}
