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
    /// A heatmap's, of `f64`. Other pictures have an empty one.
    matrix: Array,
    series: Vec<Series>,
}

/// Its vectors are equally long.
struct Series {
    /// Empty if it is the only one.
    name: String,
    x: Vec<f64>,
    y: Vec<f64>,
    /// How far a bar reaches above and below each point.
    error: Option<Vec<f64>>,
    /// Whether a line joins the points.
    is_joined: bool,
}

impl Figure {
    /// `parts` is the record `{x, y, error, title, xlabel, ylabel}`. `y` is a vector, a matrix with a series in each row,
    /// or a record of vectors. `x` and `error` are a vector for all series, or are laid out as `y` is, though `error` may
    /// lack fields. A heatmap has only an `x`, which is its matrix.
    pub fn new(picture: Picture, parts: &Value) -> Result<Self, ValueError> {
        let label = |name| printable(parts.field(name).and_then(Value::as_str).unwrap_or_default());
        let names: Vec<String> = match parts.field("y") {
            None => Vec::new(),
            Some(Value::Record(fields)) => fields.fields().map(|(name, _)| name.to_owned()).collect(),
            Some(y) if let &[count, _] = y.shape() => (0..count).map(|row| row.to_string()).collect(),
            Some(_) => vec![String::new()],
        };
        let vectors =
            |part| parts.field(part).map_or(Ok(vec![None; names.len()]), |part| for_each_series(part, &names));
        let columns = vectors("x")?.into_iter().zip(vectors("y")?).zip(vectors("error")?);
        let series = names.iter().zip(columns).map(|(name, ((x, y), error))| Series {
            name: printable(name),
            x: x.unwrap_or_default(),
            y: y.unwrap_or_default(),
            is_joined: picture == Picture::Lines && error.is_none(),
            error,
        });
        let matrix = match parts.field("x").filter(|_| picture == Picture::Heatmap) {
            Some(matrix) => floats(matrix)?,
            None => Array::new::<f64>(&[0, 0], &[])?,
        };
        let (title, xlabel, ylabel) = (label("title"), label("xlabel"), label("ylabel"));
        Ok(Figure { picture, title, xlabel, ylabel, matrix, series: series.collect() })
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
            let shape = self.matrix.shape();
            return (Axis::of_cells(shape[1], across), Axis::of_cells(shape[0], up).reversed());
        }
        let ends: Vec<f64> = self.series.iter().flat_map(Series::bars).flatten().collect();
        let xs = self.series.iter().flat_map(|series| &series.x);
        let ys = self.series.iter().flat_map(|series| &series.y).chain(&ends);
        (Axis::around(xs, across).padded(), Axis::around(ys, up).padded())
    }

    /// The series that the legend names.
    fn named(&self) -> impl Iterator<Item = (usize, &str)> {
        self.series.iter().map(|series| series.name.as_str()).enumerate().filter(|(_, name)| !name.is_empty())
    }
}

impl Series {
    /// The two ends of each error bar.
    fn bars(&self) -> impl Iterator<Item = [f64; 2]> {
        self.y.iter().zip(self.error.iter().flatten()).map(|(y, error)| [y - error, y + error])
    }
}

/// The vector that a part of a figure has for each of the series with these names.
fn for_each_series(part: &Value, names: &[String]) -> Result<Vec<Option<Vec<f64>>>, ValueError> {
    if let Value::Record(_) = part {
        let field = |name: &String| part.field(name).map(|field| Ok(numbers(&floats(field)?).to_vec())).transpose();
        return names.iter().map(field).collect();
    }
    let all = floats(part)?;
    let row = |row: usize| match *all.shape() {
        [_, length] => &numbers(&all)[row * length..][..length],
        _ => numbers(&all),
    };
    Ok((0..names.len()).map(|series| Some(row(series).to_vec())).collect())
}

fn floats(value: &Value) -> Result<Array, ValueError> {
    value.as_array().expect("the compiler has checked it").convert(Element::F64)
}

fn numbers(array: &Array) -> &[f64] {
    array.as_slice().expect("a figure's arrays have been converted")
}

/// XML cannot hold control characters, and a terminal would obey them.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}
