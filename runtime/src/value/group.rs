//! Records and tuples, and arrays of them.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Value, ValueError, element_count};

/// Named fields, in order. An array of records is held field by field: each field's shape starts with the array's.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    shape: Arc<[usize]>,
    fields: Arc<[(String, Value)]>,
}

impl Record {
    /// The empty shape makes a single record.
    pub fn new<N: Into<String>>(
        shape: &[usize],
        fields: impl IntoIterator<Item = (N, Value)>,
    ) -> Result<Self, ValueError> {
        let fields: Arc<[(String, Value)]> = fields.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let mut names = FxHashSet::default();
        for (name, value) in fields.iter() {
            if !names.insert(name) {
                return Err(ValueError::RepeatedField(name.clone()));
            }
            check_leading(shape, name, value)?;
        }
        Ok(Record { shape: countable(shape)?, fields })
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn fields(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> + Clone {
        self.fields.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn field(&self, name: &str) -> Option<&Value> {
        self.fields().find_map(|(own, value)| (own == name).then_some(value))
    }
}

/// Items of any types. An array of tuples is held item by item: each item's shape starts with the array's.
#[derive(Clone, Debug, PartialEq)]
pub struct Tuple {
    shape: Arc<[usize]>,
    items: Arc<[Value]>,
}

impl Tuple {
    /// The empty shape makes a single tuple.
    pub fn new(shape: &[usize], items: impl IntoIterator<Item = Value>) -> Result<Self, ValueError> {
        let Tuple { items, .. } = Self::single(items);
        items.iter().enumerate().try_for_each(|(k, item)| check_leading(shape, k, item))?;
        Ok(Tuple { shape: countable(shape)?, items })
    }

    pub(super) fn single(items: impl IntoIterator<Item = Value>) -> Self {
        Tuple { shape: [].into(), items: items.into_iter().collect() }
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn items(&self) -> &[Value] {
        &self.items
    }
}

fn countable(shape: &[usize]) -> Result<Arc<[usize]>, ValueError> {
    element_count(shape).map(|_| shape.into()).ok_or_else(|| ValueError::Count { shape: shape.to_vec(), count: 0 })
}

fn check_leading(leading: &[usize], field: impl ToString, value: &Value) -> Result<(), ValueError> {
    if value.shape().starts_with(leading) {
        return Ok(());
    }
    Err(ValueError::FieldShape { field: field.to_string(), found: value.shape().to_vec(), leading: leading.to_vec() })
}
