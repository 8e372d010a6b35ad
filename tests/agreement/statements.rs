//! Statements, and whole programs.

use std::ops::Range;

use crate::choices::Choices;
use crate::scope::{Function, Kind, Scope, Size, Writer, elements, list};

/// An output whose name starts so must be near 0.
pub const MUST_VANISH: &str = "vanishes";
/// A larger array is summed with weights, and not printed.
const MOST_PRINTED: usize = 5000;

pub fn program(choices: &mut Choices) -> String {
    let mut writer = Writer::new(choices);
    let mut lines: Vec<String> = writer.sizes.clone().into_iter().map(|size| writer.size_binding(size)).collect();
    lines.extend((0..3).filter_map(|_| writer.lasting(Writer::data)));
    let inputs = writer.scope.variables.len();
    lines.extend(writer.lasting(Writer::state));
    lines.extend(writer.some(2..9, Writer::top_statement));
    let made = writer.scope.variables.split_off(inputs);
    for (age, variable) in made.iter().rev().enumerate() {
        if age == 0 || writer.choices.below(4) > 0 {
            let (name, count) = (&variable.name, elements(&variable.shape));
            let weighted = format!("mean k ∈ 0..<{count}: flatten({name})[k] × (1 + k mod 5)");
            let is_long = count > MOST_PRINTED && variable.shape.iter().all(|size| size.len > 0);
            lines.push(format!("⭐ out{age} := {}", if is_long { &weighted } else { name }));
        }
    }
    lines.join("\n") + "\n"
}

impl Writer<'_> {
    fn size_binding(&mut self, size: Size) -> String {
        match self.choices.one_in(4) {
            true => format!("{size} := {} + count(uniform(3) > 2)", size.len),
            false => format!("{size} := {}", size.len),
        }
    }

    /// A part whose bindings stay in scope.
    fn lasting(&mut self, write: fn(&mut Self) -> Option<String>) -> Option<String> {
        let depth = self.scope.depth;
        let written = self.part("statement", |this| {
            this.scope.depth = depth;
            write(this).map(|text| (text, this.scope.clone()))
        });
        let (text, Scope { variables, functions, .. }) = written?;
        (self.scope.variables, self.scope.functions) = (variables, functions);
        Some(text)
    }

    fn some(&mut self, count: Range<usize>, write: fn(&mut Self) -> Option<String>) -> Vec<String> {
        (0..count.start + self.choices.below(count.len())).filter_map(|_| self.lasting(write)).collect()
    }

    pub fn statements(&mut self, count: Range<usize>) -> Vec<String> {
        let statements = self.some(count, Self::statement);
        if statements.is_empty() { vec![format!("{} := 0", self.name("unused"))] } else { statements }
    }

    fn data(&mut self) -> Option<String> {
        let (name, kind, shape) = (self.name("x"), self.kind(), self.shape());
        self.bind(&name, kind, &shape, false);
        let sizes = if shape.is_empty() { String::new() } else { format!("[{}]", list(&shape)) };
        Some(match kind {
            Kind::Real => format!("{name} := 2uniform({sizes}) - 1"),
            Kind::Int => format!("{name} := randint(-3, 12, {sizes})").replace(", )", ")"),
        })
    }

    /// Something for loops to change.
    fn state(&mut self) -> Option<String> {
        let (name, first) = (self.name("state"), self.variable(|_| true)?);
        self.bind(&name, first.kind, &first.shape, true);
        Some(format!("{name} := {}", first.name))
    }

    fn mapped_function(&mut self) -> Option<String> {
        let (definition, name) = (self.function()?, self.name("mapped"));
        let function = self.scope.functions.last()?.clone();
        let size = self.size(&[])?;
        let calls = self.part("calls", |this| {
            let binder = this.bind_index(size)?.0;
            Some(format!("[{} ∀ {binder}]", this.call(&function)?))
        })?;
        self.bind(&name, Kind::Real, &[size], false);
        Some(format!("{definition}\n{name} := {calls}"))
    }

    fn top_statement(&mut self) -> Option<String> {
        match self.choices.below(12) {
            0 => None,
            1 => self.mapped_function(),
            2 => self.derivative(),
            3 => self.both_modes(),
            4 => self.table(),
            _ => self.statement(),
        }
    }

    fn statement(&mut self) -> Option<String> {
        let can_change = self.scope.variables.iter().any(|variable| variable.can_change);
        match if can_change { self.form(7, 16) } else { self.choices.below(3) } {
            0 => None,
            1 | 2 => self.binding(),
            3..=6 => self.update(),
            7 => {
                let (condition, then) = (self.condition(), self.body(|_| Some(())));
                let otherwise =
                    if self.choices.one_in(2) { format!(" ELSE: {}", self.body(|_| Some(()))?) } else { String::new() };
                Some(format!("IF {condition}: {}{otherwise}", then?))
            }
            8 if self.scope.can_break => {
                Some(format!("IF {}: {{ {} }}", self.condition(), self.choices.word("BREAK CONTINUE")))
            }
            8..=10 => {
                let (size, mut binder) = (self.size(&[]).filter(|size| size.len < 5000)?, String::new());
                let body = self.body(|this| {
                    (binder, this.scope.can_break) = (this.bind_index(size)?.0, true);
                    Some(())
                })?;
                Some(format!("∀ {binder}: {body}"))
            }
            11 | 12 => {
                let (turn, turns) = (self.name("k"), [3, 0, 1, 9][self.choices.below(4)]);
                let body = self.body(|this| this.turn(&turn, turns))?;
                Some(format!("∀ {turn} ∈ 0..<{turns}: {body}"))
            }
            13 => {
                let (turn, limit) = (self.name("k"), self.int());
                let body = self.body(|this| this.turn(&turn, 4))?;
                Some(format!("{turn} := 0; WHILE {turn} < {limit} mod 5: {{ {turn} += 1; {}", &body[2..]))
            }
            15 => self.exchange(),
            _ => self.collection(),
        }
    }

    fn turn(&mut self, name: &str, turns: usize) -> Option<()> {
        self.bind(name, Kind::Int, &[], false);
        self.scope.can_break = true;
        self.spend(turns)
    }

    fn body(&mut self, enter: impl FnOnce(&mut Self) -> Option<()>) -> Option<String> {
        self.part("body", |this| {
            enter(this)?;
            let mut statements = this.statements(1..3);
            statements.extend(this.lasting(Self::update));
            Some(format!("{{ {} }}", statements.join("\n")))
        })
    }

    fn binding(&mut self) -> Option<String> {
        let (name, kind, shape, can_change) = (self.name("v"), self.kind(), self.shape(), self.choices.one_in(2));
        let text = match self.choices.below(6) {
            4 => {
                let (other, other_shape) = (self.array(kind, &shape), self.shape());
                let text = format!("{name} := {{a: {other}, b: {}}}", self.array(Kind::Real, &other_shape));
                self.bind(&format!("{name}.a"), kind, &shape, can_change);
                self.bind(&format!("{name}.b"), Kind::Real, &other_shape, can_change);
                return Some(text);
            }
            5 if !shape.is_empty() => self.part("definition", |this| {
                let binders: Option<Vec<String>> = shape.iter().map(|&size| Some(this.bind_index(size)?.0)).collect();
                Some(format!("{name}[{}] := {}", list(binders?), this.scalar(kind)))
            })?,
            _ => format!("{name} := {}", self.array(kind, &shape)),
        };
        self.bind(&name, kind, &shape, can_change);
        Some(text)
    }

    /// In a loop a real may feed on itself, so it changes too little for an error to grow.
    fn update(&mut self) -> Option<String> {
        let variable = self.variable(|variable| variable.can_change)?;
        let (name, kind, shape) = (&variable.name, variable.kind, &variable.shape[..]);
        self.part("cost", |this| this.spend(elements(shape)))?;
        let (target, value, only_adds) = match (self.choices.below(7), shape) {
            (1..=3, [_, ..]) => {
                let given = if self.choices.one_in(3) { 1 } else { shape.len() };
                (format!("{name}[{}]", list(self.indices(&shape[..given])?)), self.array(kind, &shape[given..]), false)
            }
            (4, [_, ..]) => {
                let cuts = |this: &mut Self| {
                    [["1:", ":-1"], ["1:-1", "2:"], [":", "::-1"], ["::2", "::2"]][this.choices.below(4)]
                };
                let cuts: Vec<[&str; 2]> =
                    shape.iter().map(|size| if size.len < 2 { [":"; 2] } else { cuts(self) }).collect();
                let [to, from] = [0, 1].map(|side| list(cuts.iter().map(|cut| cut[side])));
                (format!("{name}[{to}]"), format!("{}[{from}]", self.array(kind, shape)), false)
            }
            (5, &[size]) if size.len > 0 => {
                let terms = self.size(&[])?;
                let value = self.array(kind, &[terms]);
                let value = if kind == Kind::Real { format!("{value} / ({terms} + 1)") } else { value };
                (format!("{name}[{} mod {size}]", self.array(Kind::Int, &[terms])), value, true)
            }
            (6, [_, ..]) => self.irregular_update(&variable).map(|(target, value)| (target, value, false))?,
            _ => (name.clone(), self.array(kind, shape), false),
        };
        let turns = self.scope.work;
        Some(match (kind, only_adds || self.choices.one_in(2)) {
            (Kind::Real, true) => format!("{target} += tanh({value}) / {turns}"),
            (Kind::Real, false) if turns > 1 => format!("{target} := tanh({value}) / 4"),
            (Kind::Real, false) => format!("{target} := {value}"),
            (Kind::Int, true) => format!("{target} += {value} mod 3"),
            (Kind::Int, false) => format!("{target} := {value} mod 29"),
        })
    }

    /// Two states change places, so neither can be written where it lies.
    fn exchange(&mut self) -> Option<String> {
        let first = self.variable(|each| each.can_change && !each.name.contains('.'))?;
        let (kind, shape, other) = (first.kind, &first.shape, self.name("other"));
        let (turn, start) = (self.name("k"), self.array(kind, shape));
        self.bind(&other, kind, shape, true);
        let next = self.part("exchange", |this| {
            this.spend(3)?;
            this.spend(elements(shape))?;
            Some(this.array(kind, shape))
        })?;
        let next = if kind == Kind::Real { format!("tanh({next}) / 4") } else { format!("{next} mod 29") };
        Some(format!("{other} := {start}\n∀ {turn} ∈ 0..<3: {{ ({0}, {other}) := ({other}, {next}) }}", first.name))
    }

    /// An array that a loop collects, or that grows in one.
    fn collection(&mut self) -> Option<String> {
        let (name, kind, size) = (self.name("c"), self.kind(), self.size(&[]).filter(|size| size.len < 5000)?);
        let text = self.part("collection", |this| {
            let binder = this.bind_index(size)?.0;
            this.scope.can_break = false;
            let (before, item) = (this.statements(1..2).join("\n"), this.scalar(kind));
            Some(match this.choices.one_in(2) {
                true => format!(
                    "{name} := [{}][:0]; ∀ {binder}: {{ {before}\n{name} := append({name}, {item}) }}",
                    if kind == Kind::Real { "0.0" } else { "0" }
                ),
                false => format!("∀ {binder}: {{ {before}\n{name} := {item} }}"),
            })
        })?;
        self.bind(&name, kind, &[size], false);
        Some(text)
    }

    fn table(&mut self) -> Option<String> {
        let (name, item, size) = (self.name("rows"), self.name("row"), self.size(&[])?);
        let made = format!(
            "{name} := table({{a: {}, b: {}}})",
            self.array(Kind::Real, &[size]),
            self.array(Kind::Int, &[size])
        );
        let each = self.part("row", |this| {
            this.spend(size.len)?;
            this.bind(&format!("{item}.a"), Kind::Real, &[], false);
            this.bind(&format!("{item}.b"), Kind::Int, &[], false);
            Some(format!("∀ {item} ∈ {name}: {item}.c := {item}.a + {}", this.real()))
        })?;
        self.bind(&format!("{name}.b"), Kind::Int, &[size], false);
        self.bind(&format!("{name}.c"), Kind::Real, &[size], false);
        Some(format!("{made}\n{each}"))
    }

    fn function(&mut self) -> Option<String> {
        let (name, shape) = (self.name("f"), self.shape());
        self.most_work = 1;
        let body = self.part("function", |this| {
            this.scope.variables.retain(|variable| !variable.can_change);
            (this.scope.is_in_function, this.scope.calculus) = (true, this.choices.below(2));
            this.bind("whole", Kind::Int, &[], false);
            this.bind("given", Kind::Real, &shape, false);
            this.bind("own", Kind::Real, &shape, true);
            let statements = this.statements(1..4).join("\n");
            let total = if shape.is_empty() { "own".to_owned() } else { format!("∑(own²) / {}", elements(&shape)) };
            format!("own := given\n{statements}\ntanh({total} + {})", this.real())
        });
        self.scope.functions.push(Function { name: name.clone(), shape, work: self.most_work });
        Some(format!("{name}(given, whole) := {{ {body} }}"))
    }

    fn derivative(&mut self) -> Option<String> {
        let by = self.variable(|each| each.kind == Kind::Real && !each.can_change && !each.name.contains('.'))?;
        let of = self.variable(|each| each.kind == Kind::Real)?;
        let (name, shape) = (self.name("slope"), [&of.shape[..], &by.shape].concat());
        let (of, shape) = match of.shape.is_empty() || elements(&shape) <= 100 {
            true => (of.name, shape),
            false => (format!("∑(sin({})) / {}", of.name, elements(&of.shape)), by.shape),
        };
        self.bind(&name, Kind::Real, &shape, false);
        Some(format!("{name} := tanh(∂({of})/∂{})", by.name))
    }

    /// The gradient along a direction is the derivative by a step in that direction.
    fn both_modes(&mut self) -> Option<String> {
        let definition = self.function()?;
        let Function { name, shape, .. } = self.scope.functions.last()?.clone();
        let [at, along, step, result] = ["at", "along", "step", MUST_VANISH].map(|prefix| self.name(prefix));
        (!shape.is_empty() && !self.has_nan).then(|| {
            let sizes = list(&shape);
            format!(
                "{definition}\n{at} := uniform([{sizes}]); {along} := uniform([{sizes}]); {step} := 0.0\n\
                 ⭐ {result} := ∑(∂{name}({at}, 3)/∂{at} × {along}) - ∂{name}({at} + {step} × {along}, 3)/∂{step}"
            )
        })
    }
}
