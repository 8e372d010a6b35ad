//! The one kernel form: what the scheduler writes and every emitter spells.
//!
//! A launch runs a number of independent *groups*, and each group has the same number of *lanes*. On a GPU a group is
//! a block of threads or a part of a warp. On the CPU it is one core, which runs each statement over all the lanes.
//!
//! Outside [`Stmt::Across`] all lanes of a group follow one path. They hold the same values there too, except for
//! variables and private arrays that an `Across` has written, which only `Combine` or a later `Across` reads.
//! Every address is in bounds on every lane that runs its statement; emitters check nothing.

mod barriers;
mod prune;

use shimmer_runtime::scalar::{Binary, Constant, Monoid, Scalar, Unary};

/// A register. One statement defines it, and it is in scope until the end of that statement's block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(pub u32);

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// On a GPU a power of two, up to 1024. On the CPU 1, or a multiple of 16 up to 1024.
    pub lanes: u32,
    /// Over 1 only on a GPU, in a launch of one group. That group is then a *team*: it has `lanes` lanes in each of up
    /// to this many blocks, as many as the GPU holds at once. It has no shared arrays, and reads no `turn`.
    pub most_blocks: u32,
    /// Whether a launch takes so long that its groups should see whether the run has been stopped.
    pub is_long: bool,
    pub buffers: Vec<Buffer>,
    /// The types of the values that the host passes.
    pub scalars: Vec<Scalar>,
    pub locals: Vec<Local>,
    /// The type of each register.
    pub registers: Vec<Scalar>,
    pub body: Block,
}

/// An array in the device's memory. One that is written overlaps no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    pub element: Scalar,
    pub written: bool,
}

/// An array that lives as long as its group, and holds anything at first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Local {
    pub element: Scalar,
    pub len: u32,
    /// One for the whole group, or else one for each lane.
    pub shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    Buffer(u32),
    Local(u32),
}

/// The element `base + stride × index` of a memory, where `index` is that of the enclosing `Across`.
///
/// The stride stands apart so that the CPU sees when lanes are neighbours in memory. Outside `Across` it is 0.
/// `base` is an `i32` only if the sum fits one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub memory: Memory,
    pub base: Reg,
    pub stride: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Constant(Constant),
    /// One of the values that the host passes.
    Scalar(u32),
    /// The number of this group.
    Group,
    /// How many elements of the kernel's one shared array there is room for, as an `i32`. A kernel that asks may be given
    /// fewer than all, though at least 16 KB.
    Room(u32),
    /// What a register holds now.
    Copy(Reg),
    Unary(Unary, Reg),
    Binary(Binary, Reg, Reg),
    /// To the type of the register being defined.
    Cast(Reg),
    /// A condition, the value if it holds, and the value if not.
    Select(Reg, Reg, Reg),
}

/// Counts and indices are `i32` or `int`. An index has the type of its count, and a count under 1 runs nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Stmt {
    /// Defines a register that never changes.
    Let(Reg, Expr),
    /// Defines a variable, with its first value.
    Var(Reg, Reg),
    /// Gives a variable a new value, on the lanes that run the statement.
    Set(Reg, Reg),
    /// Defines registers from consecutive elements. There are several only on a GPU, in a buffer or a shared array:
    /// 2 or 4, of 16 bytes at most together, at an address that is a multiple of their size.
    Load(Vec<Reg>, Place),
    /// Writes consecutive elements, grouped as for `Load`. Outside `Across` a buffer or a shared array is written
    /// once for the group. Lanes that write one element write the same value.
    Store(Place, Vec<Reg>),
    /// Combines a value into an element of a buffer or a shared array, and loses no lane's update.
    /// Outside `Across` it is done once for the group. On the CPU no two groups of a launch accumulate into one element.
    Accumulate(Monoid, Place, Reg),
    If {
        condition: Reg,
        then: Block,
        otherwise: Block,
    },
    /// Runs the body for each index from 0 up to `count`, in order.
    For {
        index: Reg,
        count: Reg,
        body: Block,
    },
    /// Runs `head`, and leaves unless `condition` holds; runs `body`; and repeats. What `head` defines is in scope in
    /// `body`. Unless it is sure to be brief, the loop also ends once this lane or an earlier launch has failed, or the
    /// run has been stopped.
    While {
        head: Block,
        condition: Reg,
        body: Block,
        is_brief: bool,
    },
    /// Shares the indices under `count` among the lanes: `index` is `turn × lanes + lane`. `turn` has the type of
    /// `index`. An `Across` never holds another.
    Across {
        index: Reg,
        turn: Reg,
        count: Reg,
        body: Block,
    },
    /// Defines the first register, on every lane, as the second combined over all lanes in a fixed order.
    /// Stands outside `Across`.
    Combine(Reg, Monoid, Reg),
    /// Orders the group's accesses to shared arrays and buffers. Every lane of the group reaches it.
    Barrier,
    /// Records a fault with up to three values, unless `ok` holds or a failure is recorded already. What the launch
    /// writes is then never used, so a device may stop it or let it run on.
    Fail {
        ok: Reg,
        fault: u32,
        values: Vec<Reg>,
    },
}

impl Kernel {
    pub fn is_team(&self) -> bool {
        self.most_blocks > 1
    }

    pub fn type_of(&self, register: Reg) -> Scalar {
        self.registers[register.0 as usize]
    }

    pub fn element_of(&self, memory: Memory) -> Scalar {
        match memory {
            Memory::Buffer(buffer) => self.buffers[buffer as usize].element,
            Memory::Local(local) => self.locals[local as usize].element,
        }
    }
}

impl Expr {
    pub fn operands(&self) -> Vec<Reg> {
        match *self {
            Expr::Constant(_) | Expr::Scalar(_) | Expr::Group | Expr::Room(_) => vec![],
            Expr::Copy(a) | Expr::Unary(_, a) | Expr::Cast(a) => vec![a],
            Expr::Binary(_, a, b) => vec![a, b],
            Expr::Select(condition, a, b) => vec![condition, a, b],
        }
    }
}

impl Stmt {
    /// The registers that the statement itself reads, apart from those that its blocks read.
    pub fn operands(&self) -> Vec<Reg> {
        match self {
            Stmt::Let(_, expr) => expr.operands(),
            Stmt::Var(_, value) | Stmt::Set(_, value) | Stmt::Combine(_, _, value) => vec![*value],
            Stmt::Load(_, place) => vec![place.base],
            Stmt::Store(place, values) => [&[place.base], &values[..]].concat(),
            Stmt::Accumulate(_, place, value) => vec![place.base, *value],
            Stmt::If { condition, .. } | Stmt::While { condition, .. } => vec![*condition],
            Stmt::For { count, .. } | Stmt::Across { count, .. } => vec![*count],
            Stmt::Barrier => vec![],
            Stmt::Fail { ok, values, .. } => [&[*ok], &values[..]].concat(),
        }
    }

    pub fn blocks(&self) -> Vec<&Block> {
        match self {
            Stmt::If { then, otherwise, .. } => vec![then, otherwise],
            Stmt::While { head, body, .. } => vec![head, body],
            Stmt::For { body, .. } | Stmt::Across { body, .. } => vec![body],
            _ => vec![],
        }
    }
}

/// Calls `visit` on each statement, a statement before those in its blocks.
pub fn walk<'a>(block: &'a Block, visit: &mut impl FnMut(&'a Stmt)) {
    for statement in block {
        visit(statement);
        statement.blocks().into_iter().for_each(|inner| walk(inner, visit));
    }
}
