//! Scalar nodes as statements. An `int` whose range allows it is computed in 32 bits.

use super::{Lowered, Lowering, Unfit, Value};
use crate::ir::{Binary, Constant, Id, Op, Scalar, Unary};
use crate::kernel::{Expr, Reg, Stmt};
use crate::schedule::FailureSite;

impl Lowering<'_> {
    /// The narrowest type that holds every value of the node.
    pub(super) fn narrow_type(&self, id: Id) -> Scalar {
        let node = &self.graph[id];
        if node.ty == Scalar::I64 && node.interval.fits(Scalar::I32) { Scalar::I32 } else { node.ty }
    }

    /// One type for several nodes of one type.
    fn common_type(&self, ids: &[Id]) -> Scalar {
        ids.iter().map(|&id| self.narrow_type(id)).max_by_key(|ty| ty.bytes()).unwrap_or(Scalar::I64)
    }

    /// A register of any type that holds a scalar which is done.
    pub(super) fn reg(&mut self, id: Id) -> Reg {
        match self.value(id) {
            Value::Reg(reg) => reg,
            other => unreachable!("a scalar is held as {other:?}"),
        }
    }

    pub(super) fn reg_as(&mut self, id: Id, ty: Scalar) -> Reg {
        if let Some(reg) = self.converted.get((id, ty)) {
            return reg;
        }
        let reg = match self.graph.as_constant(id) {
            Some(value) if value.ty == ty => self.constant(value),
            Some(value) => self.constant(value.cast(ty)),
            None => {
                let reg = self.reg(id);
                self.convert(reg, ty)
            }
        };
        self.converted.insert((id, ty), reg);
        reg
    }

    pub(super) fn convert(&mut self, reg: Reg, ty: Scalar) -> Reg {
        if self.type_of(reg) == ty { reg } else { self.define(ty, Expr::Cast(reg)) }
    }

    pub(super) fn constant(&mut self, value: Constant) -> Reg {
        self.define(value.ty, Expr::Constant(value))
    }

    pub(super) fn integer(&mut self, ty: Scalar, value: i64) -> Reg {
        self.constant(Constant::from_int(ty, value.into()))
    }

    pub(super) fn apply(&mut self, op: Binary, a: Reg, b: Reg) -> Reg {
        self.define(if op.is_test() { Scalar::Bool } else { self.type_of(a) }, Expr::Binary(op, a, b))
    }

    pub(super) fn choose(&mut self, condition: Reg, then: Reg, otherwise: Reg) -> Reg {
        self.define(self.type_of(then), Expr::Select(condition, then, otherwise))
    }

    pub(super) fn scalar(&mut self, id: Id) -> Lowered {
        let node = self.graph[id].clone();
        let reg = match (node.op, &node.operands[..]) {
            (Op::Unary(op), &[a]) => {
                let ty = if op == Unary::Popcount { node.ty } else { self.common_type(&[id, a]) };
                let a = self.reg_as(a, ty);
                self.define(ty, Expr::Unary(op, a))
            }
            (Op::Binary(op), &[a, b]) => self.binary(id, op, a, b),
            (Op::Cast, &[a]) => {
                let a = self.reg_as(a, self.narrow_type(a));
                self.convert(a, self.narrow_type(id))
            }
            (Op::Select, &[condition, then, otherwise]) => {
                let ty = self.narrow_type(id);
                let (condition, then, otherwise) =
                    (self.reg(condition), self.reg_as(then, ty), self.reg_as(otherwise, ty));
                self.choose(condition, then, otherwise)
            }
            (Op::Pick, [position, options @ ..]) => {
                let position = self.reg_as(*position, self.narrow_type(*position));
                self.pick(position, 0, options, self.narrow_type(id))
            }
            (Op::Check(fault), [value, ok, reported @ ..]) => {
                let (ok, types): (Reg, Vec<Scalar>) =
                    (self.reg(*ok), reported.iter().map(|&id| self.graph[id].ty).collect());
                let values = reported.iter().zip(&types).map(|(&id, &ty)| self.reg_as(id, ty)).collect();
                self.push(Stmt::Fail { ok, fault: self.failures.len() as u32, values });
                let fault = self.graph.faults.items[fault as usize].clone();
                self.failures.push(FailureSite { fault, span: node.span, reported: types });
                self.reg(*value)
            }
            _ => return Err(Unfit),
        };
        self.values.insert(id, Value::Reg(reg));
        Ok(())
    }

    fn binary(&mut self, id: Id, op: Binary, a: Id, b: Id) -> Reg {
        let ty = match op {
            Binary::AddWraps | Binary::SubWraps | Binary::MulWraps => Scalar::I64,
            _ => self.common_type(&[id, a, b]),
        };
        let left = self.reg_as(a, ty);
        let power_of_two = self.graph.known_int(b).filter(|&divisor| divisor > 0 && divisor.count_ones() == 1);
        let (op, right) = match (op, power_of_two) {
            (Binary::Div | Binary::Quot, Some(divisor)) => (Binary::Shr, self.integer(ty, divisor.ilog2().into())),
            (Binary::Mod | Binary::Rem, Some(divisor)) => (Binary::And, self.integer(ty, divisor - 1)),
            _ => (op, self.reg_as(b, ty)),
        };
        self.apply(op, left, right)
    }

    /// Chooses among the options from `first` on, by halves.
    fn pick(&mut self, position: Reg, first: usize, options: &[Id], ty: Scalar) -> Reg {
        if let &[only] = options {
            return self.reg_as(only, ty);
        }
        let half = options.len() / 2;
        let middle = self.integer(self.type_of(position), (first + half) as i64);
        let is_early = self.apply(Binary::Lt, position, middle);
        let (early, late) =
            (self.pick(position, first, &options[..half], ty), self.pick(position, first + half, &options[half..], ty));
        self.choose(is_early, early, late)
    }
}
