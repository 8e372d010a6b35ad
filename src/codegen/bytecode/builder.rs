//! Appends instructions, and spells the scalar operations on every type with those that the interpreter has.

use rustc_hash::FxHashMap;
use shimmer_runtime::cpu::bytecode::{Bytecode, Instruction, Label, Op, Register, Slot, Storage};
use shimmer_runtime::scalar::{Binary, Constant, Monoid, Scalar, Unary};

pub struct Builder {
    pub code: Bytecode,
    constants: FxHashMap<Constant, Slot>,
    labels: u32,
}

/// The type in which arithmetic on `ty` is done.
fn working_type(ty: Scalar) -> Scalar {
    match ty {
        Scalar::F16 | Scalar::Bf16 => Scalar::F32,
        _ if ty.bytes() < 4 => Scalar::I32,
        _ => ty,
    }
}

impl Builder {
    pub fn new(lanes: u32) -> Self {
        Builder { code: Bytecode { lanes, ..Bytecode::default() }, constants: FxHashMap::default(), labels: 0 }
    }

    pub fn declare(&mut self, ty: Scalar, storage: Storage) -> Slot {
        self.code.registers.push(Register { ty, storage });
        Slot(self.code.registers.len() as u32 - 1)
    }

    /// A register that varies gets its offset from `allocate`.
    pub fn register(&mut self, ty: Scalar, varies: bool) -> Slot {
        self.declare(ty, if varies { Storage::Varying { offset: 0 } } else { Storage::Uniform })
    }

    pub fn constant(&mut self, constant: Constant) -> Slot {
        if let Some(&slot) = self.constants.get(&constant) {
            return slot;
        }
        let slot = self.declare(constant.ty, Storage::Constant(constant));
        self.constants.insert(constant, slot);
        slot
    }

    pub fn integer(&mut self, ty: Scalar, value: i64) -> Slot {
        self.constant(Constant::from_int(ty, value.into()))
    }

    pub fn truth(&mut self) -> Slot {
        self.integer(Scalar::Bool, 1)
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub fn ty(&self, slot: Slot) -> Scalar {
        self.code.register(slot).ty
    }

    /// Appends an instruction that has no result.
    pub fn effect(&mut self, op: Op, inputs: &[Slot]) {
        self.code.instructions.push(Instruction { op, out: None, inputs: inputs.to_vec() });
    }

    pub fn assign(&mut self, out: Slot, op: Op, inputs: &[Slot]) {
        self.code.instructions.push(Instruction { op, out: Some(out), inputs: inputs.to_vec() });
    }

    pub fn define(&mut self, ty: Scalar, varies: bool, op: Op, inputs: &[Slot]) -> Slot {
        let out = self.register(ty, varies);
        self.assign(out, op, inputs);
        out
    }

    /// Defines a register that varies if an input does.
    pub fn compute(&mut self, ty: Scalar, op: Op, inputs: &[Slot]) -> Slot {
        self.define(ty, inputs.iter().any(|&input| self.code.varies(input)), op, inputs)
    }

    /// A register that keeps what `value` holds now.
    pub fn snapshot(&mut self, value: Slot) -> Slot {
        match self.code.register(value).storage {
            Storage::Uniform | Storage::Varying { .. } => self.compute(self.ty(value), Op::Copy, &[value]),
            _ => value,
        }
    }

    /// Gives `value` itself if it has the type already.
    pub fn cast(&mut self, value: Slot, to: Scalar) -> Slot {
        let Register { ty: from, storage } = self.code.register(value);
        match storage {
            _ if from == to => value,
            Storage::Constant(constant) if !to.is_float() => self.constant(constant.cast(to)),
            _ if working_type(from) == from || working_type(from) == to => self.compute(to, Op::Cast, &[value]),
            _ => {
                let wide = self.cast(value, working_type(from));
                self.cast(wide, to)
            }
        }
    }

    pub fn unary(&mut self, op: Unary, a: Slot) -> Slot {
        let ty = self.ty(a);
        let operand = match (op, ty) {
            (Unary::Not, Scalar::Bool) => {
                let truth = self.truth();
                return self.binary(Binary::Xor, a, truth);
            }
            (Unary::Popcount, Scalar::I8) => self.cast(a, Scalar::U8),
            (Unary::Popcount, Scalar::I16) => self.cast(a, Scalar::U16),
            _ => a,
        };
        let operand = self.cast(operand, working_type(ty));
        let result = self.compute(working_type(ty), Op::Unary(op), &[operand]);
        self.cast(result, ty)
    }

    pub fn binary(&mut self, op: Binary, a: Slot, b: Slot) -> Slot {
        let ty = self.ty(a);
        let power_of_two = self.code.integer(b).filter(|&divisor| divisor > 0 && divisor.count_ones() == 1);
        let (op, b) = match (op, power_of_two) {
            (Binary::Div | Binary::Quot, Some(divisor)) => (Binary::Shr, self.integer(ty, divisor.ilog2().into())),
            (Binary::Mod | Binary::Rem, Some(divisor)) => (Binary::And, self.integer(ty, divisor - 1)),
            _ => (op, b),
        };
        if ty == Scalar::Bool && matches!(op, Binary::And | Binary::Or | Binary::Xor) {
            return self.compute(ty, Op::Binary(op), &[a, b]);
        }
        let operands = [a, b].map(|operand| self.cast(operand, working_type(ty)));
        if op.is_test() {
            return self.compute(Scalar::Bool, Op::Binary(op), &operands);
        }
        let result = self.compute(working_type(ty), Op::Binary(op), &operands);
        self.cast(result, ty)
    }

    /// What `value` holds now, combined over all lanes.
    pub fn combine(&mut self, monoid: Monoid, value: Slot) -> Slot {
        let ty = self.ty(value);
        let (monoid, working) = match (ty, monoid) {
            _ if self.code.lanes == 1 => return self.snapshot(value),
            (Scalar::Bool, Monoid::Add | Monoid::Or | Monoid::Max) => (Monoid::Or, ty),
            (Scalar::Bool, _) => (Monoid::And, ty),
            _ => (monoid, working_type(ty)),
        };
        let value = self.cast(value, working);
        let (lanes, spare) = (self.define(working, true, Op::Copy, &[value]), self.register(working, true));
        let result = self.define(working, false, Op::Combine(monoid), &[lanes, spare]);
        self.cast(result, ty)
    }

    /// `a + b × factor` as an `int`, for addresses. The result may be an operand itself.
    pub fn offset(&mut self, a: Slot, b: Slot, factor: i64) -> Slot {
        let product = match (self.code.integer(b), factor) {
            (_, 0) => self.integer(Scalar::I64, 0),
            (Some(b), _) => self.integer(Scalar::I64, b.wrapping_mul(factor)),
            (None, 1) => self.cast(b, Scalar::I64),
            (None, _) => {
                let (b, factor) = (self.cast(b, Scalar::I64), self.integer(Scalar::I64, factor));
                self.binary(Binary::Mul, b, factor)
            }
        };
        match (self.code.integer(a), self.code.integer(product)) {
            (Some(a), Some(product)) => self.integer(Scalar::I64, a.wrapping_add(product)),
            (Some(0), None) => product,
            (None, Some(0)) => self.cast(a, Scalar::I64),
            _ => {
                let a = self.cast(a, Scalar::I64);
                self.binary(Binary::Add, a, product)
            }
        }
    }
}
