//! Between nested values and the flat, dotted names of NPZ and safetensors.

use rustc_hash::{FxHashMap, FxHashSet};

use super::DataError;
use super::error::excerpt;
use crate::value::Value;

/// Dots beyond so many are part of a name.
const DEEPEST: usize = 32;

/// Dotted names nest. Siblings numbered from 0 become an array, or a tuple if their types differ.
pub(super) fn nest(entries: Vec<(String, Value)>) -> Result<Value, DataError> {
    let (names, values): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    nest_level(names.iter().map(String::as_str).zip(values).collect(), 0)
}

fn nest_level(entries: Vec<(&str, Value)>, depth: usize) -> Result<Value, DataError> {
    enum Child<'a> {
        Leaf(Value),
        Branch(Vec<(&'a str, Value)>),
    }
    let names: FxHashSet<&str> = entries.iter().map(|(name, _)| *name).collect();
    let mut children = Vec::new();
    let mut branches = FxHashMap::default();
    for (name, value) in entries {
        // Beside `a`, `a.b` keeps its whole name.
        let nests = |&(head, rest): &(&str, &str)| !head.is_empty() && !rest.is_empty() && !names.contains(head);
        let Some((head, rest)) = name.split_once('.').filter(nests).filter(|_| depth < DEEPEST) else {
            children.push((name, Child::Leaf(value)));
            continue;
        };
        let position = *branches.entry(head).or_insert(children.len());
        match children.get_mut(position) {
            Some((_, Child::Branch(entries))) => entries.push((rest, value)),
            _ => children.push((head, Child::Branch(vec![(rest, value)]))),
        }
    }
    let fields = children.into_iter().map(|(name, child)| match child {
        Child::Leaf(value) => Ok((name, value)),
        Child::Branch(entries) => Ok((name, nest_level(entries, depth + 1)?)),
    });
    let fields = fields.collect::<Result<Vec<_>, DataError>>()?;
    Ok(match in_numbered_order(&fields) {
        Some(items) if items.iter().all(|item| item.same_type(&items[0])) => {
            drop(fields);
            Value::stack_alike(items)?
        }
        Some(items) => Value::tuple(items),
        None => Value::record(fields)?,
    })
}

/// With a gap in the numbers, a position in the array would not be the number in the name.
fn in_numbered_order(fields: &[(&str, Value)]) -> Option<Vec<Value>> {
    let mut items = vec![None; fields.len().max(1)];
    for (name, value) in fields {
        let number = name.parse::<usize>().ok().filter(|number| number.to_string() == *name)?;
        *items.get_mut(number)? = Some(value.clone());
    }
    items.into_iter().collect()
}

/// An array of numbers or texts, or the part of one at the row-major position `index` of its first `axes` axes.
pub(super) struct Entry<'a> {
    pub name: String,
    pub value: &'a Value,
    pub axes: usize,
    pub index: usize,
}

/// The arrays in a record or a tuple. An array of records gives one for each field; with `number_items`, one that is
/// itself a field gives numbered siblings instead.
pub(super) fn flatten(value: &Value, number_items: bool) -> Result<Vec<Entry<'_>>, DataError> {
    if matches!(value, Value::Array(_) | Value::Text(_)) {
        return Err(DataError::new(format!("this format holds named arrays, and this is {}", value.type_name()))
            .with_help("save a record such as `{x: x}`, or save it as `.npy`"));
    }
    let mut entries = Vec::new();
    let root = Entry { name: String::new(), value, axes: 0, index: 0 };
    collect(root, number_items && value.shape().is_empty(), &mut entries);
    let mut names = FxHashSet::default();
    match entries.iter().find(|entry| !names.insert(&entry.name)) {
        Some(entry) => Err(DataError::new(format!("two arrays would be named {}", excerpt(&entry.name)))),
        None => Ok(entries),
    }
}

fn collect<'a>(entry: Entry<'a>, number_items: bool, entries: &mut Vec<Entry<'a>>) {
    let Entry { value, axes, index, .. } = entry;
    let dot = if entry.name.is_empty() { "" } else { "." };
    let mut descend = |name: &dyn std::fmt::Display, value, axes, index| {
        collect(Entry { name: format!("{}{dot}{name}", entry.name), value, axes, index }, number_items, entries);
    };
    match (value, value.shape().get(axes)) {
        (Value::Array(_) | Value::Text(_), _) => entries.push(entry),
        (_, Some(&size)) if number_items && size > 0 => {
            (0..size).for_each(|k| descend(&k, value, axes + 1, index * size + k));
        }
        (Value::Record(record), _) => record.fields().for_each(|(name, field)| descend(&name, field, axes, index)),
        (Value::Tuple(tuple), _) => {
            tuple.items().iter().enumerate().for_each(|(k, item)| descend(&k, item, axes, index))
        }
    }
}
