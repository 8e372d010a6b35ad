//! Scalar expressions. A form that does not fit the scope gives `None`, and a constant stands in for it.

use crate::scope::{Function, Kind, Size, Writer, elements, list};

impl Writer<'_> {
    pub fn scalar(&mut self, kind: Kind) -> String {
        if kind == Kind::Real { self.real() } else { self.int() }
    }

    pub fn real(&mut self) -> String {
        self.part("real", Self::real_form).unwrap_or_else(|| "0.75".to_owned())
    }

    pub fn int(&mut self) -> String {
        self.part("int", Self::int_form).unwrap_or_else(|| "2".to_owned())
    }

    pub fn condition(&mut self) -> String {
        self.part("condition", Self::condition_form).unwrap_or_else(|| "true".to_owned())
    }

    /// A function of one real, or of each in an array, that is smooth or has kinks.
    pub fn function_of(&mut self, x: &str, is_smooth: bool) -> String {
        const SMOOTH: [&str; 14] = [
            "sin(@)",
            "cos(@)",
            "tanh(@)",
            "exp(-(@)²)",
            "sqrt(1 + (@)²)",
            "log(1 + (@)²)",
            "atan(@)",
            "sigmoid(@)",
            "(1 + (@)²)^-1.5",
            "erf(@)",
            "(1 / (2 + cos(@)))",
            "expm1(tanh(@))",
            "re(exp(im × (@)) / (2 + im))",
            "(-(@))",
        ];
        const KINKED: [&str; 4] = ["abs(@)", "relu(@)", "clamp(@, -0.4321, 0.6789)", "max(@, 0.1234)"];
        let functions = if is_smooth { SMOOTH.to_vec() } else { [&SMOOTH[..], &KINKED].concat() };
        format!("({})", functions[self.choices.below(functions.len())].replace('@', x))
    }

    /// An operation on two numbers or arrays, whose result is no larger than they are.
    pub fn combined(&mut self, kind: Kind, a: &str, b: &str) -> String {
        let forms: &[&str] = match kind {
            Kind::Real => &[
                "@ + #",
                "@ - #",
                "@ × #",
                "@ × #",
                "@ / (1 + (#)²)",
                "max(@, 0.93 × # + 0.0123)",
                "atan2(@, 2 + cos(#))",
            ],
            Kind::Int => &[
                "@ + #",
                "@ - #",
                "(@ × #) mod 23",
                "div(@, 1 + abs(#))",
                "min(@, #)",
                "max(@, #)",
                "(@) ⊕ (#)",
                "(@) & (#)",
                "int(u8(@) × u8(#) + 200)",
                "int(i32(@) - i32(#))",
                "(@) % (-1 - abs(#))",
            ],
        };
        let form = forms[self.choices.below(forms.len())];
        let (before, after) = form.split_once('#').expect("a form has two operands");
        format!("({}{b}{after})", before.replace('@', a))
    }

    fn real_form(&mut self) -> Option<String> {
        Some(match self.form(6, 32) {
            0 => return None,
            1 if self.has_nan => format!("(IF {} → nan ELSE 0.5)", self.condition()),
            1 => self.choices.word("1.0 0.0 (-1.25) 0.3 2.0").to_owned(),
            2..=5 => self.element(Kind::Real)?,
            6 => format!("(real({} mod 7) / 4)", self.int()),
            7..=9 => {
                let x = self.real();
                self.function_of(&x, false)
            }
            10..=14 => {
                let (a, b) = (self.real(), self.real());
                self.combined(Kind::Real, &a, &b)
            }
            15 | 16 => self.choice(Kind::Real),
            17..=19 => self.binder(Kind::Real)?,
            20 => self.whole(Kind::Real)?,
            21 => self.neighbour(Kind::Real)?,
            22 => self.braces(Kind::Real),
            23 => {
                let function = self.choices.pick(&self.scope.functions.clone())?;
                self.call(&function)?
            }
            24 if self.scope.calculus < 2 => {
                let (at, x) = (self.real(), self.name("t"));
                self.scope.calculus += 1;
                self.bind(&x, Kind::Real, &[], false);
                format!("tanh(∇({x} ↦ {x} × {})({at}))", self.real())
            }
            25 if self.scope.calculus == 0 && !self.has_nan && self.choices.one_in(3) => self.integral()?,
            26 if !self.scope.is_in_function && self.scope.calculus == 0 => {
                self.choices.word("uniform() normal()").to_owned()
            }
            27 => {
                format!("{{p: {}, q: ({}, {})}}.{}", self.real(), self.real(), self.int(), self.choices.word("p q[0]"))
            }
            28 => format!("[{}][{} mod 3]", list([self.real(), self.real(), self.real()]), self.int()),
            30 | 31 => self.irregular(Kind::Real)?,
            _ => self.element(Kind::Real)?,
        })
    }

    fn int_form(&mut self) -> Option<String> {
        Some(match self.form(6, 21) {
            0 => return None,
            1 => self.choices.word("0 1 3 (-2) 7 n0 n1").to_owned(),
            2 | 3 => self.choices.pick(&self.scope.indices.clone())?.0,
            4..=6 => self.element(Kind::Int)?,
            7..=11 => {
                let (a, b) = (self.int(), self.int());
                self.combined(Kind::Int, &a, &b)
            }
            12 => self.choice(Kind::Int),
            13 | 14 => self.binder(Kind::Int)?,
            15 => self.whole(Kind::Int)?,
            16 => self.neighbour(Kind::Int)?,
            17 => self.braces(Kind::Int),
            18 => format!("⌊real({}) / 4⌋", self.int()),
            20 => self.irregular(Kind::Int)?,
            _ => format!("int({})", self.condition()),
        })
    }

    fn condition_form(&mut self) -> Option<String> {
        Some(match self.form(4, 9) {
            0 => return None,
            1 => format!("({} mod 3 = 1)", self.int()),
            2..=4 => format!("({} {} {})", self.int(), self.choices.word("< ≤ = ≠ >"), self.int()),
            5 => format!("({} {} {})", self.condition(), self.choices.word("∧ ∨"), self.condition()),
            6 => format!("(¬{})", self.condition()),
            7 => format!("isnan({})", self.real()),
            _ => {
                let size = self.size(&[])?;
                format!("({} {}: {})", self.choices.word("∀ ∃"), self.bind_index(size)?.0, self.condition())
            }
        })
    }

    pub fn call(&mut self, function: &Function) -> Option<String> {
        self.spend(function.work.max(elements(&function.shape)))?;
        Some(format!("{}({}, {})", function.name, self.array(Kind::Real, &function.shape), self.int()))
    }

    fn choice(&mut self, kind: Kind) -> String {
        format!("(IF {} → {} ELSE {})", self.condition(), self.scalar(kind), self.scalar(kind))
    }

    /// An index that is in range whenever it is reached.
    pub fn index(&mut self, size: Size) -> Option<String> {
        let own: Vec<String> =
            self.scope.indices.iter().rev().filter(|(_, of)| *of == size).map(|(name, _)| name.clone()).collect();
        Some(match (self.choices.pick(&own), self.choices.below(10)) {
            (Some(index), 0..=5) => index,
            (Some(index), 6) => format!("{size} - 1 - {index}"),
            (Some(index), 7) => format!("({index} + {}) mod {size}", 1 + self.choices.below(2)),
            (Some(index), 8) => {
                [format!("max({index} - 1, 0)"), format!("div({index}, 2)")][self.choices.below(2)].clone()
            }
            (None, _) if size.len == 0 => return None,
            (None, 0..=2) => self.choices.word("0 -1").to_owned(),
            _ => format!("{} mod {size}", self.int()),
        })
    }

    pub fn indices(&mut self, shape: &[Size]) -> Option<Vec<String>> {
        shape.iter().map(|&size| self.index(size)).collect()
    }

    fn element(&mut self, kind: Kind) -> Option<String> {
        let variable = self.variable(|variable| variable.kind == kind)?;
        let indices = self.indices(&variable.shape)?;
        Some(if indices.is_empty() { variable.name } else { format!("{}[{}]", variable.name, list(indices)) })
    }

    /// A read that only its guard keeps in range.
    fn neighbour(&mut self, kind: Kind) -> Option<String> {
        let ((index, _), by) = (self.choices.pick(&self.scope.indices.clone())?, self.choices.word("+1 -1 +2"));
        let variable = self.variable(|variable| variable.kind == kind && !variable.shape.is_empty())?;
        let (mut indices, axis) = (self.indices(&variable.shape)?, self.choices.below(variable.shape.len()));
        indices[axis] = format!("{index} {by}");
        let guard = format!("0 ≤ {} < {}", indices[axis], variable.shape[axis]);
        Some(format!("(IF {guard} → {}[{}] ELSE {})", variable.name, list(indices), self.scalar(kind)))
    }

    fn binder(&mut self, kind: Kind) -> Option<String> {
        let size = self.size(&[])?;
        let limit = self.choices.one_in(6).then(|| self.int());
        let (mut binder, index) = self.bind_index(size)?;
        let mut is_whole = size.len > 0;
        if let Some(limit) = limit {
            (binder, is_whole) = (format!("{index} ∈ 0..<clamp({limit}, 0, {size})"), false);
        }
        match self.choices.below(7) {
            5 => (binder, is_whole) = (format!("{binder} where {}", self.condition()), false),
            6 => {
                let other = self.size(&[])?;
                (binder, is_whole) = (format!("{binder}, {}", self.bind_index(other)?.0), is_whole && other.len > 0);
                let term = self.scalar(kind);
                return Some(match kind {
                    Kind::Real if is_whole => format!("(mean {binder}: {term})"),
                    Kind::Real => format!("(∑ {binder}: {term})"),
                    Kind::Int => format!("((∑ {binder}: {term}) mod 31)"),
                });
            }
            _ => {}
        }
        let term = self.scalar(kind);
        Some(match (kind, self.choices.below(6)) {
            (_, 3) if is_whole => format!("({} {binder}: {term})", self.choices.word("max min")),
            (Kind::Real, 4) if is_whole => format!("(logsumexp {binder}: {term})"),
            (Kind::Real, 5) => format!("(∏ {binder}: (1 + tanh({term}) / ({size} + 1)))"),
            (Kind::Real, _) => format!("((∑ {binder}: {term}) / ({size} + 1))"),
            (Kind::Int, 4) if is_whole => format!("({} {binder}: {term})", self.choices.word("argmax argmin")),
            (Kind::Int, _) => format!("((∑ {binder}: {term}) mod 31)"),
        })
    }

    /// A whole array, reduced.
    fn whole(&mut self, kind: Kind) -> Option<String> {
        let shape = self.shape();
        let (&first, count) = (shape.first()?, elements(&shape));
        let array = self.array(kind, &shape);
        Some(match (kind, self.choices.below(4)) {
            (Kind::Real, 1) => format!("tanh(∑({array}[{} mod 2 = 0]) / {count})", self.array(Kind::Int, &[first])),
            (Kind::Real, 2) if shape.iter().all(|size| size.len > 0) => {
                format!("{}({array})", self.choices.word("mean var max median"))
            }
            (Kind::Real, 3) => format!("(√(1 + ‖{array}‖² / {count}))"),
            (Kind::Real, _) => format!("(∑({array}) / {count})"),
            (Kind::Int, 1) => format!("length(unique(flatten({array})))"),
            (Kind::Int, 2) => format!("count({array} > 1)"),
            (Kind::Int, _) => format!("(∑({array}) mod 31)"),
        })
    }

    /// Statements of its own, wherever it stands.
    fn braces(&mut self, kind: Kind) -> String {
        self.seal();
        let (name, first) = (self.name("s"), self.scalar(kind));
        self.bind(&name, kind, &[], true);
        format!("{{ {name} := {first}\n{}\n{name} + {} }}", self.statements(1..3).join("\n"), self.scalar(kind))
    }

    fn integral(&mut self) -> Option<String> {
        self.spend(100)?;
        self.scope.calculus += 2;
        let t = self.name("t");
        let inner = format!("{t} × tanh({}) + {}", self.real(), self.real());
        let integrand = self.function_of(&inner, true);
        Some(match self.choices.below(3) {
            0 => format!("(∫ {integrand} d{t} from 0 to 1)"),
            1 => format!("(∫ {integrand} d{t} from -2 to tanh({}))", self.real()),
            _ => format!("(∫ {integrand} × exp(-{t}²) d{t} from 0 to ∞)"),
        })
    }
}
