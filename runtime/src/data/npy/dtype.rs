//! NumPy's element types.

use super::{byte_count, check_rank, malformed, numbers, parse_shape};
use crate::bytes::Bytes;
use crate::data::DataError;
use crate::data::error::excerpt;
use crate::data::tree::Node;
use crate::value::{Element, Record, TextArray, Value};

pub(super) struct Dtype {
    /// The bytes of one element.
    pub size: usize,
    kind: Kind,
}

enum Kind {
    Number { element: Element, big_endian: bool },
    Unicode { big_endian: bool },
    ByteText,
    Fields(Vec<Field>),
}

struct Field {
    name: String,
    offset: usize,
    shape: Vec<usize>,
    dtype: Dtype,
}

/// How NumPy names a type, which may not be `bf16`.
pub(super) fn descr(element: Element) -> String {
    let letter = match element.scalar() {
        _ if element == Element::Bool => 'b',
        _ if element.is_complex() => 'c',
        scalar if scalar.is_float() => 'f',
        scalar if scalar.is_signed() => 'i',
        _ => 'u',
    };
    format!("{}{letter}{}", if element.bytes() == 1 { '|' } else { '<' }, element.bytes())
}

impl Dtype {
    pub fn parse(descr: &Node) -> Result<Self, DataError> {
        match descr {
            Node::Text(name) => Self::named(name),
            Node::List(fields) => Self::structured(fields),
            _ => Err(malformed()),
        }
    }

    fn named(name: &str) -> Result<Self, DataError> {
        let big_endian = name.starts_with('>');
        let code = name.trim_start_matches(['<', '>', '|', '=']);
        let mut known = Element::ALL.into_iter().filter(|&element| element != Element::Bf16);
        if let Some(element) = known.find(|&element| descr(element)[1..] == *code) {
            return Ok(Dtype { size: element.bytes(), kind: Kind::Number { element, big_endian } });
        }
        let count = code.get(1..).and_then(|count| count.parse::<usize>().ok()).filter(|&count| count > 0);
        let (what, help) = match (code.chars().next(), count) {
            (Some('U'), Some(count)) => {
                return Ok(Dtype { size: byte_count(&[count], 4)?, kind: Kind::Unicode { big_endian } });
            }
            (Some('S'), Some(size)) => return Ok(Dtype { size, kind: Kind::ByteText }),
            (Some('O'), _) => ("pickled Python objects", "save the array after `.astype(float)` or `.astype(str)`"),
            (Some('M' | 'm'), _) => ("dates or durations", "save the array after `.astype(\"int64\")`"),
            _ => ("of an unknown type", "save the array after `.astype(float)`"),
        };
        Err(DataError::new(format!("the elements are {what} ({}), which cannot be read", excerpt(name)))
            .with_help(help))
    }

    fn structured(entries: &[Node]) -> Result<Self, DataError> {
        let (mut fields, mut offset) = (Vec::new(), 0usize);
        for entry in entries {
            let Node::Tuple(entry) = entry else { return Err(malformed()) };
            let size = match &entry[..] {
                [Node::Text(name), Node::Text(padding)] if name.is_empty() && padding.starts_with("|V") => {
                    padding[2..].parse().map_err(|_| malformed())?
                }
                [Node::Text(name), descr, shape @ ..] => {
                    let dtype = Self::parse(descr).map_err(|error| error.in_part(name))?;
                    let shape = shape.first().map_or(Ok(Vec::new()), parse_shape)?;
                    let size = byte_count(&shape, dtype.size)?;
                    fields.push(Field { name: name.clone(), offset, shape, dtype });
                    size
                }
                _ => return Err(malformed()),
            };
            offset = offset.checked_add(size).ok_or_else(malformed)?;
        }
        Ok(Dtype { size: offset, kind: Kind::Fields(fields) })
    }

    /// `bytes` are the elements in row-major order.
    pub fn decode(&self, shape: &[usize], mut bytes: Bytes) -> Result<Value, DataError> {
        match self.kind {
            Kind::Number { element, big_endian } => {
                if big_endian {
                    swap_bytes(&mut bytes, element.scalar().bytes());
                }
                numbers(element, shape, bytes)
            }
            Kind::Unicode { big_endian } => {
                if big_endian {
                    swap_bytes(&mut bytes, 4);
                }
                let items = bytes.items::<u32>().chunks_exact(self.size / 4);
                texts(shape, items.map(|item| item.iter().map(|&code| char::from_u32(code)).collect()))
            }
            Kind::ByteText => {
                texts(shape, bytes.chunks_exact(self.size).map(|item| String::from_utf8(item.into()).ok()))
            }
            Kind::Fields(ref fields) => {
                let fields = fields.iter().map(|field| Ok((&field.name, field.decode(shape, &bytes, self.size)?)));
                Ok(Record::new(shape, fields.collect::<Result<Vec<_>, DataError>>()?)?.into())
            }
        }
    }
}

impl Field {
    fn decode(&self, leading: &[usize], records: &[u8], stride: usize) -> Result<Value, DataError> {
        let shape = [leading, &self.shape].concat();
        check_rank(&shape)?;
        let size = byte_count(&self.shape, self.dtype.size)?;
        let mut bytes = Bytes::zeroed(byte_count(&shape, self.dtype.size)?)?;
        if size > 0 {
            for (part, record) in bytes.chunks_exact_mut(size).zip(records.chunks_exact(stride)) {
                part.copy_from_slice(&record[self.offset..][..size]);
            }
        }
        self.dtype.decode(&shape, bytes).map_err(|error| error.in_part(&self.name))
    }
}

fn swap_bytes(bytes: &mut Bytes, size: usize) {
    match size {
        2 => bytes.items_mut::<u16>().iter_mut().for_each(|item| *item = item.swap_bytes()),
        4 => bytes.items_mut::<u32>().iter_mut().for_each(|item| *item = item.swap_bytes()),
        8 => bytes.items_mut::<u64>().iter_mut().for_each(|item| *item = item.swap_bytes()),
        _ => {}
    }
}

/// Each item is padded with zeros, or is `None` where it is not text.
fn texts(shape: &[usize], items: impl Iterator<Item = Option<String>>) -> Result<Value, DataError> {
    let items = items.enumerate().map(|(k, item)| item.ok_or(k)).collect::<Result<Vec<_>, _>>();
    let items = items.map_err(|k| DataError::new(format!("element {k} is not valid Unicode text")))?;
    Ok(TextArray::new(shape, items.iter().map(|item| item.trim_end_matches('\0')))?.into())
}
