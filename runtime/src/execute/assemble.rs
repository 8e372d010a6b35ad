//! From the leaves that a plan holds to the values that its user sees.

use std::fmt::Write;

use super::{Run, RunError};
use crate::layout::{Layout, Piece, Template};
use crate::plan::Tensor;
use crate::value::{Array, Element, FormatCode, Record, TextArray, Tuple, Value};

impl Run<'_> {
    /// Takes the value's leaves from the front of the list. Numbers are shared, not copied.
    pub(super) fn assemble(&mut self, layout: &Layout, leaves: &mut &[Tensor]) -> Result<Value, RunError> {
        self.assemble_rows(layout, &[], leaves)
    }

    /// The text of a template, whose values take their leaves in turn.
    pub(super) fn fill(&mut self, template: &Template, mut leaves: &[Tensor]) -> Result<String, RunError> {
        let mut text = String::new();
        for piece in &template.0 {
            let written = match piece {
                Piece::Text(part) => text.write_str(part),
                Piece::Value(layout, None) => write!(text, "{}", self.assemble(layout, &mut leaves)?),
                Piece::Value(layout, Some(code)) => {
                    let code = FormatCode::parse(code).expect("the compiler has checked the format code");
                    write!(text, "{}", self.assemble(layout, &mut leaves)?.formatted(&code))
                }
            };
            written.expect("a string takes any text");
        }
        Ok(text)
    }

    /// `rows` are the axes of the arrays of records and tuples that the value lies in.
    fn assemble_rows(&mut self, layout: &Layout, rows: &[usize], leaves: &mut &[Tensor]) -> Result<Value, RunError> {
        Ok(match layout {
            Layout::Leaf | Layout::Complex => {
                let tensor = leaves.split_off_first().expect("the plan has a leaf for each in the layout");
                self.leaf(tensor, *layout == Layout::Complex)?
            }
            Layout::Record(fields) => {
                let fields = fields.iter().map(|(name, field)| Ok((name, self.assemble_rows(field, rows, leaves)?)));
                Record::new(rows, fields.collect::<Result<Vec<_>, RunError>>()?)?.into()
            }
            Layout::Tuple(items) => {
                let items = items.iter().map(|item| self.assemble_rows(item, rows, leaves));
                Tuple::new(rows, items.collect::<Result<Vec<_>, _>>()?)?.into()
            }
            Layout::Rows { rank, item } => {
                let mut shape = if has_leaves(item) { self.shape(&leaves[0])? } else { rows.to_vec() };
                shape.resize(*rank, 0);
                self.assemble_rows(item, &shape, leaves)?
            }
        })
    }

    pub(super) fn leaf(&mut self, tensor: &Tensor, is_complex: bool) -> Result<Value, RunError> {
        let mut shape = self.shape(tensor)?;
        let bytes = self.memory.on_host(self.buffer(tensor.slot))?.clone();
        let element = if is_complex {
            shape.pop();
            Some(Element::complex_of(tensor.element).expect("a complex number is made of f32 or f64"))
        } else {
            Element::from_scalar(tensor.element)
        };
        Ok(match element {
            Some(element) => Array::from_bytes(element, &shape, bytes)?.into(),
            None => {
                let count = shape.iter().fold(1usize, |count, &size| count.saturating_mul(size));
                let codes: &[u32] = bytemuck::cast_slice(&bytes[..count * size_of::<u32>()]);
                TextArray::new(&shape, codes.iter().map(|&code| self.texts.get(code)))?.into()
            }
        })
    }
}

fn has_leaves(layout: &Layout) -> bool {
    match layout {
        Layout::Leaf | Layout::Complex => true,
        Layout::Record(fields) => fields.iter().any(|(_, field)| has_leaves(field)),
        Layout::Tuple(items) => items.iter().any(has_leaves),
        Layout::Rows { item, .. } => has_leaves(item),
    }
}
