//! What stopped a run, in the program's own terms.

use shimmer_runtime::device::{DeviceError, Failure};
use shimmer_runtime::execute::{Cause, MAX_CALL_DEPTH, MAX_TEXT_BYTES, Run, RunError, SinkError};
use shimmer_runtime::value::{Array, Value};
use shimmer_runtime::wgsl::CUT_SHORT;

use super::error::{Error, Kind};
use super::program::Program;
use crate::ir::{Constant, FaultPiece};
use crate::schedule::{FailureSite, Schedule};

/// A longer expression is cut short where it stands for an array that has no name.
const LONGEST_QUOTE: usize = 40;

/// There is no `run` if the error came in preparing it.
pub fn explain(
    RunError { cause, origin }: RunError,
    run: Option<&Run>,
    schedule: &Schedule,
    program: &Program,
) -> Error {
    let (sources, span) = (&program.sources, origin.and_then(|origin| schedule.origins.get(origin as usize)).copied());
    let array = span.map_or("an array".to_owned(), |span| {
        let name = program.ir.remarks.array_names.get(&span).cloned();
        format!("`{}`", name.unwrap_or_else(|| sources.quote(span, LONGEST_QUOTE)))
    });
    let fault = |message: String| Error::new(Kind::Fault, message);
    let error = match *cause {
        Cause::Failed(Failure { fault: CUT_SHORT, values: [kernel, ..] }) => {
            let error = fault("the GPU's driver ended a loop early, so the result would be wrong".to_owned())
                .advise("lavapipe lets a kernel take 65,535 turns in all; use `--device cpu`, or a real GPU");
            return match schedule.kernels.get(kernel as usize) {
                Some(kernel) => error.at(schedule.origins[kernel.origin as usize], sources),
                None => error,
            };
        }
        Cause::Failed(failure) => {
            let site = &schedule.failures[failure.fault as usize];
            let message = message(site, &failure, run);
            return fault(message).with_help(site.fault.help.clone()).at(site.span, sources);
        }
        Cause::TooLarge { shape, element_bytes } => {
            let bytes: f64 = shape.iter().map(|&size| size as f64).product::<f64>() * element_bytes as f64;
            fault(format!("{array}, of shape {shape:?}, would take {bytes:.1e} bytes, which no memory holds"))
        }
        Cause::OutOfMemory { bytes } => {
            fault(format!("there is no room in memory for {array}, which needs {}", amount(bytes)))
                .advise("use smaller arrays, or sum over an array in the same line that builds it")
        }
        Cause::OverLimit { bytes, held, limit } => {
            let [bytes, held, limit] = [bytes, held, limit].map(amount);
            fault(format!("{array} needs {bytes}, which beside {held} in use would pass the memory limit of {limit}"))
                .advise("raise `--memory-limit`, or use smaller arrays")
        }
        Cause::TooDeep => fault(format!("calls nest more than {MAX_CALL_DEPTH} deep"))
            .advise("check that the recursion ends, or write it as a loop"),
        Cause::Stopped => return Error::new(Kind::Stopped, "interrupted"),
        Cause::TextTooLong => fault(format!("this text is longer than {} MiB", MAX_TEXT_BYTES >> 20)),
        Cause::Device(DeviceError::OutOfMemory { bytes }) => {
            fault(format!("there is no room on the GPU for {array}, which needs {}", amount(bytes)))
                .advise("use smaller arrays, or the CPU")
        }
        Cause::Device(error) => Error::from_device(error),
        Cause::Sink(SinkError::Closed) => Error::new(Kind::Closed, "the output was closed"),
        Cause::Sink(SinkError::Print(why)) => fault(format!("the line cannot be printed: {why}")),
        Cause::Sink(SinkError::Save(error)) => Error::from_data(error),
        Cause::Sink(SinkError::Load { message, help }) => fault(message).with_help(help),
        Cause::Value(error) => fault(error.to_string()),
    };
    match span {
        Some(span) => error.at(span, sources),
        None => error,
    }
}

fn amount(bytes: usize) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB")];
    let large = units.into_iter().find(|&(unit, _)| bytes as f64 >= unit);
    large.map_or(format!("{bytes} bytes"), |(unit, name)| format!("{:.1} {name}", bytes as f64 / unit))
}

fn message(site: &FailureSite, failure: &Failure, run: Option<&Run>) -> String {
    let pieces = site.fault.message.iter().map(|piece| match *piece {
        FaultPiece::Text(ref text) => text.clone(),
        FaultPiece::Reported(position) => {
            let constant = Constant { ty: site.reported[position], bits: failure.values[position] };
            match Array::from_constant(constant) {
                Some(number) => Value::from(number).to_string(),
                None => run.map_or("", |run| run.text(constant.bits as u32)).to_owned(),
            }
        }
    });
    pieces.collect()
}
