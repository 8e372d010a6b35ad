//! A short way to write kernels.

use shimmer_runtime::scalar::{Binary, Constant, Monoid, Scalar};

use crate::kernel::{Block, Buffer, Expr, Kernel, Local, Memory, Place, Reg, Stmt};

pub struct Builder {
    /// Its body is the innermost block that is being written.
    pub kernel: Kernel,
}

pub fn at(memory: Memory, base: Reg) -> Place {
    Place { memory, base, stride: 0 }
}

impl Builder {
    pub fn new(lanes: u32) -> Self {
        Builder { kernel: Kernel { lanes, ..Kernel::default() } }
    }

    pub fn buffer(&mut self, element: Scalar, written: bool) -> Memory {
        self.kernel.buffers.push(Buffer { element, written });
        Memory::Buffer(self.kernel.buffers.len() as u32 - 1)
    }

    pub fn local(&mut self, element: Scalar, len: u32, shared: bool) -> Memory {
        self.kernel.locals.push(Local { element, len, shared });
        Memory::Local(self.kernel.locals.len() as u32 - 1)
    }

    pub fn register(&mut self, ty: Scalar) -> Reg {
        self.kernel.registers.push(ty);
        Reg(self.kernel.registers.len() as u32 - 1)
    }

    pub fn push(&mut self, statement: Stmt) {
        self.kernel.body.push(statement);
    }

    fn define(&mut self, ty: Scalar, statement: impl FnOnce(Reg) -> Stmt) -> Reg {
        let register = self.register(ty);
        self.push(statement(register));
        register
    }

    pub fn value(&mut self, ty: Scalar, expr: Expr) -> Reg {
        self.define(ty, |register| Stmt::Let(register, expr))
    }

    pub fn scalar(&mut self, ty: Scalar) -> Reg {
        self.kernel.scalars.push(ty);
        self.value(ty, Expr::Scalar(self.kernel.scalars.len() as u32 - 1))
    }

    pub fn int(&mut self, ty: Scalar, value: i128) -> Reg {
        self.value(ty, Expr::Constant(Constant::from_int(ty, value)))
    }

    pub fn binary(&mut self, op: Binary, a: Reg, b: Reg) -> Reg {
        self.value(if op.is_test() { Scalar::Bool } else { self.kernel.type_of(a) }, Expr::Binary(op, a, b))
    }

    /// `a` with a constant of its type.
    pub fn with(&mut self, op: Binary, a: Reg, b: i128) -> Reg {
        let b = self.int(self.kernel.type_of(a), b);
        self.binary(op, a, b)
    }

    pub fn var(&mut self, ty: Scalar, first: i128) -> Reg {
        let first = self.int(ty, first);
        self.define(ty, |variable| Stmt::Var(variable, first))
    }

    pub fn update(&mut self, variable: Reg, op: Binary, operand: Reg) {
        let value = self.binary(op, variable, operand);
        self.push(Stmt::Set(variable, value));
    }

    pub fn load(&mut self, place: Place) -> Reg {
        self.define(self.kernel.element_of(place.memory), |register| Stmt::Load(vec![register], place))
    }

    pub fn store(&mut self, place: Place, value: Reg) {
        self.push(Stmt::Store(place, vec![value]));
    }

    pub fn combine(&mut self, monoid: Monoid, value: Reg) -> Reg {
        self.define(self.kernel.type_of(value), |result| Stmt::Combine(result, monoid, value))
    }

    pub fn block<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let outer = std::mem::take(&mut self.kernel.body);
        let result = write(self);
        (std::mem::replace(&mut self.kernel.body, outer), result)
    }

    /// `body` is given the index and the turn.
    pub fn across(&mut self, count: Reg, body: impl FnOnce(&mut Self, Reg, Reg)) {
        let [index, turn] = [(); 2].map(|()| self.register(self.kernel.type_of(count)));
        let (body, ()) = self.block(|k| body(k, index, turn));
        self.push(Stmt::Across { index, turn, count, body });
    }

    pub fn each(&mut self, count: Reg, body: impl FnOnce(&mut Self, Reg)) {
        let index = self.register(self.kernel.type_of(count));
        let (body, ()) = self.block(|k| body(k, index));
        self.push(Stmt::For { index, count, body });
    }

    pub fn repeat(&mut self, head: impl FnOnce(&mut Self) -> Reg, body: impl FnOnce(&mut Self)) {
        let (head, condition) = self.block(head);
        let (body, ()) = self.block(body);
        self.push(Stmt::While { head, condition, body, is_brief: false });
    }

    pub fn branch(&mut self, condition: Reg, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let ((then, ()), (otherwise, ())) = (self.block(then), self.block(otherwise));
        self.push(Stmt::If { condition, then, otherwise });
    }
}
