//! Safetensors: the length of a JSON header, the header, then the elements of each tensor.

use std::cmp::Reverse;
use std::io::Write;
use std::ops::Range;

use serde_json::{Map, Value as Json, json};

use super::error::excerpt;
use super::{DataError, Source, names, npy};
use crate::value::{Element, Value, element_count};

/// The format's own limit.
const LONGEST_HEADER: usize = 100_000_000;
const METADATA: &str = "__metadata__";
const TYPES: [(&str, Element); 14] = {
    use Element::*;
    [
        ("BOOL", Bool),
        ("I8", I8),
        ("I16", I16),
        ("I32", I32),
        ("I64", I64),
        ("U8", U8),
        ("U16", U16),
        ("U32", U32),
        ("U64", U64),
        ("F16", F16),
        ("BF16", Bf16),
        ("F32", F32),
        ("F64", F64),
        ("C64", C64),
    ]
};

struct Tensor<'a> {
    name: &'a str,
    element: Element,
    shape: Vec<usize>,
    span: Range<usize>,
}

pub(super) fn read(source: &Source) -> Result<Value, DataError> {
    let foreign = || DataError::new("this is not a safetensors file, or it was cut short");
    let length = source.read(0, 8).map_err(|_| foreign())?.items::<u64>()[0];
    let length = usize::try_from(length).ok().filter(|&length| length <= LONGEST_HEADER.min(source.len() - 8));
    let header = source.read(8, length.ok_or_else(foreign)?)?;
    let start = 8 + header.len();
    let header: Map<String, Json> = serde_json::from_slice(&header).map_err(|_| foreign())?;
    let tensors = header.iter().filter(|(name, _)| *name != METADATA);
    let tensors = tensors.map(|(name, entry)| describe(name, entry).map_err(|error| error.in_part(name)));
    let tensors = tensors.collect::<Result<Vec<_>, _>>()?;
    check_spans(&tensors, source.len() - start)?;
    let entries = tensors.iter().map(|tensor| {
        let bytes = source.read(start + tensor.span.start, tensor.span.len())?;
        Ok((tensor.name.to_owned(), npy::numbers(tensor.element, &tensor.shape, bytes)?))
    });
    names::nest(entries.collect::<Result<_, DataError>>()?)
}

fn describe<'a>(name: &'a str, entry: &Json) -> Result<Tensor<'a>, DataError> {
    let sizes = |key| -> Option<Vec<usize>> {
        entry.get(key)?.as_array()?.iter().map(|size| usize::try_from(size.as_u64()?).ok()).collect()
    };
    let (Some(dtype), Some(shape), Some(&[start, end])) =
        (entry.get("dtype").and_then(Json::as_str), sizes("shape"), sizes("data_offsets").as_deref())
    else {
        return Err(DataError::new("the header is malformed"));
    };
    let Some(&(_, element)) = TYPES.iter().find(|(known, _)| *known == dtype) else {
        return Err(DataError::new(format!("the elements are {}, which cannot be read", excerpt(dtype)))
            .with_help("save them as `BF16`, `F16` or `F32`"));
    };
    npy::check_rank(&shape)?;
    let needed = element_count(&shape).and_then(|count| count.checked_mul(element.bytes()));
    if needed.is_none() || needed != end.checked_sub(start) {
        return Err(DataError::new(format!("bytes {start} to {end} cannot hold {element}{shape:?}")));
    }
    Ok(Tensor { name, element, shape, span: start..end })
}

/// The tensors must fill the rest of the file, with no gap or overlap.
fn check_spans(tensors: &[Tensor<'_>], available: usize) -> Result<(), DataError> {
    let mut in_order: Vec<_> = tensors.iter().collect();
    in_order.sort_by_key(|tensor| (tensor.span.start, tensor.span.end));
    let mut end = 0;
    for tensor in in_order {
        if tensor.span.start != end {
            return Err(DataError::new("the elements do not start where those before them end").in_part(tensor.name));
        }
        end = tensor.span.end;
    }
    npy::check_length(end, available)
}

pub(super) fn write(out: &mut impl Write, value: &Value) -> Result<(), DataError> {
    let entries = names::flatten(value, true)?;
    let mut header = Map::new();
    let mut parts = Vec::new();
    for entry in &entries {
        let dtype = |element| TYPES.iter().find(|(_, known)| *known == element);
        let known = entry.value.as_array().and_then(|array| Some((array, dtype(array.element())?.0)));
        let Some((array, dtype)) = known.filter(|_| entry.name != METADATA) else {
            let message = format!("safetensors cannot hold {}: {}", excerpt(&entry.name), entry.value.type_name());
            return Err(DataError::new(message).with_help("save it as `.npz` or `.json`"));
        };
        let shape = &array.shape()[entry.axes..];
        let len = shape.iter().product::<usize>() * array.element().bytes();
        header.insert(entry.name.clone(), json!({"dtype": dtype, "shape": shape}));
        parts.push((array.element().bytes(), &entry.name, &array.as_bytes()[entry.index * len..][..len]));
    }
    // With the widest elements first, every tensor is aligned for readers that map the file.
    parts.sort_by_key(|&(size, ..)| Reverse(size));
    let mut start = 0;
    for (_, name, bytes) in &parts {
        header[*name]["data_offsets"] = json!([start, start + bytes.len()]);
        start += bytes.len();
    }
    let mut header = Json::Object(header).to_string().into_bytes();
    header.resize(header.len().next_multiple_of(8), b' ');
    if header.len() > LONGEST_HEADER {
        let message = format!("safetensors cannot hold {} arrays", parts.len());
        return Err(DataError::new(message).with_help("save it as `.npz`"));
    }
    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)?;
    Ok(parts.iter().try_for_each(|(.., bytes)| out.write_all(bytes))?)
}
