//! Statements to bytecode. Divergent control becomes masks: a block runs if any lane enters it, pure instructions run on
//! every lane, and whatever has an effect takes the mask.

use rustc_hash::FxHashMap;
use shimmer_runtime::cpu::bytecode::{Bytecode, CHUNK, Op, Slot, Storage};
use shimmer_runtime::scalar::{Binary, Scalar};

use super::builder::Builder;
use crate::codegen::variance::Variance;
use crate::kernel::{Block, Expr, Kernel, Memory, Reg, Stmt, walk};

/// The value `base + stride × index`, where `base` is uniform and never changes.
#[derive(Clone, Copy)]
pub struct Ramp {
    pub base: Slot,
    pub stride: i64,
}

/// The `Across` around a statement.
#[derive(Clone, Copy)]
pub struct Across {
    pub turn: Slot,
    /// The index of lane 0.
    pub first: Slot,
}

pub struct Lowering<'a> {
    pub kernel: &'a Kernel,
    pub variance: Variance,
    pub build: Builder,
    pub across: Option<Across>,
    /// The lanes that run the current statement, unless all active ones do.
    pub mask: Option<Slot>,
    pub ramps: FxHashMap<Reg, Ramp>,
    pub memories: FxHashMap<Memory, Slot>,
    slots: Vec<Option<Slot>>,
    /// The mask under which each variable was defined. Other lanes never read it.
    owners: FxHashMap<Reg, Option<Slot>>,
}

pub fn lower(kernel: &Kernel) -> Bytecode {
    let mut lowering = Lowering {
        kernel,
        variance: Variance::of(kernel),
        build: Builder::new(kernel.lanes),
        across: None,
        mask: None,
        ramps: FxHashMap::default(),
        memories: FxHashMap::default(),
        slots: vec![None; kernel.registers.len()],
        owners: FxHashMap::default(),
    };
    lowering.block(&kernel.body);
    lowering.build.code
}

impl Lowering<'_> {
    pub fn slot(&self, register: Reg) -> Slot {
        self.slots[register.0 as usize].unwrap_or_else(|| panic!("{register:?} is read before it is defined"))
    }

    fn bind(&mut self, register: Reg, slot: Slot) {
        self.slots[register.0 as usize] = Some(slot);
    }

    fn block(&mut self, block: &Block) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn masked(&mut self, mask: Slot, block: &Block) {
        let outer = self.mask.replace(mask);
        self.block(block);
        self.mask = outer;
    }

    /// The lanes of the current mask on which `condition` holds now.
    fn narrow(&mut self, condition: Slot) -> Slot {
        match self.mask {
            Some(mask) => self.build.binary(Binary::And, mask, condition),
            None => self.build.snapshot(condition),
        }
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Let(register, expr) => {
                let slot = self.define_ramp(*register, *expr).unwrap_or_else(|| self.expr(*register, *expr));
                self.bind(*register, slot);
            }
            &Stmt::Var(variable, value) => {
                let (ty, varies) = (self.kernel.type_of(variable), self.variance.varies(variable));
                let slot = self.build.define(ty, varies, Op::Copy, &[self.slot(value)]);
                self.bind(variable, slot);
                self.owners.insert(variable, self.mask);
            }
            &Stmt::Set(variable, value) => {
                let (slot, value) = (self.slot(variable), self.slot(value));
                // A variable that stays uniform under a mask is never read again by the other lanes.
                match self.mask.filter(|_| self.owners[&variable] != self.mask && self.variance.varies(variable)) {
                    Some(mask) => self.build.assign(slot, Op::Select, &[mask, value, slot]),
                    None => self.build.assign(slot, Op::Copy, &[value]),
                }
            }
            Stmt::Load(registers, place) => {
                for (&register, element) in registers.iter().zip(0..) {
                    let slot = self.load(place, element);
                    self.bind(register, slot);
                }
            }
            Stmt::Store(place, values) => {
                values.iter().zip(0..).for_each(|(&value, element)| self.store(place, element, self.slot(value)));
            }
            Stmt::Accumulate(monoid, place, value) => self.accumulate(*monoid, place, self.slot(*value)),
            Stmt::If { condition, then, otherwise } => self.branch(self.slot(*condition), then, otherwise),
            Stmt::For { index, count, body } => {
                let counter = self.counter(*index);
                self.count(counter, self.slot(*count), body);
            }
            Stmt::While { head, condition, body, .. } => self.repeat(head, *condition, body),
            Stmt::Across { index, turn, count, body } => self.spread(*index, *turn, self.slot(*count), body),
            &Stmt::Combine(register, monoid, value) => {
                let slot = self.build.combine(monoid, self.slot(value));
                self.bind(register, slot);
            }
            Stmt::Barrier => {}
            Stmt::Fail { fault, .. } => {
                let mut inputs: Vec<Slot> = statement.operands().into_iter().map(|input| self.slot(input)).collect();
                if let Some(mask) = self.mask.filter(|_| inputs.iter().any(|&input| self.build.code.varies(input))) {
                    let truth = self.build.truth();
                    inputs[0] = self.build.compute(Scalar::Bool, Op::Select, &[mask, inputs[0], truth]);
                }
                self.build.effect(Op::Check(*fault), &inputs);
            }
        }
    }

    fn expr(&mut self, register: Reg, expr: Expr) -> Slot {
        let ty = self.kernel.type_of(register);
        match expr {
            Expr::Constant(constant) => self.build.constant(constant),
            Expr::Scalar(number) => self.build.declare(ty, Storage::Scalar(number)),
            Expr::Room(local) => self.build.integer(ty, self.kernel.locals[local as usize].len.into()),
            Expr::Group => self.build.define(ty, false, Op::Group, &[]),
            Expr::Cast(a) if self.kernel.type_of(a) != ty => self.build.cast(self.slot(a), ty),
            Expr::Copy(a) | Expr::Cast(a) => self.build.snapshot(self.slot(a)),
            Expr::Unary(op, a) => self.build.unary(op, self.slot(a)),
            Expr::Binary(op, a, b) => self.build.binary(op, self.slot(a), self.slot(b)),
            Expr::Select(condition, a, b) => {
                self.build.compute(ty, Op::Select, &[condition, a, b].map(|input| self.slot(input)))
            }
        }
    }

    /// Defines a register that is a ramp. Used as an address it needs no lanes, and then its instruction is dropped.
    fn define_ramp(&mut self, register: Reg, expr: Expr) -> Option<Slot> {
        let ramp = self.ramp_of(self.kernel.type_of(register), expr)?;
        Some(self.materialise(register, ramp))
    }

    fn materialise(&mut self, register: Reg, ramp: Ramp) -> Slot {
        self.ramps.insert(register, ramp);
        let stride = self.build.integer(Scalar::I64, ramp.stride);
        self.build.define(self.kernel.type_of(register), true, Op::Ramp, &[ramp.base, stride])
    }

    fn ramp_of(&mut self, ty: Scalar, expr: Expr) -> Option<Ramp> {
        if self.across.is_none() || !expr.operands().iter().any(|operand| self.ramps.contains_key(operand)) {
            return None;
        }
        let term = |register: Reg| {
            let slot = self.slot(register);
            let uniform = (!self.build.code.varies(slot)).then_some(Ramp { base: slot, stride: 0 });
            self.ramps.get(&register).copied().or(uniform)
        };
        let (a, b, factor) = match expr {
            Expr::Copy(a) => return term(a),
            // Any other ramp may have wrapped, or may wrap in the new type.
            Expr::Cast(a) if ty == Scalar::I64 => {
                return term(a).filter(|ramp| ramp.stride == 1 && self.build.code.integer(ramp.base) == Some(0));
            }
            Expr::Binary(Binary::Add, a, b) => (term(a)?, term(b)?, 1),
            Expr::Binary(Binary::Sub, a, b) => (term(a)?, term(b)?, -1),
            Expr::Binary(Binary::Mul, a, b) => {
                let (ramp, factor) = if self.ramps.contains_key(&a) { (a, b) } else { (b, a) };
                let (ramp, factor) = (term(ramp)?, self.build.code.integer(self.slot(factor))?);
                (Ramp { base: self.build.integer(Scalar::I64, 0), stride: 0 }, ramp, factor)
            }
            _ => return None,
        };
        let base = self.build.offset(a.base, b.base, factor);
        Some(Ramp { base: self.build.snapshot(base), stride: a.stride.wrapping_add(b.stride.wrapping_mul(factor)) })
    }

    fn branch(&mut self, condition: Slot, then: &Block, otherwise: &Block) {
        let (skip, end) = (self.build.label(), self.build.label());
        if self.build.code.varies(condition) {
            let taken = self.narrow(condition);
            self.build.effect(Op::JumpUnless(skip), &[taken]);
            self.masked(taken, then);
            self.build.effect(Op::Label(skip), &[]);
            if !otherwise.is_empty() {
                let all = self.mask_operand();
                let others = self.build.binary(Binary::Xor, taken, all);
                self.build.effect(Op::JumpUnless(end), &[others]);
                self.masked(others, otherwise);
            }
        } else {
            self.build.effect(Op::JumpUnless(skip), &[condition]);
            self.block(then);
            if !otherwise.is_empty() {
                self.build.effect(Op::Jump(end), &[]);
            }
            self.build.effect(Op::Label(skip), &[]);
            self.block(otherwise);
        }
        self.build.effect(Op::Label(end), &[]);
    }

    pub fn mask_operand(&mut self) -> Slot {
        self.mask.unwrap_or_else(|| self.build.truth())
    }

    /// Defines the index of a loop, at 0. It is uniform even if the count is not.
    fn counter(&mut self, index: Reg) -> Slot {
        let ty = self.kernel.type_of(index);
        let zero = self.build.integer(ty, 0);
        let counter = self.build.define(ty, false, Op::Copy, &[zero]);
        self.bind(index, counter);
        counter
    }

    /// Adds one to the counter, and jumps whatever it then is.
    fn step(&mut self, counter: Slot, op: Op) {
        let endless = self.build.integer(Scalar::I64, i64::MAX);
        self.build.assign(counter, op, &[counter, endless]);
    }

    fn count(&mut self, counter: Slot, count: Slot, body: &Block) {
        let (top, end) = (self.build.label(), self.build.label());
        let count = self.build.snapshot(count);
        if self.build.code.varies(count) {
            self.build.effect(Op::Label(top), &[]);
            let unfinished = self.build.binary(Binary::Lt, counter, count);
            let live = self.narrow(unfinished);
            self.build.effect(Op::JumpUnless(end), &[live]);
            self.masked(live, body);
            self.step(counter, Op::Next(top));
        } else {
            if self.build.code.integer(count).is_none_or(|count| count < 1) {
                let any = self.build.binary(Binary::Lt, counter, count);
                self.build.effect(Op::JumpUnless(end), &[any]);
            }
            self.build.effect(Op::Label(top), &[]);
            self.block(body);
            self.build.assign(counter, Op::Next(top), &[counter, count]);
        }
        self.build.effect(Op::Label(end), &[]);
    }

    fn repeat(&mut self, head: &Block, condition: Reg, body: &Block) {
        let (top, end) = (self.build.label(), self.build.label());
        if self.variance.varies(condition) {
            let all = self.mask_operand();
            let live = self.build.define(Scalar::Bool, true, Op::Copy, &[all]);
            self.build.effect(Op::Label(top), &[]);
            self.masked(live, head);
            self.build.assign(live, Op::Binary(Binary::And), &[live, self.slot(condition)]);
            self.build.effect(Op::JumpUnless(end), &[live]);
            self.masked(live, body);
        } else {
            self.build.effect(Op::Label(top), &[]);
            self.block(head);
            self.build.effect(Op::JumpUnless(end), &[self.slot(condition)]);
            self.block(body);
        }
        self.build.effect(Op::Repeat(top), &[]);
        self.build.effect(Op::Label(end), &[]);
    }

    fn spread(&mut self, index: Reg, turn: Reg, count: Slot, body: &Block) {
        let turn = self.counter(turn);
        if self.kernel.lanes == 1 {
            self.bind(index, turn);
            self.across = Some(Across { turn, first: turn });
            self.count(turn, count, body);
            self.across = None;
            return;
        }
        let (top, whole, end) = (self.build.label(), self.build.label(), self.build.label());
        let count = self.build.snapshot(count);
        self.build.effect(Op::Label(top), &[]);
        let first = self.build.define(Scalar::I64, false, Op::Turn(end), &[turn, count]);

        // Instructions write whole chunks, so a short last turn would spoil a few lanes of the variables that outlive it.
        let may_be_short = self.build.code.integer(count).is_none_or(|count| count % CHUNK as i64 != 0);
        let outliving = if may_be_short { self.outer_variables(body) } else { vec![] };
        if !outliving.is_empty() {
            self.build.effect(Op::JumpIfWhole(whole), &[]);
        }
        let save = |variable: &Slot| self.build.compute(self.build.ty(*variable), Op::CopyTail, &[*variable]);
        let saved: Vec<Slot> = outliving.iter().map(save).collect();
        self.build.effect(Op::Label(whole), &[]);

        let zero = self.build.integer(Scalar::I64, 0);
        let indices = self.materialise(index, Ramp { base: zero, stride: 1 });
        self.bind(index, indices);
        self.across = Some(Across { turn, first });
        self.block(body);
        self.across = None;

        self.step(turn, Op::Next(top));
        self.build.effect(Op::Label(end), &[]);
        outliving
            .into_iter()
            .zip(saved)
            .for_each(|(variable, saved)| self.build.assign(variable, Op::CopyTail, &[saved]));
        self.build.effect(Op::EndTurns, &[]);
    }

    /// The variables that a block sets but does not define, asked before the block is lowered.
    fn outer_variables(&self, block: &Block) -> Vec<Slot> {
        let mut variables = vec![];
        walk(block, &mut |statement| {
            if let Stmt::Set(variable, _) = statement {
                variables.extend(self.slots[variable.0 as usize]);
            }
        });
        variables.sort_unstable_by_key(|slot| slot.0);
        variables.dedup();
        variables
    }
}
