//! Hand-built kernels, run on every instruction set of this processor, by the interpreter and by the JIT.

mod operations;
mod random;
mod statements;

use std::cell::Cell;

use shimmer_runtime::bytes::Bytes;
use shimmer_runtime::cpu::{InstructionSet, Program};
use shimmer_runtime::device::Failure;
use shimmer_runtime::scalar::{Binary, Constant, Monoid, Scalar, Unary};

use crate::codegen::llvm;
use crate::jit;
use crate::kernel::{Block, Buffer, Expr, Kernel, Local, Memory, Place, Reg, Stmt};

#[derive(Clone, Copy, Debug)]
enum Engine {
    Interpreter(InstructionSet),
    Jit(llvm::Processor),
}

impl Engine {
    /// The JIT is slow, so it writes for one of this machine's instruction sets after another.
    fn available() -> impl Iterator<Item = Engine> {
        thread_local!(static TURN: Cell<usize> = const { Cell::new(0) });
        let (sets, turn) = (InstructionSet::available().collect::<Vec<_>>(), TURN.replace(TURN.get() + 1));
        let compiled = jit::IS_BUILT.then(|| Engine::Jit(jit::processor(sets[turn % sets.len()])));
        sets.into_iter().map(Engine::Interpreter).chain(compiled)
    }
}

/// A kernel being written, with the contents of its buffers.
struct Sketch {
    kernel: Kernel,
    contents: Vec<Vec<Constant>>,
    scalars: Vec<u64>,
}

fn at(memory: Memory, base: Reg, stride: i64) -> Place {
    Place { memory, base, stride }
}

fn integers(values: &[Constant]) -> Vec<i64> {
    values.iter().map(|value| value.to_int() as i64).collect()
}

impl Sketch {
    fn new(lanes: u32) -> Self {
        Sketch { kernel: Kernel { lanes, ..Kernel::default() }, contents: vec![], scalars: vec![] }
    }

    fn buffer_of(&mut self, element: Scalar, written: bool, contents: Vec<Constant>) -> Memory {
        self.kernel.buffers.push(Buffer { element, written });
        self.contents.push(contents);
        Memory::Buffer(self.contents.len() as u32 - 1)
    }

    fn input(&mut self, element: Scalar, values: impl IntoIterator<Item = i64>) -> Memory {
        self.buffer_of(
            element,
            false,
            values.into_iter().map(|value| Constant::from_int(element, value.into())).collect(),
        )
    }

    fn output(&mut self, element: Scalar, len: i64, first: i64) -> Memory {
        self.buffer_of(element, true, vec![Constant::from_int(element, first.into()); len as usize])
    }

    fn local(&mut self, element: Scalar, len: u32, shared: bool) -> Memory {
        self.kernel.locals.push(Local { element, len, shared });
        Memory::Local(self.kernel.locals.len() as u32 - 1)
    }

    fn push(&mut self, statement: Stmt) {
        self.kernel.body.push(statement);
    }

    fn register(&mut self, ty: Scalar) -> Reg {
        self.kernel.registers.push(ty);
        Reg(self.kernel.registers.len() as u32 - 1)
    }

    fn define(&mut self, ty: Scalar, statement: impl FnOnce(Reg) -> Stmt) -> Reg {
        let register = self.register(ty);
        self.push(statement(register));
        register
    }

    fn value(&mut self, ty: Scalar, expr: Expr) -> Reg {
        self.define(ty, |register| Stmt::Let(register, expr))
    }

    fn number(&mut self, ty: Scalar, value: i64) -> Reg {
        self.value(ty, Expr::Constant(Constant::from_int(ty, value.into())))
    }

    /// A number that the emitter cannot see.
    fn passed(&mut self, ty: Scalar, value: i64) -> Reg {
        self.kernel.scalars.push(ty);
        self.scalars.push(Constant::from_int(ty, value.into()).bits);
        self.value(ty, Expr::Scalar(self.scalars.len() as u32 - 1))
    }

    fn unary(&mut self, op: Unary, a: Reg) -> Reg {
        self.value(self.kernel.type_of(a), Expr::Unary(op, a))
    }

    fn binary(&mut self, op: Binary, a: Reg, b: Reg) -> Reg {
        self.value(if op.is_test() { Scalar::Bool } else { self.kernel.type_of(a) }, Expr::Binary(op, a, b))
    }

    fn with(&mut self, op: Binary, a: Reg, b: i64) -> Reg {
        let b = self.number(self.kernel.type_of(a), b);
        self.binary(op, a, b)
    }

    fn variable(&mut self, first: Reg) -> Reg {
        self.define(self.kernel.type_of(first), |variable| Stmt::Var(variable, first))
    }

    fn update(&mut self, variable: Reg, op: Binary, operand: Reg) {
        let value = self.binary(op, variable, operand);
        self.push(Stmt::Set(variable, value));
    }

    fn load(&mut self, place: Place) -> Reg {
        self.define(self.kernel.element_of(place.memory), |register| Stmt::Load(vec![register], place))
    }

    fn store(&mut self, place: Place, value: Reg) {
        self.push(Stmt::Store(place, vec![value]));
    }

    fn combine(&mut self, monoid: Monoid, value: Reg) -> Reg {
        self.define(self.kernel.type_of(value), |register| Stmt::Combine(register, monoid, value))
    }

    fn block<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let outer = std::mem::take(&mut self.kernel.body);
        let result = write(self);
        (std::mem::replace(&mut self.kernel.body, outer), result)
    }

    fn when(&mut self, condition: Reg, then: impl FnOnce(&mut Self)) {
        let (then, ()) = self.block(then);
        self.push(Stmt::If { condition, then, otherwise: vec![] });
    }

    fn count(&mut self, count: Reg, body: impl FnOnce(&mut Self, Reg)) {
        let index = self.register(self.kernel.type_of(count));
        let (body, ()) = self.block(|sketch| body(sketch, index));
        self.push(Stmt::For { index, count, body });
    }

    fn repeat(&mut self, head: impl FnOnce(&mut Self) -> Reg, body: impl FnOnce(&mut Self)) {
        let ((head, condition), (body, ())) = (self.block(head), self.block(body));
        self.push(Stmt::While { head, condition, body, is_brief: false });
    }

    fn across(&mut self, count: Reg, body: impl FnOnce(&mut Self, Reg, Reg)) {
        let [index, turn] = [(); 2].map(|()| self.register(self.kernel.type_of(count)));
        let (body, ()) = self.block(|sketch| body(sketch, index, turn));
        self.push(Stmt::Across { index, turn, count, body });
    }

    fn run_on(&self, engine: Engine, groups: u64) -> Result<Vec<Vec<Constant>>, Failure> {
        // The bytes after each buffer show whether the kernel wrote beyond it.
        const GUARD: [u8; 128] = [0xa5; 128];
        let bytes = |values: &Vec<Constant>| {
            let bytes = values.iter().flat_map(|value| value.bits.to_le_bytes().into_iter().take(value.ty.bytes()));
            Bytes::from_slice(&bytes.chain(GUARD).collect::<Vec<u8>>()).unwrap()
        };
        let buffers: Vec<Bytes> = self.contents.iter().map(bytes).collect();
        let addresses: Vec<*mut u8> = buffers.iter().map(Bytes::address).collect();
        let program = match engine {
            Engine::Interpreter(set) => Program::link(&super::bytecode(&self.kernel), set),
            Engine::Jit(processor) => {
                Program::native(jit::load(&[llvm::emit(&self.kernel, processor)], None).unwrap().remove(0))
            }
        };
        // SAFETY: the kernels of these tests stay within their buffers.
        unsafe { program.launch(groups, &addresses, &self.scalars, true) }?;
        let values = |(bytes, buffer): (&Bytes, &Buffer)| {
            let elements = bytes.strip_suffix(&GUARD).expect("a write beyond a buffer").chunks(buffer.element.bytes());
            let bits = |element: &[u8]| element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            elements.map(|element| Constant { ty: buffer.element, bits: bits(element) }).collect()
        };
        Ok(buffers.iter().zip(&self.kernel.buffers).map(values).collect())
    }

    /// Checks the last buffer.
    fn expect(&self, groups: u64, expected: impl IntoIterator<Item = i64>) {
        let expected: Vec<i64> = expected.into_iter().collect();
        for set in Engine::available() {
            let buffers = self.run_on(set, groups).unwrap();
            assert_eq!(integers(buffers.last().unwrap()), expected, "{} lanes on {set:?}", self.kernel.lanes);
        }
    }
}
