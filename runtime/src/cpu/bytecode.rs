//! The instructions of the lane interpreter.
//!
//! An instruction whose result varies works on the *active* lanes, and takes uniform and varying operands alike. It may
//! also overwrite the result's lanes up to the next multiple of [`CHUNK`]. Memory is touched by active lanes only.

use crate::scalar::{Binary, Constant, Monoid, Scalar, Unary};

/// The lanes that a routine takes at a time.
pub const CHUNK: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Bytecode {
    pub lanes: u32,
    pub registers: Vec<Register>,
    pub instructions: Vec<Instruction>,
    /// The extent of the offsets in [`Storage`].
    pub scratch_bytes: usize,
}

/// The number of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    /// The type of the value, or of a memory's elements.
    pub ty: Scalar,
    pub storage: Storage,
}

/// Offsets count bytes of a thread's scratch memory, and are multiples of 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// One value for all lanes.
    Uniform,
    Constant(Constant),
    /// One of the values that the host passes.
    Scalar(u32),
    /// A value for each lane. A result may share its offset with an operand whose elements are as wide.
    Varying {
        offset: usize,
    },
    /// A memory that the host passes.
    Buffer(u32),
    /// A memory that lasts for one group.
    Local {
        offset: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub op: Op,
    pub out: Option<Slot>,
    pub inputs: Vec<Slot>,
}

/// The signs in `± a × b ± c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signs {
    Add,
    SubtractAddend,
    SubtractProduct,
}

/// An operation, and in brackets its inputs.
///
/// A lane's *index* is its number plus the first index of the current [`Op::Turn`]. A `base`, `stride` or `count` is
/// a uniform `i32` or `int`. A `mask` is a varying `bool`, or else the constant `true`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// `[value]`
    Copy,
    /// `[a]`, of a type that is 32 or 64 bits wide.
    Unary(Unary),
    /// `[a, b]`, of a type that is 32 or 64 bits wide. `And`, `Or` and `Xor` take `bool` too.
    Binary(Binary),
    /// `[a, b, c]`, with one rounding if the processor can.
    MulAdd(Signs),
    /// `[a]`. `bool` and integers of 8 and 16 bits are cast only to `i32`, and floats of 16 bits only to `f32`.
    Cast,
    /// `[condition, a, b]`
    Select,
    /// `[base, stride]` gives `base + stride × index`.
    Ramp,
    /// The number of the group.
    Group,
    /// `[value, spare]` combines the lanes of `value`, and overwrites `spare`, which is as large.
    Combine(Monoid),

    /// `[memory, base]` reads one element.
    Read,
    /// `[memory, base, value]` writes one element.
    Write,
    /// `[memory, base, stride, mask]` reads the elements `base + stride × index`.
    Load,
    /// A `Load` of stride 1 whose result may go on pointing into the memory.
    Borrow,
    /// `[memory, base]` may point its result at the elements `base + index`, for the next instruction to compute there.
    Aim,
    /// `[memory, base, stride, mask, value]` writes the elements `base + stride × index`.
    Store,
    /// `[memory, offsets, mask]`
    Gather,
    /// `[memory, offsets, mask, value]`
    Scatter,
    /// `[memory, offsets, mask, value]`, lane after lane. The offsets are `int`.
    Accumulate(Monoid),

    Label(Label),
    Jump(Label),
    /// `[condition]` jumps unless the condition holds on some active lane.
    JumpUnless(Label),
    /// `[counter, count]` gives `counter + 1`, and jumps if that is under `count`.
    Next(Label),
    /// Jumps, or ends the group if a lower one has failed.
    Repeat(Label),
    /// `[turn, count]` gives the turn's first index and activates the lanes under `count`, or jumps if there are none.
    Turn(Label),
    /// Jumps if the active lanes are a multiple of [`CHUNK`].
    JumpIfWhole(Label),
    /// `[value]` copies the lanes from the last active one to the end of its chunk.
    CopyTail,
    /// Activates all lanes, with indices from 0.
    EndTurns,
    /// `[ok, values…]` ends the group with this fault at the first active lane where `ok` does not hold.
    Check(u32),
}

impl Op {
    /// Where the instruction may jump.
    pub fn target(self) -> Option<Label> {
        use Op::*;
        match self {
            Jump(to) | JumpUnless(to) | Next(to) | Repeat(to) | Turn(to) | JumpIfWhole(to) => Some(to),
            _ => None,
        }
    }
}

impl Bytecode {
    pub fn register(&self, slot: Slot) -> Register {
        self.registers[slot.0 as usize]
    }

    pub fn varies(&self, slot: Slot) -> bool {
        matches!(self.register(slot).storage, Storage::Varying { .. })
    }

    /// The value of a register that holds a constant integer.
    pub fn integer(&self, slot: Slot) -> Option<i64> {
        match self.register(slot).storage {
            Storage::Constant(constant) if constant.ty.is_integer() => i64::try_from(constant.to_int()).ok(),
            _ => None,
        }
    }
}
