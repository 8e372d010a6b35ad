//! NumPy's array files.

mod dtype;
mod reorder;

use std::io::{Read, Write};

use dtype::Dtype;

use super::tree::Node;
use super::{DataError, Source, literal};
use crate::bytes::Bytes;
use crate::value::{Array, Element, TextArray, Value, element_count};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const LONGEST_HEADER: usize = 1 << 20;
/// NumPy's own limit.
const MOST_AXES: usize = 64;

pub(super) fn read(source: &Source) -> Result<Value, DataError> {
    let mut position = 0;
    read_with(source.len(), |len| {
        position += len;
        source.read(position - len, len)
    })
}

/// Reads a stream that says it holds `len` bytes.
pub(super) fn read_stream(stream: &mut impl Read, len: usize) -> Result<Value, DataError> {
    let value = read_with(len, |len| {
        let mut bytes = Bytes::zeroed(len)?;
        stream.read_exact(&mut bytes)?;
        Ok(bytes)
    })?;
    // An archive tests its checksum at the end of the stream.
    match stream.read(&mut [0])? {
        0 => Ok(value),
        _ => Err(DataError::new("there are more bytes than the archive says")),
    }
}

fn read_with(len: usize, mut next: impl FnMut(usize) -> Result<Bytes, DataError>) -> Result<Value, DataError> {
    if len < MAGIC.len() || *next(MAGIC.len())? != *MAGIC {
        return Err(DataError::new("this is not an NPY file").with_help("write it with `numpy.save`"));
    }
    let version = next(2)?;
    let (length_bytes, length) = match version[0] {
        1 => (2, usize::from(next(2)?.items::<u16>()[0])),
        2 | 3 => (4, next(4)?.items::<u32>()[0] as usize),
        major => return Err(DataError::new(format!("version {major} of NPY cannot be read"))),
    };
    if length > LONGEST_HEADER {
        return Err(malformed());
    }
    let header = next(length)?;
    let header = match version[0] {
        3 => String::from_utf8_lossy(&header),
        _ => encoding_rs::mem::decode_latin1(&header),
    };
    let header = literal::parse(&header).map_err(|_| malformed())?;
    let (Some(descr), Some(&Node::Bool(columns_first)), Some(shape)) =
        (header.field("descr"), header.field("fortran_order"), header.field("shape"))
    else {
        return Err(malformed());
    };
    let (dtype, shape) = (Dtype::parse(descr)?, parse_shape(shape)?);
    let needed = byte_count(&shape, dtype.size)?;
    check_length(needed, len.saturating_sub(MAGIC.len() + 2 + length_bytes + length))?;
    let mut bytes = next(needed)?;
    if columns_first && shape.len() > 1 && needed > 0 {
        bytes = reorder::to_row_major(&bytes, &shape, dtype.size)?;
    }
    dtype.decode(&shape, bytes)
}

fn malformed() -> DataError {
    DataError::new("the NPY header is malformed")
}

fn parse_shape(node: &Node) -> Result<Vec<usize>, DataError> {
    let Node::Tuple(sizes) = node else { return Err(malformed()) };
    let size = |node: &Node| if let Node::Int(size) = node { usize::try_from(*size).ok() } else { None };
    let shape = sizes.iter().map(size).collect::<Option<Vec<_>>>().ok_or_else(malformed)?;
    check_rank(&shape).map(|()| shape)
}

fn byte_count(shape: &[usize], size: usize) -> Result<usize, DataError> {
    let bytes = element_count(shape).and_then(|count| count.checked_mul(size));
    bytes.ok_or_else(|| DataError::new(format!("the header's shape {shape:?} is impossibly large")))
}

pub(super) fn check_rank(shape: &[usize]) -> Result<(), DataError> {
    if shape.len() <= MOST_AXES {
        return Ok(());
    }
    Err(DataError::new(format!("the array has {} axes, and {MOST_AXES} is the most", shape.len())))
}

pub(super) fn check_length(promised: usize, available: usize) -> Result<(), DataError> {
    if promised == available {
        return Ok(());
    }
    let help = if promised > available {
        "the file was cut short: copy or save it again"
    } else {
        "if several arrays were saved to one file, save them with `numpy.savez`"
    };
    let message = format!("the header promises {promised} bytes of elements, but there are {available}");
    Err(DataError::new(message).with_help(help))
}

/// An array of bytes from a file, where any byte but 0 is `true`.
pub(super) fn numbers(element: Element, shape: &[usize], mut bytes: Bytes) -> Result<Value, DataError> {
    if element == Element::Bool {
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    Ok(Array::from_bytes(element, shape, bytes)?.into())
}

/// NumPy has no `bf16`, so that is widened to `f32`, which is exact.
pub(super) fn write(out: &mut impl Write, value: &Value) -> Result<(), DataError> {
    match value {
        Value::Array(array) => {
            let array = if array.element() == Element::Bf16 { &array.convert(Element::F32)? } else { array };
            write_header(out, &dtype::descr(array.element()), array.shape())?;
            Ok(out.write_all(array.as_bytes())?)
        }
        Value::Text(text) => write_text(out, text),
        Value::Record(_) | Value::Tuple(_) => {
            Err(DataError::new(format!("an NPY file holds one array, and this is {}", value.type_name()))
                .with_help("save it as `.npz` or `.json`"))
        }
    }
}

fn write_text(out: &mut impl Write, text: &TextArray) -> Result<(), DataError> {
    if text.iter().any(|item| item.ends_with('\0')) {
        return Err(DataError::new("NPY cannot hold a text that ends in a zero byte").with_help("save it as `.json`"));
    }
    let width = text.iter().map(|item| item.chars().count()).max().unwrap_or(0).max(1);
    write_header(out, &format!("<U{width}"), text.shape())?;
    let mut letters = Vec::new();
    for item in text.iter() {
        letters.clear();
        letters.extend(item.chars().map(u32::from));
        letters.resize(width, 0);
        out.write_all(bytemuck::cast_slice(&letters))?;
    }
    Ok(())
}

fn write_header(out: &mut impl Write, descr: &str, shape: &[usize]) -> Result<(), DataError> {
    check_rank(shape)?;
    let sizes = shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
    let comma = if shape.len() == 1 { "," } else { "" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({sizes}{comma}), }}");
    // The elements start at a multiple of 64 bytes.
    let before = MAGIC.len() + 4;
    let length = (before + header.len() + 1).next_multiple_of(64) - before;
    out.write_all(&[MAGIC, &[1, 0], &(length as u16).to_le_bytes()].concat())?;
    Ok(writeln!(out, "{header:0$}", length - 1)?)
}
