//! Why a run stops early.

use crate::bytes::OutOfMemory;
use crate::data::DataError;
use crate::device::{DeviceError, Failure};
use crate::plan::Origin;
use crate::value::ValueError;

/// Boxed, so that the steps that succeed pass little around.
#[derive(Clone, Debug)]
pub struct RunError {
    pub cause: Box<Cause>,
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug)]
pub enum Cause {
    /// A kernel's `Fail` statement.
    Failed(Failure),
    /// An array whose bytes cannot be counted in a machine word.
    TooLarge {
        shape: Vec<u64>,
        element_bytes: usize,
    },
    /// The host has no room.
    OutOfMemory {
        bytes: usize,
    },
    /// `bytes` more, beside those `held`, would pass the caller's limit.
    OverLimit {
        bytes: usize,
        held: usize,
        limit: usize,
    },
    /// Calls nest deeper than [`MAX_CALL_DEPTH`](super::MAX_CALL_DEPTH).
    TooDeep,
    /// A text would be longer than [`MAX_TEXT_BYTES`](super::MAX_TEXT_BYTES).
    TextTooLong,
    /// The run's [`Monitor`](crate::monitor::Monitor) stopped it.
    Stopped,
    Device(DeviceError),
    Sink(SinkError),
    Value(ValueError),
}

#[derive(Clone, Debug)]
pub enum SinkError {
    /// Nobody reads what is printed any more.
    Closed,
    /// A line could not be written.
    Print(String),
    Save(DataError),
    /// A file cannot be read, or is not of the declared type.
    Load {
        message: String,
        help: Option<String>,
    },
}

impl RunError {
    /// Gives the error a place, unless it has one.
    pub(super) fn at(self, origin: Origin) -> Self {
        RunError { origin: self.origin.or(Some(origin)), ..self }
    }
}

impl From<Cause> for RunError {
    #[cold]
    fn from(cause: Cause) -> Self {
        RunError { cause: Box::new(cause), origin: None }
    }
}

impl From<OutOfMemory> for RunError {
    fn from(OutOfMemory { bytes }: OutOfMemory) -> Self {
        Cause::OutOfMemory { bytes }.into()
    }
}

impl From<DeviceError> for RunError {
    fn from(error: DeviceError) -> Self {
        Cause::Device(error).into()
    }
}

impl From<SinkError> for RunError {
    fn from(error: SinkError) -> Self {
        Cause::Sink(error).into()
    }
}

impl From<ValueError> for RunError {
    fn from(error: ValueError) -> Self {
        match error {
            ValueError::OutOfMemory { bytes } => Cause::OutOfMemory { bytes }.into(),
            _ => Cause::Value(error).into(),
        }
    }
}
