//! A whole program: a graph, with what goes in and what comes out.

use shimmer_runtime::layout::Layout;
use shimmer_runtime::value::Value;

use super::{Graph, Id, Remarks, Scalar};
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Program {
    pub graph: Graph,
    pub inputs: Vec<Input>,
    /// The name that the program gives each `Op::Size`, if any.
    pub sizes: Vec<Option<String>>,
    pub loads: Vec<Load>,
    pub outputs: Vec<Output>,
    /// The last token.
    pub effects: Id,
    /// Whether a mark asks for the GPU.
    pub prefers_gpu: bool,
    pub remarks: Remarks,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    pub span: Span,
    pub source: InputSource,
    pub layout: Layout,
    pub leaves: Vec<InputLeaf>,
}

impl Input {
    pub fn is_optional(&self) -> bool {
        matches!(self.source, InputSource::Optional)
    }
}

#[derive(Clone, Debug)]
pub enum InputSource {
    Required,
    /// The program selects its default by `Op::Given` of this input's number. Its sizes are then 0.
    Optional,
    /// A data file that was read to find its type.
    Loaded(Value),
}

#[derive(Clone, Debug)]
pub struct InputLeaf {
    /// The number in its `Op::Input`.
    pub number: u32,
    pub element: Scalar,
    /// Whether a float of another precision is converted: true for `real` and `complex`, false for `f32` and its like.
    pub converts: bool,
    /// A complex leaf ends in an axis of 2.
    pub shape: Vec<Dim>,
}

/// One axis of an input. The caller's value is held to it before the program runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dim {
    Fixed(u64),
    /// The number of an `Op::Size`. All axes that name one must agree.
    Late(u32),
}

/// The type of a file that is read while the program runs. It numbers its own sizes and leaves, each from 0.
#[derive(Clone, Debug)]
pub struct Load {
    pub input: Input,
    pub sizes: Vec<Option<String>>,
    /// The name of the source file, in whose folder a relative path starts.
    pub from: String,
    pub text_columns: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    pub layout: Layout,
    pub leaves: Vec<Id>,
}

/// The run-time error of a `Check`. Its place is the node's span.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fault {
    pub message: Vec<FaultPiece>,
    pub help: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FaultPiece {
    Text(String),
    /// One of the check's reported scalars, of which there are at most three.
    Reported(usize),
}

impl Program {
    /// What must be computed: the effects, then the leaves of each output.
    pub fn roots(&self) -> Vec<Id> {
        std::iter::once(self.effects).chain(self.outputs.iter().flat_map(|output| output.leaves.clone())).collect()
    }

    /// Replaces the [`Program::roots`], in their order.
    pub fn set_roots(&mut self, roots: Vec<Id>) {
        let leaves = self.outputs.iter_mut().flat_map(|output| &mut output.leaves);
        std::iter::once(&mut self.effects).chain(leaves).zip(roots).for_each(|(old, new)| *old = new);
    }
}
