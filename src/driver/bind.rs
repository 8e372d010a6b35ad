//! Holds a caller's values to a program's inputs, or a file to its `load`, and learns the late sizes from them.

use shimmer_runtime::execute::{Leaf, Loaded};
use shimmer_runtime::layout::Layout;
use shimmer_runtime::value::{Element, TextArray, Value};

use super::convert::{Refusal, convert};
use crate::diagnostic::Diagnostic;
use crate::ir::{Constant, Dim, Input, InputLeaf, InputSource, Load, MAX_SIZE, Program, Scalar};
use crate::opt::Specialization;
use crate::source::Span;

/// The size of each axis that no input fixes, where a program is only shown.
pub const STAND_IN_SIZE: u64 = 1024;

#[derive(Clone, Debug)]
pub struct Argument {
    pub name: String,
    pub value: Value,
    /// Whether its floats have a precision of their own. Those written in decimal do not.
    pub is_exact: bool,
}

/// What becomes of a required input with no argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unset {
    Refuse,
    StandIn,
}

pub struct Binding {
    pub known: Specialization,
    /// By the number of each input leaf.
    pub leaves: Vec<Leaf>,
    /// The names of the sizes that are [`STAND_IN_SIZE`].
    pub stand_ins: Vec<String>,
}

/// `arguments` has a place for each input. There is at most one error for each.
pub fn bind(
    program: &Program,
    arguments: &[Option<Argument>],
    sizing_leaves: &[u32],
    unset: Unset,
) -> Result<Binding, Vec<Diagnostic>> {
    let numbers = program.inputs.iter().flat_map(|input| &input.leaves).map(|leaf| leaf.number as usize + 1);
    let leaves = vec![Leaf::Absent; numbers.max().unwrap_or(0)];
    let mut binder = Binder::new(&program.sizes, leaves);

    let (mut given, mut missing, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    for (input, argument) in program.inputs.iter().zip(arguments) {
        given.push(argument.is_some() || !matches!(input.source, InputSource::Optional));
        let bound = match (&input.source, argument) {
            (_, Some(argument)) => binder.input(input, &argument.value, argument.is_exact),
            (InputSource::Loaded(value), None) => binder.input(input, value, false),
            (InputSource::Required, None) if unset == Unset::Refuse => Err(not_given(input)),
            (InputSource::Required, None) => {
                missing.push(input);
                Ok(())
            }
            (InputSource::Optional, None) => Ok(()),
        };
        faults.extend(bound.err());
    }
    if !faults.is_empty() {
        return Err(faults);
    }

    let stand_ins = missing.into_iter().flat_map(|input| binder.stand_in(input)).collect();
    let known = Specialization {
        sizes: binder.sizes(),
        given,
        scalars: scalars(&binder.leaves, sizing_leaves),
        lacks_blas: false,
    };
    Ok(Binding { known, leaves: binder.leaves, stand_ins })
}

impl Binding {
    /// For a program whose input leaves have fixed sizes, and are known to fit.
    pub fn of_leaves(leaves: Vec<Leaf>, sizing_leaves: &[u32]) -> Self {
        let known = Specialization { scalars: scalars(&leaves, sizing_leaves), ..Specialization::default() };
        Binding { known, leaves, stand_ins: Vec::new() }
    }
}

fn scalars(leaves: &[Leaf], numbers: &[u32]) -> Vec<(u32, Constant)> {
    let scalars = numbers.iter().filter_map(|&number| match leaves.get(number as usize)? {
        Leaf::Numbers(array) if array.shape().is_empty() => Some((number, array.constant(0))),
        _ => None,
    });
    scalars.collect()
}

/// `is_exact` is as in [`Argument`].
pub fn bind_file(load: &Load, value: &Value, is_exact: bool) -> Result<Loaded, Diagnostic> {
    let mut binder = Binder::new(&load.sizes, vec![Leaf::Absent; load.input.leaves.len()]);
    binder.input(&load.input, value, is_exact)?;
    Ok(Loaded { sizes: binder.sizes(), leaves: binder.leaves })
}

fn not_given(input: &Input) -> Diagnostic {
    let name = &input.name;
    let is_scalar = input.layout == Layout::Leaf && input.leaves.iter().all(|leaf| leaf.shape.is_empty());
    let value = if is_scalar { "VALUE" } else { "@FILE" };
    Diagnostic::error(input.span, format!("the input `{name}` has no default, and was not given"))
        .help(format!("give it, as with `--set {name}={value}`"))
}

/// A late size, and the axis that fixed it.
struct Size {
    value: u64,
    path: String,
    axis: usize,
    span: Span,
}

struct Binder<'p> {
    size_names: &'p [Option<String>],
    sizes: Vec<Option<Size>>,
    leaves: Vec<Leaf>,
}

/// One input, part of the way through its leaves.
struct Walk<'p> {
    input: &'p Input,
    leaves: std::slice::Iter<'p, InputLeaf>,
    is_exact: bool,
}

impl<'p> Binder<'p> {
    fn new(size_names: &'p [Option<String>], leaves: Vec<Leaf>) -> Self {
        Binder { size_names, sizes: size_names.iter().map(|_| None).collect(), leaves }
    }

    fn sizes(&self) -> Vec<u64> {
        self.sizes.iter().map(|size| size.as_ref().map_or(0, |size| size.value)).collect()
    }

    fn input(&mut self, input: &'p Input, value: &Value, is_exact: bool) -> Result<(), Diagnostic> {
        self.part(&mut Walk { input, leaves: input.leaves.iter(), is_exact }, &input.layout, value, &input.name)
    }

    /// An array of records serves as a record of arrays, and the other way round. Fields that are not asked for are
    /// left aside.
    fn part(&mut self, walk: &mut Walk<'p>, layout: &Layout, value: &Value, path: &str) -> Result<(), Diagnostic> {
        let span = walk.input.span;
        let wrong = |wanted: &str| mismatch(span, path, wanted, value);
        match layout {
            Layout::Leaf | Layout::Complex => self.leaf(walk, *layout == Layout::Complex, value, path),
            Layout::Rows { item, .. } => self.part(walk, item, value, path),
            Layout::Record(fields) => {
                let names = || listed(fields.iter().map(|(name, _)| name.as_str()));
                let record = value.as_record().ok_or_else(|| wrong(&format!("a record of {}", names())))?;
                fields.iter().try_for_each(|(name, layout)| {
                    let field = record.field(name).ok_or_else(|| {
                        Diagnostic::error(span, format!("the value given for `{path}` has no field `{name}`"))
                            .help(format!("it has {}", listed(record.fields().map(|(name, _)| name))))
                    })?;
                    self.part(walk, layout, field, &format!("{path}.{name}"))
                })
            }
            Layout::Tuple(layouts) => {
                let tuple = value.as_tuple().filter(|tuple| tuple.items().len() == layouts.len());
                let tuple = tuple.ok_or_else(|| wrong(&format!("a tuple of {} items", layouts.len())))?;
                let mut parts = layouts.iter().zip(tuple.items()).enumerate();
                parts.try_for_each(|(k, (layout, item))| self.part(walk, layout, item, &format!("{path}[{k}]")))
            }
        }
    }

    fn leaf(&mut self, walk: &mut Walk<'p>, is_complex: bool, value: &Value, path: &str) -> Result<(), Diagnostic> {
        let (leaf, span) = (walk.leaves.next().expect("an input has a leaf for each in its layout"), walk.input.span);
        let dims = &leaf.shape[..leaf.shape.len() - usize::from(is_complex)];
        let element = if is_complex { Element::complex_of(leaf.element) } else { Element::from_scalar(leaf.element) };
        let names = self.size_names;
        let wrong = || mismatch(span, path, &format!("`{}`", Self::type_name(names, leaf, element, dims)), value);

        let fits = |(dim, &size): (&Dim, &usize)| !matches!(*dim, Dim::Fixed(fixed) if fixed != size as u64);
        if value.shape().len() != dims.len() || !dims.iter().zip(value.shape()).all(fits) {
            return Err(wrong());
        }
        self.leaves[leaf.number as usize] = match (value, element) {
            (Value::Text(text), None) => Leaf::Text(text.clone()),
            (Value::Array(array), None) if array.is_empty() => {
                Leaf::Text(TextArray::new(array.shape(), [""; 0]).map_err(|_| wrong())?)
            }
            (Value::Array(array), Some(element)) => {
                let converted = convert(array, element, leaf.converts || !walk.is_exact);
                Leaf::Numbers(converted.map_err(|refusal| refused(refusal, wrong(), walk.input, array.element()))?)
            }
            _ => return Err(wrong()),
        };
        let mut axes = dims.iter().zip(value.shape()).enumerate();
        axes.try_for_each(|(axis, (dim, &size))| match *dim {
            Dim::Late(number) => self.fix(number, Size { value: size as u64, path: path.to_owned(), axis, span }),
            Dim::Fixed(_) => Ok(()),
        })
    }

    fn fix(&mut self, number: u32, size: Size) -> Result<(), Diagnostic> {
        let describe = |Size { value, path, axis, .. }: &Size| format!("{value} on axis {axis} of `{path}`");
        if i128::from(size.value) > MAX_SIZE as i128 {
            return Err(Diagnostic::error(size.span, format!("a size of {} is too large", describe(&size))));
        }
        let Some(first) = &self.sizes[number as usize] else {
            self.sizes[number as usize] = Some(size);
            return Ok(());
        };
        if first.value == size.value {
            return Ok(());
        }
        let name = self.size_names[number as usize].as_ref().map_or("the size".to_owned(), |n| format!("`{n}`"));
        let error = Diagnostic::error(size.span, format!("{name} is {}, but {}", describe(first), describe(&size)));
        let error = error.help("give values whose sizes agree");
        Err(if first.span == size.span { error } else { error.note(first.span, format!("{} here", first.value)) })
    }

    /// Fixes the input's sizes that are still open, and names them.
    fn stand_in(&mut self, input: &Input) -> Vec<String> {
        let mut names = Vec::new();
        for (axis, dim) in input.leaves.iter().flat_map(|leaf| leaf.shape.iter().enumerate()) {
            if let Dim::Late(number) = *dim
                && let open @ None = &mut self.sizes[number as usize]
            {
                *open = Some(Size { value: STAND_IN_SIZE, path: input.name.clone(), axis, span: input.span });
                let name = self.size_names[number as usize].clone();
                names.push(name.unwrap_or_else(|| format!("axis {axis} of {}", input.name)));
            }
        }
        names
    }

    fn type_name(size_names: &[Option<String>], leaf: &InputLeaf, element: Option<Element>, dims: &[Dim]) -> String {
        let item = match element {
            Some(element) if leaf.converts && element.is_complex() => "complex".to_owned(),
            Some(_) if leaf.converts && leaf.element.is_float() => "real".to_owned(),
            Some(element) => element.to_string(),
            None => Scalar::Text.to_string(),
        };
        let dims = dims.iter().map(|dim| match *dim {
            Dim::Fixed(size) => size.to_string(),
            Dim::Late(number) => size_names[number as usize].clone().unwrap_or_else(|| "_".to_owned()),
        });
        if dims.len() == 0 { item } else { format!("{item}[{}]", dims.collect::<Vec<_>>().join(", ")) }
    }
}

fn mismatch(span: Span, path: &str, wanted: &str, value: &Value) -> Diagnostic {
    let error = Diagnostic::error(span, format!("`{path}` must be {wanted}, but was given `{}`", value.type_name()));
    match value.as_record() {
        Some(record) if !record.shape().is_empty() && wanted.starts_with('`') => {
            error.help("a table is an array of records: declare it with its columns, as `{x: real, y: real}[n]`")
        }
        _ => error,
    }
}

fn refused(refusal: Refusal, error: Diagnostic, input: &Input, given: Element) -> Diagnostic {
    let because = |why: String| Diagnostic { message: format!("{}: {why}", error.message), ..error.clone() };
    match refusal {
        Refusal::Type => error,
        Refusal::Rounds => {
            error.help(format!("nothing is rounded unasked: convert the data, or declare it as `{given}` or `real`"))
        }
        Refusal::Inexact => because("not every integer in it is exact in that type".to_owned()),
        Refusal::Value(why) if given.scalar().is_float() && matches!(input.source, InputSource::Optional) => {
            because(why.to_string()).help("an input has the type of its default: write `1.0` for a real, not `1`")
        }
        Refusal::Value(why) => because(why.to_string()),
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<String> = names.map(|name| format!("`{name}`")).collect();
    if names.is_empty() { "no fields".to_owned() } else { names.join(", ") }
}
