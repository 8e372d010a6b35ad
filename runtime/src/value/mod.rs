//! Values on the host, as programs take and give them.

mod array;
mod digits;
mod element;
mod format;
mod group;
mod json;
#[cfg(feature = "ndarray")]
mod ndarray;
mod show;
mod text;

pub use array::Array;
pub(crate) use digits::write_in_full;
pub use element::{Element, Item};
pub use format::{FormatCode, FormatError, FormatKind};
pub use group::{Record, Tuple};
pub use half::{bf16, f16};
pub use num_complex::Complex;
pub(crate) use text::Interner;
pub use text::TextArray;

use crate::bytes::OutOfMemory;

/// Anything that a program takes or gives. Every kind has a shape, which is empty for a single number, text, record
/// or tuple. Cloning shares the elements.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A number or a `bool`, or an array of them.
    Array(Array),
    /// A text, or an array of texts.
    Text(TextArray),
    /// A record, or an array of records.
    Record(Record),
    /// A tuple, or an array of tuples.
    Tuple(Tuple),
}

/// Why a value could not be built or converted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ValueError {
    #[error("{count} elements do not make an array of shape {shape:?}")]
    Count { shape: Vec<usize>, count: usize },
    #[error("field `{field}` has shape {found:?}, which does not start with {leading:?}")]
    FieldShape { field: String, found: Vec<usize>, leading: Vec<usize> },
    #[error("two fields are named `{0}`")]
    RepeatedField(String),
    #[error("{value} is not a value of type {element}")]
    DoesNotFit { value: String, element: Element },
    #[error("item {index} has type {found}, but the first has type {first}")]
    Mixed { index: usize, found: String, first: String },
    #[error("there is no room for {bytes} bytes")]
    OutOfMemory { bytes: usize },
}

impl From<OutOfMemory> for ValueError {
    fn from(OutOfMemory { bytes }: OutOfMemory) -> Self {
        ValueError::OutOfMemory { bytes }
    }
}

/// The number of elements in an array of this shape, unless it or a stride overflows.
pub(crate) fn element_count(shape: &[usize]) -> Option<usize> {
    let nonzero = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size.max(1)))?;
    isize::try_from(nonzero).ok()?;
    Some(if shape.contains(&0) { 0 } else { nonzero })
}

fn check_count(shape: &[usize], count: usize) -> Result<(), ValueError> {
    if element_count(shape) == Some(count) { Ok(()) } else { Err(ValueError::Count { shape: shape.to_vec(), count }) }
}

/// Whether a field's name can be written without quotes.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '′' | '\''))
}

impl Value {
    /// A single record.
    pub fn record<N: Into<String>>(fields: impl IntoIterator<Item = (N, Value)>) -> Result<Self, ValueError> {
        Record::new(&[], fields).map(Value::Record)
    }

    /// A single tuple.
    pub fn tuple(items: impl IntoIterator<Item = Value>) -> Self {
        Value::Tuple(Tuple::single(items))
    }

    /// The array of these items, which must have one type and shape. No items give `real[0]`.
    pub fn stack(items: &[Value]) -> Result<Self, ValueError> {
        let Some(first) = items.first() else { return Ok(Vec::<f64>::new().into()) };
        if let Some(index) = items.iter().position(|item| !item.same_type(first)) {
            return Err(ValueError::Mixed { index, found: items[index].type_name(), first: first.type_name() });
        }
        Self::stack_alike(items.to_vec())
    }

    /// Each array is let go as soon as it is copied, so a model's weights are never all held twice.
    pub(crate) fn stack_alike(items: Vec<Value>) -> Result<Self, ValueError> {
        let shape = [&[items.len()], items[0].shape()].concat();
        let parts =
            |part: &dyn Fn(&Value) -> Option<&Value>| items.iter().filter_map(part).cloned().collect::<Vec<_>>();
        Ok(match &items[0] {
            Value::Array(first) => {
                Array::join(first.element(), &shape, items.iter().filter_map(|item| item.as_array()))?.into()
            }
            Value::Text(_) => {
                TextArray::new(&shape, items.iter().filter_map(|item| item.as_text()).flat_map(TextArray::iter))?.into()
            }
            Value::Record(first) => {
                let fields: Vec<_> =
                    first.fields().map(|(name, _)| (name.to_owned(), parts(&|item| item.field(name)))).collect();
                drop(items);
                let fields = fields.into_iter().map(|(name, parts)| Ok((name, Self::stack_alike(parts)?)));
                Record::new(&shape, fields.collect::<Result<Vec<_>, ValueError>>()?)?.into()
            }
            Value::Tuple(first) => {
                let parts: Vec<_> =
                    (0..first.items().len()).map(|k| parts(&|item| item.as_tuple()?.items().get(k))).collect();
                drop(items);
                Tuple::new(&shape, parts.into_iter().map(Self::stack_alike).collect::<Result<Vec<_>, _>>()?)?.into()
            }
        })
    }

    /// Whether both have one type and one shape throughout. The order of a record's fields does not count.
    pub fn same_type(&self, other: &Value) -> bool {
        self.shape() == other.shape()
            && match (self, other) {
                (Value::Array(a), Value::Array(b)) => a.element() == b.element(),
                (Value::Text(_), Value::Text(_)) => true,
                (Value::Record(a), Value::Record(b)) => {
                    a.fields().len() == b.fields().len()
                        && a.fields().all(|(name, field)| b.field(name).is_some_and(|twin| twin.same_type(field)))
                }
                (Value::Tuple(a), Value::Tuple(b)) => {
                    a.items().len() == b.items().len() && a.items().iter().zip(b.items()).all(|(x, y)| x.same_type(y))
                }
                _ => false,
            }
    }

    /// For an array of records or tuples, this is the shape that every field starts with.
    pub fn shape(&self) -> &[usize] {
        match self {
            Value::Array(array) => array.shape(),
            Value::Text(text) => text.shape(),
            Value::Record(record) => record.shape(),
            Value::Tuple(tuple) => tuple.shape(),
        }
    }

    /// A field of a record. For an array of records, the array of that field.
    pub fn field(&self, name: &str) -> Option<&Value> {
        self.as_record()?.field(name)
    }

    pub fn as_array(&self) -> Option<&Array> {
        if let Value::Array(array) = self { Some(array) } else { None }
    }

    pub fn as_text(&self) -> Option<&TextArray> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_record(&self) -> Option<&Record> {
        if let Value::Record(record) = self { Some(record) } else { None }
    }

    pub fn as_tuple(&self) -> Option<&Tuple> {
        if let Value::Tuple(tuple) = self { Some(tuple) } else { None }
    }

    /// The elements in row-major order, if they are of type `T`.
    pub fn as_slice<T: Item>(&self) -> Option<&[T]> {
        self.as_array()?.as_slice()
    }

    /// The value of a scalar of type `T`.
    pub fn as_scalar<T: Item>(&self) -> Option<T> {
        self.as_array()?.as_scalar()
    }

    /// The value of a single text.
    pub fn as_str(&self) -> Option<&str> {
        self.as_text().filter(|text| text.shape().is_empty())?.get(0)
    }

    /// The type as the language writes it, such as `f32[2, 3]` or `{a: real}`. `f64` is `real`, and `c128` `complex`.
    pub fn type_name(&self) -> String {
        self.type_name_below(0)
    }

    fn type_name_below(&self, axes: usize) -> String {
        let rank = self.shape().len();
        let item = match self {
            Value::Array(array) if array.element() == Element::F64 => "real".to_owned(),
            Value::Array(array) if array.element() == Element::C128 => "complex".to_owned(),
            Value::Array(array) => array.element().to_string(),
            Value::Text(_) => "text".to_owned(),
            Value::Record(record) => {
                let fields = record.fields().map(|(name, field)| match field.type_name_below(rank) {
                    ty if is_plain_name(name) => format!("{name}: {ty}"),
                    ty => format!("{name:?}: {ty}"),
                });
                format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
            }
            Value::Tuple(tuple) => {
                let items = tuple.items().iter().map(|item| item.type_name_below(rank));
                format!("({})", items.collect::<Vec<_>>().join(", "))
            }
        };
        if rank == axes { item } else { format!("{item}{:?}", &self.shape()[axes..]) }
    }
}

macro_rules! value_from {
    ($($ty:ty => $variant:ident),*) => {$(
        impl From<$ty> for Value {
            fn from(value: $ty) -> Self {
                Value::$variant(value.into())
            }
        }
    )*};
}

value_from!(Array => Array, TextArray => Text, Record => Record, Tuple => Tuple);
value_from!(&str => Text, String => Text, Vec<&str> => Text, Vec<String> => Text);

impl<T: Item> From<T> for Value {
    fn from(item: T) -> Self {
        Value::Array(item.into())
    }
}

impl<T: Item> From<&[T]> for Value {
    fn from(items: &[T]) -> Self {
        Value::Array(items.into())
    }
}

impl<T: Item, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        items[..].into()
    }
}

impl<T: Item, const N: usize> From<&[T; N]> for Value {
    fn from(items: &[T; N]) -> Self {
        items[..].into()
    }
}

impl<T: Item> From<&Vec<T>> for Value {
    fn from(items: &Vec<T>) -> Self {
        items[..].into()
    }
}

impl From<&Value> for Value {
    fn from(value: &Value) -> Self {
        value.clone()
    }
}

impl<T: Item> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Value::Array(items.into())
    }
}
