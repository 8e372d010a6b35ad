//! A scheduled program: the steps that the host takes, in order.

use std::fmt;
use std::sync::Arc;

use crate::algebra::Algebra;
use crate::attention::Attention;
use crate::bytes::Bytes;
use crate::cpu;
use crate::device::{KernelSource, Product};
use crate::layout::{Action, Template};
use crate::scalar::Scalar;

/// Holds a buffer of elements, or nothing. A scalar is a buffer of one element.
///
/// Several slots may hold one buffer, and it is written only while a single slot does. A buffer is copied between the
/// host and the accelerator when the other side first needs it. Element 0 of an empty buffer reads as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(pub u32);

/// A number that is not negative: a constant, or the `int` in a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Fixed(u64),
    Late(Slot),
}

/// Like a [`Size`], but of either sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    Fixed(i64),
    Late(Slot),
}

impl Figure {
    /// Its value, or `late` if that is not known before the run.
    pub fn or(self, late: i64) -> i64 {
        if let Figure::Fixed(value) = self { value } else { late }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Figure::Fixed(value) = self { value.fmt(f) } else { f.write_str("?") }
    }
}

/// A slot, with what it takes to make sense of its buffer.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub slot: Slot,
    pub element: Scalar,
    pub shape: Vec<Size>,
}

/// A place in the source, as an index into a list that the compiler keeps.
pub type Origin = u32;

#[derive(Clone, Debug)]
pub enum Step {
    /// Puts one of the plan's constants in a slot.
    Constant {
        to: Slot,
        constant: usize,
    },
    /// Puts one of the run's input leaves in a slot.
    Input {
        to: Slot,
        leaf: usize,
    },
    /// Gives a slot a new buffer, which holds anything. It takes memory on the side that first writes it.
    Allocate {
        tensor: Tensor,
        origin: Origin,
    },
    /// Makes each first slot hold what the second held before the step.
    Share(Vec<(Slot, Slot)>),
    /// Empties a slot, which may be empty already.
    Free(Slot),
    /// Makes the slot the only holder of its buffer, by a copy if there is another, and lengthens the buffer to the
    /// tensor's shape. Lengthening a buffer again and again takes linear time in all.
    Own {
        tensor: Tensor,
        origin: Origin,
    },
    Launch {
        kernel: usize,
        groups: Size,
        buffers: Vec<Slot>,
        scalars: Vec<Slot>,
    },
    /// A matrix product into a buffer just allocated, unless a size is 0. It runs on the accelerator if there is one.
    Multiply {
        product: Product<Figure>,
        left: Slot,
        right: Slot,
        out: Slot,
        origin: Origin,
    },
    /// Attention into a buffer just allocated, the last of its [arrays](crate::attention::Arrays). The figures are its
    /// [extents](crate::attention::Extents). It runs on the accelerator if there is one.
    Attend {
        attention: Attention,
        arrays: [Slot; 7],
        figures: Vec<Figure>,
        origin: Origin,
    },
    /// Writes to a buffer just allocated the `int` positions that sort each row of `keys`, along its last axis.
    /// The sort is stable, puts NaN last, takes -0 as 0, and orders text by code point. It runs on the accelerator if
    /// there is one, unless the keys are text or a row has 2³² of them.
    Sort {
        keys: Tensor,
        /// Whether it writes the keys in order instead. They are then not text, and the accelerator is CUDA.
        gives_keys: bool,
        out: Slot,
        origin: Origin,
    },
    /// Runs a routine in place on `data`, which its slot owns. It runs on the accelerator if there is one.
    Algebra {
        routine: Algebra,
        factors: Option<Tensor>,
        data: Tensor,
        origin: Origin,
    },
    If {
        condition: Slot,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },
    /// For each count from 0 up to `limit`: puts the count in `counter`, runs `head`, leaves unless `condition` holds,
    /// and runs `body`.
    Loop {
        counter: Slot,
        limit: Size,
        head: Vec<Step>,
        condition: Option<Slot>,
        body: Vec<Step>,
    },
    /// Runs one of the plan's functions on the arguments. The slots of its frame are as before when it returns,
    /// except for `results`.
    Call {
        function: usize,
        arguments: Vec<Slot>,
        results: Vec<Slot>,
        origin: Origin,
    },
    /// Carries out one of the plan's actions, if nothing has failed so far.
    Act {
        action: usize,
        leaves: Vec<Tensor>,
        origin: Origin,
    },
    /// Reads the file at the text in `path`, if nothing has failed so far. Unless `when` holds, nothing is read, and the
    /// results are zero or empty.
    Load {
        load: usize,
        when: Slot,
        path: Slot,
        sizes: Vec<Slot>,
        leaves: Vec<Slot>,
        origin: Origin,
    },
    /// Puts in a slot the text that one of the plan's templates gives.
    Format {
        to: Slot,
        template: usize,
        leaves: Vec<Tensor>,
        origin: Origin,
    },
}

/// A function that may call itself. It may read slots outside its frame, and writes none.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// All its own slots, which are empty on entry but for `params`.
    pub frame: std::ops::Range<u32>,
    pub params: Vec<Slot>,
    pub body: Vec<Step>,
    pub results: Vec<Slot>,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub slots: u32,
    pub steps: Vec<Step>,
    pub functions: Vec<Function>,
    pub constants: Vec<Arc<Bytes>>,
    /// The distinct texts that a run's table starts with. Unless there are none, the first is empty.
    pub texts: Vec<String>,
    pub actions: Vec<Action>,
    pub templates: Vec<Template>,
    /// The leaves of all outputs, once the steps are done.
    pub outputs: Vec<Tensor>,
}

impl Step {
    /// Calls `visit` on this step, and then on those within it.
    pub fn each<'a>(&'a self, visit: &mut impl FnMut(&'a Step)) {
        visit(self);
        if let Step::If { then: first, otherwise: second, .. } | Step::Loop { head: first, body: second, .. } = self {
            first.iter().chain(second).for_each(|step| step.each(visit));
        }
    }
}

impl Plan {
    /// Calls `visit` on every step, with those of loops, branches and functions.
    pub fn each_step<'a>(&'a self, visit: &mut impl FnMut(&'a Step)) {
        let in_functions = self.functions.iter().flat_map(|function| &function.body);
        self.steps.iter().chain(in_functions).for_each(|step| step.each(visit));
    }
}

/// What a `Launch` runs.
pub struct Routine {
    pub code: Code,
    /// For each buffer, whether the kernel writes it.
    pub writes: Vec<bool>,
    /// False for scalar code on the host with no loop, which is a step and does not count as a launch.
    pub is_kernel: bool,
    /// A rough count of the scalar operations in one launch.
    pub work: f64,
    pub origin: Origin,
}

impl Routine {
    /// Its source, if it runs on the accelerator.
    pub fn source(&self) -> Option<&KernelSource> {
        if let Code::Accelerator(source) = &self.code { Some(source) } else { None }
    }
}

pub enum Code {
    /// `parallel` says whether the work repays waking other cores.
    Host {
        program: cpu::Program,
        parallel: bool,
    },
    Accelerator(KernelSource),
}
