//! Nested lists and objects, as JSON and literals write them, and how they become rectangular values.

use rustc_hash::FxHashMap;

use super::DataError;
use super::error::excerpt;
use crate::value::{Array, Complex, Item, Record, TextArray, Tuple, Value};

/// A longer list whose items differ is taken for a mistake, and not for a tuple.
const LONGEST_TUPLE: usize = 8;

pub(super) enum Node {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Complex(f64, f64),
    Text(String),
    /// JSON's `"nan"`, `"inf"` or `"-inf"`: a float, unless it stands among other texts.
    NonFinite(&'static str, f64),
    List(Vec<Node>),
    Tuple(Vec<Node>),
    /// No two names are the same.
    Object(Vec<(String, Node)>),
}

impl Node {
    pub fn field(&self, name: &str) -> Option<&Node> {
        let Node::Object(fields) = self else { return None };
        fields.iter().find_map(|(own, node)| (own == name).then_some(node))
    }

    /// An object, unless a name repeats.
    pub fn object(fields: Vec<(String, Node)>) -> Result<Self, String> {
        let mut names: Vec<&str> = fields.iter().map(|(name, _)| name.as_str()).collect();
        names.sort_unstable();
        match names.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(format!("two fields are named {}", excerpt(pair[0]))),
            None => Ok(Node::Object(fields)),
        }
    }

    pub fn real(&self) -> Option<f64> {
        match *self {
            Node::Null => Some(f64::NAN),
            Node::Int(value) => Some(value as f64),
            Node::Float(value) | Node::NonFinite(_, value) => Some(value),
            _ => None,
        }
    }

    fn describe(&self) -> String {
        match self {
            Node::Null => "missing".to_owned(),
            Node::Bool(value) => format!("`{value}`"),
            Node::Int(_) | Node::Float(_) | Node::Complex(..) | Node::NonFinite(..) => "a number".to_owned(),
            Node::Text(text) => format!("the text {}", excerpt(text)),
            Node::List(items) => format!("a list of {}", items.len()),
            Node::Tuple(items) => format!("a tuple of {}", items.len()),
            Node::Object(_) => "a record".to_owned(),
        }
    }

    /// With `lists_as_tuples`, a short list whose items differ is a tuple.
    pub fn to_value(&self, lists_as_tuples: bool) -> Result<Value, DataError> {
        Place { shape: Vec::new(), path: Vec::new(), lists_as_tuples }.gather(&[self])
    }
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Axis(usize),
    Item(usize),
    Field(&'a str),
}

/// Where a set of nodes lies. It has one node for each element of `shape`, and they become one value.
#[derive(Clone)]
struct Place<'a> {
    shape: Vec<usize>,
    path: Vec<Step<'a>>,
    lists_as_tuples: bool,
}

impl<'a> Place<'a> {
    fn step(&self, step: Step<'a>) -> Self {
        let mut place = self.clone();
        place.path.push(step);
        if let Step::Axis(size) = step {
            place.shape.push(size);
        }
        place
    }

    /// The way to one of the nodes, such as `rows[3].mass`.
    fn name(&self, mut index: usize) -> String {
        let mut name = String::new();
        for step in self.path.iter().rev() {
            let written = match *step {
                Step::Axis(size) => {
                    let position = index % size;
                    index /= size;
                    format!("[{position}]")
                }
                Step::Item(position) => format!("[{position}]"),
                Step::Field(field) => format!(".{field}"),
            };
            name.insert_str(0, &written);
        }
        excerpt(name.trim_start_matches('.'))
    }

    fn gather(&self, nodes: &[&'a Node]) -> Result<Value, DataError> {
        let model = nodes.iter().position(|node| !matches!(node, Node::Null | Node::NonFinite(..))).unwrap_or(0);
        let alike = Alike { place: self, nodes, model };
        match nodes.get(model) {
            Some(Node::Bool(_)) => {
                self.array(alike.each(|node| if let Node::Bool(b) = node { Some(*b) } else { None })?)
            }
            Some(Node::Text(_)) => {
                let texts = alike.each(|node| match node {
                    Node::Text(text) => Some(text.as_str()),
                    Node::NonFinite(word, _) => Some(word),
                    Node::Null => Some(""),
                    _ => None,
                })?;
                Ok(TextArray::new(&self.shape, texts)?.into())
            }
            Some(Node::List(first)) => self.lists(&alike.each(|node| match node {
                Node::List(items) if items.len() == first.len() => Some(items.as_slice()),
                _ => None,
            })?),
            Some(Node::Tuple(first)) => self.tuples(&alike.each(|node| match node {
                Node::Tuple(items) if items.len() == first.len() => Some(items.as_slice()),
                _ => None,
            })?),
            Some(Node::Object(_)) => self.records(&alike.each(|node| match node {
                Node::Object(fields) => Some(fields.as_slice()),
                Node::Null => Some(&[]),
                _ => None,
            })?),
            _ => self.numbers(&alike),
        }
    }

    fn array<T: Item>(&self, items: Vec<T>) -> Result<Value, DataError> {
        Ok(Array::new(&self.shape, &items)?.into())
    }

    fn numbers(&self, alike: &Alike<'_, 'a>) -> Result<Value, DataError> {
        fn integers<T: TryFrom<i128>>(nodes: &[&Node]) -> Option<Vec<T>> {
            let integer = |node: &&Node| if let Node::Int(value) = node { T::try_from(*value).ok() } else { None };
            nodes.iter().map(integer).collect::<Option<Vec<T>>>().filter(|items| !items.is_empty())
        }
        if let Some(items) = integers::<i64>(alike.nodes) {
            self.array(items)
        } else if let Some(items) = integers::<u64>(alike.nodes) {
            self.array(items)
        } else if alike.nodes.iter().any(|node| matches!(node, Node::Complex(..))) {
            self.array(alike.each(|node| match *node {
                Node::Complex(re, im) => Some(Complex::new(re, im)),
                _ => Some(Complex::new(node.real()?, 0.0)),
            })?)
        } else {
            self.array(alike.each(Node::real)?)
        }
    }

    fn lists(&self, lists: &[&'a [Node]]) -> Result<Value, DataError> {
        let first = lists[0];
        let items: Vec<&Node> = lists.iter().copied().flatten().collect();
        let may_be_tuple = self.lists_as_tuples
            && (2..=LONGEST_TUPLE).contains(&first.len())
            && !first.iter().all(|item| matches!(item, Node::Object(_)));
        match self.step(Step::Axis(first.len())).gather(&items) {
            Err(error) if may_be_tuple => self.tuples(lists).map_err(|_| error),
            array => array,
        }
    }

    fn tuples(&self, tuples: &[&'a [Node]]) -> Result<Value, DataError> {
        let items = (0..tuples[0].len())
            .map(|k| self.step(Step::Item(k)).gather(&tuples.iter().map(|tuple| &tuple[k]).collect::<Vec<_>>()));
        Ok(Tuple::new(&self.shape, items.collect::<Result<Vec<_>, _>>()?)?.into())
    }

    /// A field that some records lack is null in them.
    fn records(&self, records: &[&'a [(String, Node)]]) -> Result<Value, DataError> {
        let mut columns: Vec<(&str, Vec<&Node>)> = Vec::new();
        let mut positions = FxHashMap::default();
        // Records that share no fields would fill memory with the square of their number.
        let most_cells = 64 * records.iter().map(|fields| fields.len() + 1).sum::<usize>();
        for (row, fields) in records.iter().enumerate() {
            for (name, node) in *fields {
                let position = *positions.entry(name.as_str()).or_insert(columns.len());
                if position == columns.len() {
                    if columns.len() * records.len() > most_cells {
                        let message = format!("{} has other fields than the records around it", self.name(row));
                        return Err(DataError::new(message));
                    }
                    columns.push((name, vec![&Node::Null; records.len()]));
                }
                columns[position].1[row] = node;
            }
        }
        let fields = columns.iter().map(|(name, nodes)| Ok((*name, self.step(Step::Field(name)).gather(nodes)?)));
        let fields = fields.collect::<Result<Vec<_>, DataError>>()?;
        Ok(Record::new(&self.shape, fields)?.into())
    }
}

/// Nodes that must all be of the kind of `nodes[model]`.
struct Alike<'p, 'a> {
    place: &'p Place<'a>,
    nodes: &'p [&'a Node],
    model: usize,
}

impl<'a> Alike<'_, 'a> {
    fn each<T>(&self, take: impl Fn(&'a Node) -> Option<T>) -> Result<Vec<T>, DataError> {
        let described = |index: usize| format!("{} is {}", self.place.name(index), self.nodes[index].describe());
        let differs = |index| {
            DataError::new(format!("{}, but {}", described(index), described(self.model)))
                .with_help("the items of an array have one type and one size")
        };
        self.nodes.iter().enumerate().map(|(index, node)| take(node).ok_or_else(|| differs(index))).collect()
    }
}
