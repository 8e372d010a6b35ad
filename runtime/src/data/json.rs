//! JSON and JSON Lines.

use std::borrow::Cow;
use std::fmt;
use std::io::Write;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use unicode_normalization::UnicodeNormalization;

use super::tree::Node;
use super::{DataError, Source, encoding};
use crate::value::Value;

/// With `lines`, the file is a series of values, which become an array.
pub(super) fn read(source: &Source, lines: bool) -> Result<Value, DataError> {
    let bytes = source.read(0, source.len())?;
    let text = encoding::decode(&bytes)?;
    let text = quote_non_finite(&text);
    let nodes = serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<Vec<Node>, _>>();
    let nodes = nodes.map_err(|error| {
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
        let cause = cause.replace("EOF while parsing", "it ends inside").replace("recursion limit", "depth limit");
        DataError::new(format!("this is not valid JSON: {cause}")).at_line(error.line())
    })?;
    match &nodes[..] {
        [] => Err(DataError::new("the file is empty")),
        [node] if !lines => node.to_value(true),
        _ if lines || nodes.iter().all(|node| matches!(node, Node::Object(_))) => Node::List(nodes).to_value(true),
        _ => Err(DataError::new("this is not valid JSON: it holds several values")
            .with_help("put them in a list, or end the file's name in `.jsonl`")),
    }
}

pub(super) fn write_lines(out: &mut impl Write, value: &Value) -> Result<(), DataError> {
    let Some(&count) = value.shape().first() else {
        let message = format!("JSON Lines hold an array, and this is {}", value.type_name());
        return Err(DataError::new(message).with_help("save it as `.json`"));
    };
    for index in 0..count {
        value.write_json_item(out, index)?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

/// Python writes `NaN` and `Infinity` bare, which JSON does not allow.
fn quote_non_finite(text: &str) -> Cow<'_, str> {
    const WORDS: [(&str, &str); 3] = [("NaN", "\"nan\""), ("Infinity", "\"inf\""), ("-Infinity", "\"-inf\"")];
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    let mut quoted = String::new();
    let (mut copied, mut in_string, mut escaped) = (0, false, false);
    for (at, c) in text.char_indices() {
        if c == '"' && !escaped {
            in_string = !in_string;
        }
        escaped = c == '\\' && !escaped;
        if !in_string
            && at >= copied
            && let Some((bare, word)) = WORDS.iter().find(|(bare, _)| text[at..].starts_with(bare))
        {
            quoted.extend([&text[copied..at], word]);
            copied = at + bare.len();
        }
    }
    (quoted + &text[copied..]).into()
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Int(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Int(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Ok(Node::Float(value))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(match text {
            "nan" => Node::NonFinite("nan", f64::NAN),
            "inf" => Node::NonFinite("inf", f64::INFINITY),
            "-inf" => Node::NonFinite("-inf", f64::NEG_INFINITY),
            _ => Node::Text(text.to_owned()),
        })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Node, A::Error> {
        let mut fields = Vec::new();
        while let Some((name, node)) = object.next_entry::<String, Node>()? {
            fields.push((if name.is_ascii() { name } else { name.nfc().collect() }, node));
        }
        let is_pair = fields.len() == 2;
        let object = Node::object(fields).map_err(de::Error::custom)?;
        let part = |name| object.field(name).filter(|_| is_pair)?.real();
        Ok(part("re").zip(part("im")).map_or(object, |(re, im)| Node::Complex(re, im)))
    }
}
