//! Expressions of a given shape.

use crate::scope::{Kind, Size, Writer, elements, list};

impl Writer<'_> {
    pub fn array(&mut self, kind: Kind, shape: &[Size]) -> String {
        if shape.is_empty() {
            return self.scalar(kind);
        }
        let filler = if kind == Kind::Real { "0.5" } else { "1" };
        self.part("array", |this| this.array_form(kind, shape))
            .unwrap_or_else(|| format!("full([{}], {filler})", list(shape)))
    }

    fn array_form(&mut self, kind: Kind, shape: &[Size]) -> Option<String> {
        let (&last, outer) = shape.split_last()?;
        Some(match self.form(5, 37) {
            0 => return None,
            1..=4 | 20..=22 => match self.variable(|each| each.kind == kind && each.shape.ends_with(shape)) {
                Some(found) if found.shape == shape => found.name,
                Some(found) => {
                    format!("{}[{}]", found.name, list(self.indices(&found.shape[..found.shape.len() - shape.len()])?))
                }
                None => self.comprehension(kind, shape)?,
            },
            5..=8 => self.comprehension(kind, shape)?,
            9..=12 => {
                let other = match self.choices.below(4) {
                    2 => self.array(kind, &shape[1..]),
                    3 if shape.len() == 2 => format!("{}[:, newaxis]", self.array(kind, outer)),
                    _ => self.array(kind, shape),
                };
                let own = self.array(kind, shape);
                if self.choices.one_in(2) {
                    self.combined(kind, &other, &own)
                } else {
                    self.combined(kind, &own, &other)
                }
            }
            13 => format!(
                "where({} mod 3 = 0, {}, {})",
                self.array(Kind::Int, shape),
                self.array(kind, shape),
                self.scalar(kind)
            ),
            14..=17 => self.rearranged(kind, shape)?,
            18 | 19 => {
                let (size, axis) = (self.size(shape)?, self.choices.below(shape.len() + 1));
                let all = self.array(kind, &[&shape[..axis], &[size], &shape[axis..]].concat());
                match (kind, self.choices.one_in(3) && size.len > 0) {
                    (_, true) => format!("{}({all}, axis: {axis})", self.choices.word("max min")),
                    (Kind::Real, _) => format!("(∑({all}, axis: {axis}) / ({size} + 1))"),
                    (Kind::Int, _) => format!("(∑({all}, axis: {axis}) mod 31)"),
                }
            }
            23 | 24 if shape.len() <= 2 => {
                let inner = self.size(shape)?;
                let product =
                    format!("{} ⊗ {}", self.array(kind, &[outer, &[inner]].concat()), self.array(kind, &[inner, last]));
                if kind == Kind::Real {
                    format!("(({product}) / ({inner} + 1))")
                } else {
                    format!("(({product}) mod 31)")
                }
            }
            25 => {
                let axis = self.choices.below(shape.len());
                let sums = format!("cumsum({}, axis: {axis})", self.array(kind, shape));
                if kind == Kind::Real {
                    format!("({sums} / ({} + 1))", shape[axis])
                } else {
                    format!("({sums} mod 31)")
                }
            }
            30 | 31 => self.of_late_length(kind, shape)?,
            32 | 33 => self.along_an_axis(kind, shape)?,
            34..=36 => self.of_whole_items(kind, shape)?,
            _ if kind == Kind::Int => format!("{}({})", self.choices.word("abs argsort sign"), self.array(kind, shape)),
            26 => self.algebra(shape)?,
            _ => {
                let x = self.array(kind, shape);
                self.function_of(&x, false)
            }
        })
    }

    fn comprehension(&mut self, kind: Kind, shape: &[Size]) -> Option<String> {
        let bound = if shape.len() > 1 && self.choices.one_in(4) { 1 } else { shape.len() };
        let binders: Option<Vec<String>> = shape[..bound].iter().map(|&size| Some(self.bind_index(size)?.0)).collect();
        let binders = list(binders?);
        Some(format!("[{} ∀ {binders}]", self.array(kind, &shape[bound..])))
    }

    /// The elements of another array, in another order.
    fn rearranged(&mut self, kind: Kind, shape: &[Size]) -> Option<String> {
        let (first, axis, turned) =
            (shape[0], self.choices.below(shape.len()), shape.iter().rev().copied().collect::<Vec<_>>());
        Some(match self.choices.below(9) {
            0 => format!("reverse({}, axis: {axis})", self.array(kind, shape)),
            1 | 2 if shape.len() > 1 => format!("transpose({})", self.array(kind, &turned)),
            3 => format!("roll({}, {}, axis: {axis})", self.array(kind, shape), self.int()),
            4 => format!(
                "concat({}[div({first}, 3):], {}[:div({first}, 3)])",
                self.array(kind, shape),
                self.array(kind, shape)
            ),
            5 => format!("reshape({}, [{}])", self.array(kind, &turned), list(shape)),
            6 => {
                let source = self.size(&shape[1..]).filter(|size| size.len > 0)?;
                format!(
                    "{}[{} mod {source}]",
                    self.array(kind, &[&[source], &shape[1..]].concat()),
                    self.array(Kind::Int, &[first])
                )
            }
            7 if shape.iter().all(|size| size.len > 0) => {
                let (mode, cuts) = (
                    self.choices.word("constant edge wrap"),
                    list(shape.iter().map(|_| self.choices.word("2: :-2 1:-1"))),
                );
                format!("pad({}, 1, mode: \"{mode}\")[{cuts}]", self.array(kind, shape))
            }
            _ => format!("sort({}, axis: {axis})", self.array(kind, shape)),
        })
    }

    /// Items whose number depends on data, and then others up to the length that is wanted.
    fn of_late_length(&mut self, kind: Kind, shape: &[Size]) -> Option<String> {
        let (first, item) = (self.size(&shape[1..])?, &shape[1..]);
        let source = [&[first], item].concat();
        let items = match self.choices.below(4) {
            0 => format!("{}[{} mod 3 = 0]", self.array(kind, &source), self.array(Kind::Int, &[first])),
            1 if item.is_empty() => {
                let both = [self.size(&[first])?, first];
                format!("{}[{} > 1]", self.array(kind, &both), self.array(Kind::Int, &both))
            }
            2 if item.is_empty() && kind == Kind::Int => {
                let (a, b) = (self.array(kind, &source), self.array(kind, shape));
                format!("({a} {} {b})", self.choices.word("∪ ∩"))
            }
            _ => self.part("array", |this| {
                let binder = this.bind_index(first)?.0;
                Some(format!("[{} ∀ {binder} where {}]", this.array(kind, item), this.condition()))
            })?,
        };
        Some(format!("concat({items}, {})[:{}]", self.array(kind, shape), shape[0]))
    }

    fn along_an_axis(&mut self, kind: Kind, shape: &[Size]) -> Option<String> {
        let (axis, x) = (self.choices.below(shape.len()), self.array(kind, shape));
        Some(match (kind, self.choices.below(6)) {
            (Kind::Real, 0) => format!("cumprod(1 + tanh({x}) / ({} + 1), axis: {axis})", shape[axis]),
            (Kind::Real, 1) => format!("(sin(cumsum({x}, axis: {axis})) × {})", self.array(kind, shape)),
            (Kind::Real, 2) => {
                format!("quantile(stack({x}, {}, axis: {axis}), 0.3, axis: {axis})", self.array(kind, shape))
            }
            (Kind::Real, 3) if shape[axis].len > 0 => format!("softmax({x}, axis: {axis})"),
            (Kind::Int, 0 | 1) => {
                let (size, side) = (self.size(&[])?, self.choices.word("left right"));
                format!("(searchsorted(sort({}), {x}, side: \"{side}\") mod 31)", self.array(kind, &[size]))
            }
            (Kind::Int, 2) if shape.len() == 1 => {
                let size = self.size(shape)?;
                format!("int({x} ∈ {})", self.array(kind, &[size]))
            }
            (Kind::Int, 3) => format!("(cumsum({x} > 1, axis: {axis}) mod 31)"),
            _ if shape.len() == 1 => format!("diff(append({x}, {}))", self.scalar(kind)),
            _ => format!("(stack({x}, {})[{} mod 2])", self.array(kind, shape), self.int()),
        })
    }

    /// Choices, sums and records whose items are arrays.
    fn of_whole_items(&mut self, kind: Kind, shape: &[Size]) -> Option<String> {
        Some(match (self.choices.below(6), shape) {
            (0, _) => {
                let size = self.size(shape)?;
                let sum = format!("(∑ {}: {})", self.bind_index(size)?.0, self.array(kind, shape));
                if kind == Kind::Real { format!("({sum} / ({size} + 1))") } else { format!("({sum} mod 31)") }
            }
            (1, _) => {
                let (rows, keys) = (self.name("rows"), self.array(Kind::Int, &shape[..1]));
                format!(
                    "{{ {rows} := table({{a: {}, b: {keys}}}); {rows}[argsort({rows}.b)].a }}",
                    self.array(kind, shape)
                )
            }
            (2, _) => {
                let (all, turn, item) = (self.array(kind, shape), self.name("k"), self.name("item"));
                self.spend(shape[0].len)?;
                self.bind(&turn, Kind::Int, &[], false);
                self.bind(&item, kind, &shape[1..], false);
                let other = self.array(kind, &shape[1..]);
                format!("[{} ∀ ({turn}, {item}) ∈ enumerate({all})]", self.combined(kind, &item, &other))
            }
            (3, &[rows, columns]) => format!("outer({}, {})", self.array(kind, &[rows]), self.array(kind, &[columns])),
            (3, &[size]) if self.affords(elements(&[size; 2])) => format!("diag({})", self.array(kind, &[size; 2])),
            (4, _) if kind == Kind::Int => {
                let size = self.size(shape).filter(|size| size.len > 0)?;
                format!("(argmax({}, axis: 0) mod 31)", self.array(kind, &[&[size], shape].concat()))
            }
            _ => format!("(IF {} → {} ELSE {})", self.condition(), self.array(kind, shape), self.array(kind, shape)),
        })
    }

    fn algebra(&mut self, shape: &[Size]) -> Option<String> {
        let real = Kind::Real;
        if shape.iter().any(|size| size.len == 0) {
            return None;
        }
        Some(match (shape, self.choices.below(4)) {
            (&[rows, width], 1 | 2) => {
                let keys = self.size(shape).filter(|size| size.len > 0)?;
                let depth = self.size(&[rows, keys])?;
                let scores = format!(
                    "{} ⊗ {}ᵀ / ({depth} + 1)",
                    self.array(real, &[rows, depth]),
                    self.array(real, &[keys, depth])
                );
                format!("(softmax({scores}) ⊗ {})", self.array(real, &[keys, width]))
            }
            (&[size], 1) if self.affords(elements(&[size; 3])) && !self.has_nan => {
                format!(
                    "solve(2eye({size}) + tanh({}) / {size}, {})",
                    self.array(real, &[size, size]),
                    self.array(real, shape)
                )
            }
            (&[size], 2) if !self.has_nan => format!("(imag(fft({})) / {size})", self.array(real, shape)),
            _ => format!("softmax({})", self.array(real, shape)),
        })
    }
}
