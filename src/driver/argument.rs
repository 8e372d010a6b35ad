//! Inputs as a command line gives them.

use std::path::Path;

use shimmer_runtime::data::{self, DataError};
use shimmer_runtime::layout::Layout;

use super::bind::Argument;
use super::error::{Error, Kind};
use super::program::Program;
use crate::ir::{Input, Scalar};

impl Program {
    /// `text` is a literal, or `@` and the path of a data file.
    pub(crate) fn argument(&self, name: &str, text: &str) -> Result<Argument, Error> {
        let (_, input) = self.input(name)?;
        argument(input, text).map_err(|error| {
            let message = format!("the value of `{}` cannot be read: {error}", input.name);
            Error::new(Kind::Fault, message).with_help(error.help).at(input.span, &self.sources)
        })
    }
}

fn argument(input: &Input, text: &str) -> Result<Argument, DataError> {
    let name = input.name.clone();
    let texts = input.leaves.iter().map(|leaf| leaf.element == Scalar::Text);
    if let Some(path) = text.strip_prefix('@').map(Path::new) {
        let value = data::read_with_text_columns(path, &text_columns(&input.layout, texts))?;
        return Ok(Argument { name, value, is_exact: data::fixes_precision(path) });
    }
    let is_text = input.layout == Layout::Leaf && texts.eq([true]) && input.leaves[0].shape.is_empty();
    let value = if is_text { data::parse_text(text) } else { data::parse_literal(text)? };
    Ok(Argument { name, value, is_exact: false })
}

/// The columns that a table's annotation declares as text, so that a column of codes such as `007` stays text.
fn text_columns(layout: &Layout, is_text: impl Iterator<Item = bool>) -> Vec<&str> {
    match layout {
        Layout::Rows { item, .. } => text_columns(item, is_text),
        Layout::Record(fields) if fields.iter().all(|(_, field)| *field == Layout::Leaf) => {
            fields.iter().zip(is_text).filter_map(|((name, _), is_text)| is_text.then_some(name.as_str())).collect()
        }
        _ => Vec::new(),
    }
}
