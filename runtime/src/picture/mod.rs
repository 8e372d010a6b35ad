//! Plots, as SVG, as PNG and as text. A picture holds about as much as it has pixels, however much data it shows.

mod axis;
mod chart;
mod marks;
mod terminal;

use std::path::Path;

use self::axis::Axis;
use crate::data::DataError;
use crate::layout::Picture;
use crate::value::{Array, Element, Value, ValueError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Svg,
    Png,
}

impl Format {
    pub const COMPLAINT: &str = "the file's name does not say which format to draw in";
    pub const HELP: &str = "end the name in `.svg` or `.png`";

    pub fn of(path: &str) -> Option<Self> {
        match Path::new(path).extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "svg" => Some(Format::Svg),
            "png" => Some(Format::Png),
            _ => None,
        }
    }
}

pub struct Figure {
    picture: Picture,
    title: String,
    xlabel: String,
    ylabel: String,
    /// Of `f64`, like the series. A heatmap's matrix.
    x: Array,
    /// Each has a name, unless it is the only one, and an item for each of `x`.
    series: Vec<(String, Array)>,
}

impl Figure {
    /// `parts` is the record `{x, y, title, xlabel, ylabel}`. `y` is a vector, a matrix with a series in each row, or a
    /// record of vectors. A heatmap has no `y`.
    pub fn new(picture: Picture, parts: &Value) -> Result<Self, ValueError> {
        let floats = |value: &Value| value.as_array().expect("the compiler has checked it").convert(Element::F64);
        let label = |name| printable(parts.field(name).and_then(Value::as_str).unwrap_or_default());
        let series = match parts.field("y") {
            None => Vec::new(),
            Some(Value::Record(fields)) => {
                fields.fields().map(|(name, y)| Ok((printable(name), floats(y)?))).collect::<Result<_, ValueError>>()?
            }
            Some(y) if let &[count, length] = y.shape() => {
                let all = floats(y)?;
                let row =
                    |row| Ok((format!("{row}"), Array::new(&[length], &numbers(&all)[row * length..][..length])?));
                (0..count).map(row).collect::<Result<_, ValueError>>()?
            }
            Some(y) => vec![(String::new(), floats(y)?)],
        };
        let x = floats(parts.field("x").expect("every picture has an `x`"))?;
        Ok(Figure { picture, title: label("title"), xlabel: label("xlabel"), ylabel: label("ylabel"), x, series })
    }

    /// The bytes of the file of that name.
    pub fn as_file(&self, path: &str) -> Result<Vec<u8>, DataError> {
        let format = Format::of(path).ok_or_else(|| DataError::new(Format::COMPLAINT).with_help(Format::HELP));
        let drawn = format.and_then(|format| {
            chart::draw(self, format).map_err(|why| DataError::new(format!("the picture cannot be drawn: {why}")))
        });
        drawn.map_err(|error| error.in_file(Path::new(path)))
    }

    pub fn as_text(&self) -> String {
        terminal::draw(self)
    }

    /// Each has about as many ticks as is asked.
    fn axes(&self, across: usize, up: usize) -> (Axis, Axis) {
        if self.picture == Picture::Heatmap {
            let shape = self.x.shape();
            return (Axis::of_cells(shape[1], across), Axis::of_cells(shape[0], up).reversed());
        }
        let ys = self.series.iter().flat_map(|(_, y)| numbers(y));
        (Axis::around(numbers(&self.x), across).padded(), Axis::around(ys, up).padded())
    }

    /// The series that the legend names.
    fn named(&self) -> impl Iterator<Item = (usize, &str)> {
        self.series.iter().map(|(name, _)| name.as_str()).enumerate().filter(|(_, name)| !name.is_empty())
    }
}

fn numbers(array: &Array) -> &[f64] {
    array.as_slice().expect("a figure's arrays have been converted")
}

/// XML cannot hold control characters, and a terminal would obey them.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}
