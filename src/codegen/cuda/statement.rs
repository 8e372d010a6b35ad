//! Statements in C++.

use shimmer_runtime::scalar::Monoid;

use super::checks::{Checks, replayable};
use super::expression::{self, type_name};
use super::frame::{EXCHANGE_SLOTS, WARP};
use super::latency;
use super::unroll::{Unroll, Unroller};
use crate::codegen::facts::{Facts, encloses_meeting, heeds_failure, holds};
use crate::codegen::flow::{Flow, Voting};
use crate::codegen::text::{Text, memory_name, register_name as name};
use crate::kernel::{Block, Kernel, Memory, Place, Reg, Stmt};

/// The turns between two looks at the record, in a loop with a small body and in any other.
const LIGHT_STRETCH: u32 = 4096;
const HEAVY_STRETCH: u32 = 128;

/// Writes the kernel's body.
pub fn write(kernel: &Kernel, facts: &Facts, text: &mut Text) {
    let notes_failure = heeds_failure(&kernel.body);
    if kernel.is_long {
        text.line("if (__syncthreads_or(threadIdx.x == 0 && must_stop(record))) return;");
    }
    if notes_failure {
        text.line("bool failed = had_failed(record);");
    }
    Writer { kernel, facts, text, across: None, notes_failure, checks: Checks::Recorded }.block(&kernel.body);
}

/// The `Combine`s at the start of `statements` that can share a barrier, since none reads another's result.
fn leading_combines(statements: &[&Stmt]) -> Vec<(Reg, Monoid, Reg)> {
    let mut round: Vec<(Reg, Monoid, Reg)> = Vec::new();
    for &statement in statements.iter().take(EXCHANGE_SLOTS) {
        match *statement {
            Stmt::Combine(result, monoid, value) if round.iter().all(|earlier| earlier.0 != value) => {
                round.push((result, monoid, value));
            }
            _ => break,
        }
    }
    round
}

struct Writer<'a> {
    kernel: &'a Kernel,
    facts: &'a Facts,
    text: &'a mut Text,
    /// The index of the enclosing `Across`.
    across: Option<Reg>,
    notes_failure: bool,
    checks: Checks,
}

impl Flow for Writer<'_> {
    fn text(&mut self) -> &mut Text {
        self.text
    }

    fn block(&mut self, block: &Block) {
        let order = latency::with_branches_last(self.kernel, latency::with_loads_first(self.kernel, self.facts, block));
        let mut rest = &order[..];
        while let Some(statement) = rest.first() {
            let round = if self.kernel.lanes > WARP { leading_combines(rest) } else { Vec::new() };
            match (self.checks == Checks::Recorded).then(|| replayable(statement)).flatten() {
                Some(variables) => self.with_replay(statement, &variables),
                None if round.is_empty() => self.statement(statement),
                None => self.exchange(&round),
            }
            rest = &rest[round.len().max(1)..];
        }
    }

    fn vote(&mut self) {
        self.text.line(match self.kernel.is_team() {
            true => "failed = exchange.any_lane(failed);".to_owned(),
            false => format!("failed = any_lane<{}>(failed);", self.kernel.lanes),
        });
    }
}

impl Writer<'_> {
    fn with_replay(&mut self, repeat: &Stmt, variables: &[Reg]) {
        self.text.open("");
        self.text.line("bool sound = true;");
        variables.iter().for_each(|&variable| self.text.line(format!("const auto first_{0} = {0};", name(variable))));
        self.checks = Checks::Noted;
        self.statement(repeat);
        self.text.open("if (__builtin_expect(!sound, 0))");
        variables.iter().for_each(|&variable| self.text.line(format!("{0} = first_{0};", name(variable))));
        self.checks = Checks::Replayed;
        self.statement(repeat);
        self.checks = Checks::Recorded;
        self.text.close();
        self.text.close();
    }

    fn statement(&mut self, statement: &Stmt) {
        if self.kernel.lanes >= WARP && encloses_meeting(statement) {
            self.text.line("__syncwarp();");
        }
        match statement {
            Stmt::Store(..) | Stmt::Accumulate(..) if self.checks == Checks::Replayed => {}
            Stmt::Fail { ok, .. } if self.checks == Checks::Noted => {
                self.text.line(format!("sound = sound && {};", name(*ok)))
            }
            Stmt::Let(register, expr) => {
                self.define(*register, expression::spell(self.kernel, self.facts, *register, *expr));
            }
            Stmt::Var(variable, value) => {
                self.text.line(format!("{} {} = {};", self.type_of(*variable), name(*variable), name(*value)));
            }
            Stmt::Set(variable, value) => self.text.line(format!("{} = {};", name(*variable), name(*value))),
            Stmt::Load(registers, place) => self.load(registers, place),
            Stmt::Store(place, values) => self.store(place, values),
            Stmt::Accumulate(monoid, place, value) => {
                self.update(place, format!("accumulate<{monoid:?}>(&{}, {});", self.element(place), name(*value)));
            }
            Stmt::If { condition, then, otherwise } => self.branch(*condition, then, otherwise),
            Stmt::For { index, count, body } => {
                self.unroll(statement);
                self.open_loop(*index, name(*count), self.facts.is_variable(*count));
                self.leave_if_stopped(*index, *count, body);
                self.block(body);
                self.text.close();
            }
            Stmt::While { head, condition, body, is_brief } => self.repeat(head, *condition, body, *is_brief),
            Stmt::Across { index, count, body, .. } if self.kernel.is_team() => {
                let (ty, i) = (self.type_of(*index), name(*index));
                self.text.line("#pragma unroll 1");
                self.text.open(format!("for ({ty} {i} = lane; {i} < {}; {i} += lanes)", name(*count)));
                self.lane_block(*index, body);
            }
            Stmt::Across { index, turn, count, body } => {
                let unroll = self.unroll(statement);
                self.share_out(*index, *turn, *count, body, unroll);
            }
            Stmt::Combine(result, monoid, value) => {
                self.define(*result, format!("combine<{monoid:?}, {}>({})", self.kernel.lanes, name(*value)));
            }
            Stmt::Barrier if self.kernel.is_team() => self.text.line("exchange.barrier();"),
            Stmt::Barrier => self.text.line("__syncthreads();"),
            Stmt::Fail { ok, fault, values } => {
                let values: String = values.iter().map(|&value| format!(", to_bits({})", name(value))).collect();
                self.text.open(format!("if (__builtin_expect(!{}, 0))", name(*ok)));
                self.text.line(format!("fail(record, {fault}{values});"));
                if self.notes_failure {
                    self.text.line("failed = true;");
                }
                self.text.close();
            }
        }
    }

    fn type_of(&self, register: Reg) -> &'static str {
        type_name(self.kernel.type_of(register))
    }

    fn define(&mut self, register: Reg, value: String) {
        self.text.line(format!("const {} {} = {value};", self.type_of(register), name(register)));
    }

    /// Whether every lane of a group of several runs the present statement with the same values.
    fn is_in_step(&self) -> bool {
        self.across.is_none() && self.kernel.lanes > 1
    }

    fn element(&self, place: &Place) -> String {
        let (memory, base) = (memory_name(place.memory), name(place.base));
        // In 64 bits the product cannot overflow, and the compiler turns it into pointer steps and offsets.
        match (self.across.map(name), place.stride) {
            (None, _) | (_, 0) => format!("{memory}[{base}]"),
            (Some(index), 1) => format!("{memory}[{base} + i64({index})]"),
            (Some(index), stride) => format!("{memory}[{base} + {stride} * i64({index})]"),
        }
    }

    fn load(&mut self, registers: &[Reg], place: &Place) {
        let element = self.element(place);
        if let [register] = registers {
            return self.define(*register, element);
        }
        let vector = format!("v{}", registers[0].0);
        self.text.line(format!("const auto {vector} = load<{}>(&{element});", registers.len()));
        for (position, register) in registers.iter().enumerate() {
            self.define(*register, format!("{vector}.at[{position}]"));
        }
    }

    fn store(&mut self, place: &Place, values: &[Reg]) {
        let element = self.element(place);
        let names: Vec<String> = values.iter().copied().map(name).collect();
        match &names[..] {
            [value] => self.update(place, format!("{element} = {value};")),
            _ => self.update(place, format!("store(&{element}, {});", names.join(", "))),
        }
    }

    /// Writes a statement that changes `place`. Outside `Across`, one lane makes a change that all can see.
    fn update(&mut self, place: &Place, statement: String) {
        let is_private = matches!(place.memory, Memory::Local(local) if !self.kernel.locals[local as usize].shared);
        let guard = if self.is_in_step() && !is_private { "if (lane == 0) " } else { "" };
        self.text.line(format!("{guard}{statement}"));
    }

    fn unroll(&mut self, statement: &Stmt) -> Unroll {
        let unroll = Unroller { kernel: self.kernel, facts: self.facts }.decide(statement);
        // A private array stays in registers only if every loop over it is unrolled.
        let is_rare = self.checks == Checks::Replayed && self.kernel.locals.iter().all(|local| local.shared);
        let unroll = if is_rare { Unroll::By(1) } else { unroll };
        match unroll {
            Unroll::Fully => self.text.line("#pragma unroll"),
            Unroll::By(factor) => self.text.line(format!("#pragma unroll {factor}")),
        }
        unroll
    }

    /// Opens a loop from 0 up to `count`, which is worked out once if `keep_count` is set.
    fn open_loop(&mut self, counter: Reg, count: String, keep_count: bool) {
        let (ty, i, end) = (self.type_of(counter), name(counter), format!("end{}", counter.0));
        if keep_count {
            self.text.open(format!("for ({ty} {i} = 0, {end} = {count}; {i} < {end}; ++{i})"));
        } else {
            self.text.open(format!("for ({ty} {i} = 0; {i} < {count}; ++{i})"));
        }
    }

    fn share_out(&mut self, index: Reg, turn: Reg, count: Reg, body: &Block, unroll: Unroll) {
        let lanes = u64::from(self.kernel.lanes);
        let is_ragged = self.facts.count(count).is_some_and(|count| count % lanes != 0);
        let tests_index = is_ragged && unroll == Unroll::Fully;
        match self.facts.count(count) {
            Some(count) if !is_ragged || tests_index => self.open_loop(turn, count.div_ceil(lanes).to_string(), false),
            // Each lane counts its own turns, so that no test stands between the loads of an unrolled body.
            _ => self.open_loop(turn, format!("turns_of_lane<{lanes}>(lane, {})", name(count)), true),
        }
        self.define(index, format!("{} * {lanes} + lane", name(turn)));
        if tests_index {
            self.text.line(format!("if ({} >= {}) continue;", name(index), name(count)));
        }
        self.lane_block(index, body);
    }

    /// Writes the body of an `Across`, and closes its loop.
    fn lane_block(&mut self, index: Reg, body: &Block) {
        self.across = Some(index);
        self.block(body);
        self.across = None;
        self.text.close();
    }

    /// In a long kernel, a loop over many blocks of terms now and then sees whether the run has been stopped.
    fn leave_if_stopped(&mut self, index: Reg, count: Reg, body: &Block) {
        let is_many = self.facts.count(count).is_some_and(|count| count >= 8 * u64::from(HEAVY_STRETCH));
        let has_loop = holds(body, |statement| matches!(statement, Stmt::For { .. }));
        if !self.kernel.is_long || !is_many || !has_loop || self.is_in_step() {
            return;
        }
        let has_tiles = holds(body, |statement| matches!(statement, Stmt::Barrier));
        let stops = if has_tiles { "__syncthreads_or(must_stop(record))" } else { "must_stop(record)" };
        self.text.line(format!("if (({} + 1) % {HEAVY_STRETCH} == 0 && {stops}) break;", name(index)));
    }

    /// Unless the loop is brief, it takes its turns in stretches, and sees between those whether the run has been stopped.
    fn repeat(&mut self, head: &Block, condition: Reg, body: &Block, is_brief: bool) {
        let factor = Unroller { kernel: self.kernel, facts: self.facts }.factor_of_while(head, body);
        if is_brief {
            self.text.line(format!("#pragma unroll {factor}"));
            self.text.open("while (true)");
            return self.turn(head, condition, body, None, "break");
        }
        let (voting, end) = (Voting::of(self.is_in_step(), head, body), format!("after_{}", name(condition)));
        self.text.open("while (true)");
        if voting == Voting::AfterReading {
            self.vote();
        }
        let turns = if factor > 1 { LIGHT_STRETCH } else { HEAVY_STRETCH };
        self.text.line(format!("#pragma unroll {factor}"));
        self.text.open(format!("for (i32 turn = 0; turn < {turns}; ++turn)"));
        self.turn(head, condition, body, Some(voting), &format!("goto {end}"));
        self.text.line("failed = failed || must_stop(record);");
        self.text.close();
        self.text.line(format!("{end}:;"));
    }

    fn exchange(&mut self, round: &[(Reg, Monoid, Reg)]) {
        for (slot, (_, monoid, value)) in round.iter().enumerate() {
            self.text.line(format!("exchange.post<{monoid:?}>({slot}, {});", name(*value)));
        }
        self.text.line("exchange.meet();");
        if self.kernel.is_team() {
            for (slot, (result, monoid, _)) in round.iter().enumerate() {
                let identity = expression::constant(monoid.identity(self.kernel.type_of(*result)));
                self.text.line(format!("exchange.share<{monoid:?}, {}>({slot}, {identity});", self.type_of(*result)));
            }
            self.text.line("exchange.meet_again();");
        }
        for (slot, (result, monoid, _)) in round.iter().enumerate() {
            self.define(*result, format!("exchange.collect<{monoid:?}, {}>({slot})", self.type_of(*result)));
        }
    }
}
