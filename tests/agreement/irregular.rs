//! Work whose size or number of steps differs from turn to turn, and so may fit no kernel.

use crate::scope::{Kind, Size, Variable, Writer};

impl Writer<'_> {
    pub fn irregular(&mut self, kind: Kind) -> Option<String> {
        let value = match self.choices.below(6) {
            0 | 1 => self.of_a_prefix(kind)?,
            2 => self.halved(kind)?,
            3 => self.recursion(kind)?,
            4 => self.early_return(kind)?,
            _ => self.until_break(kind)?,
        };
        Some(if kind == Kind::Real { format!("tanh({value})") } else { format!("(({value}) mod 31)") })
    }

    fn cut(&mut self, size: Size) -> String {
        format!("clamp({}, 0, {size})", self.int())
    }

    fn of_a_prefix(&mut self, kind: Kind) -> Option<String> {
        let size = self.size(&[])?;
        let prefix = format!("{}[:{}]", self.array(kind, &[size]), self.cut(size));
        let changed = match self.choices.below(4) {
            0 => format!("cumsum({prefix})"),
            1 => format!("sort({prefix})[::2]"),
            2 => format!("reverse({prefix})[1:]"),
            _ => format!("concat({prefix}, {})[1::3]", self.array(kind, &[size])),
        };
        Some(if kind == Kind::Real { format!("∑({changed}) / ({size} + 1)²") } else { format!("∑({changed})") })
    }

    fn halved(&mut self, kind: Kind) -> Option<String> {
        let (size, rest, half) = (self.size(&[])?, self.name("h"), self.name("m"));
        let pairs = format!("({rest}[:{half}] + {rest}[-{half}:])");
        let pairs = if kind == Kind::Real { format!("{pairs} / 2") } else { format!("{pairs} mod 29") };
        Some(format!(
            "{{ {rest} := {}\nWHILE length({rest}) > 1: {{ {half} := div(length({rest}), 2); {rest} := {pairs} }}\n∑({rest}) }}",
            self.array(kind, &[size])
        ))
    }

    /// Opens a function that is run up to four times, and gives its name and those of an integer and a value.
    fn inner_function(&mut self, kind: Kind) -> Option<[String; 3]> {
        let names = ["g", "k", "a"].map(|prefix| self.name(prefix));
        self.spend(4)?;
        self.seal();
        self.scope.is_in_function = true;
        self.bind(&names[1], Kind::Int, &[], false);
        self.bind(&names[2], kind, &[], false);
        Some(names)
    }

    fn recursion(&mut self, kind: Kind) -> Option<String> {
        // A gradient repeats a recursion for each number that it captures, so those must be few.
        (kind == Kind::Int || self.sizes.iter().all(|size| size.len <= 33)).then_some(())?;
        let (depth, first) = (self.int(), self.scalar(kind));
        let [name, left, given] = self.inner_function(kind)?;
        let (term, inner) = (self.scalar(kind), format!("{name}({left} - 1, {given})"));
        let step = if kind == Kind::Real { format!("tanh({inner} + {term})") } else { format!("{inner} + {term}") };
        Some(format!(
            "{{ {name}({left}, {given}) := {{ IF {left} ≤ 0 → {given} ELSE {step} }}\n{name}({depth} mod 4, {first}) }}"
        ))
    }

    fn early_return(&mut self, kind: Kind) -> Option<String> {
        let (first, otherwise) = (self.scalar(kind), self.scalar(kind));
        let [name, turn, given] = self.inner_function(kind)?;
        let (condition, found) = (self.condition(), self.scalar(kind));
        Some(format!(
            "{{ {name}({given}) := {{ ∀ {turn} ∈ 0..<4: {{ IF {condition}: {{ RETURN {found} }} }}\n{given} }}\n\
             {name}({first}) + {otherwise} }}"
        ))
    }

    fn until_break(&mut self, kind: Kind) -> Option<String> {
        let (turn, last, limit) = (self.name("k"), self.name("s"), self.int());
        self.spend(4)?;
        self.seal();
        self.bind(&turn, Kind::Int, &[], false);
        Some(format!(
            "{{ {turn} := 0\n⟲: {{ {turn} += 1; {last} := {}\nIF {turn} ≥ {limit} mod 4: {{ BREAK }} }}\n{last} }}",
            self.scalar(kind)
        ))
    }

    /// The target and the value of an update to as many items as the data says.
    pub fn irregular_update(&mut self, variable: &Variable) -> Option<(String, String)> {
        let (name, &first) = (&variable.name, variable.shape.first()?);
        Some(if self.choices.one_in(2) {
            (format!("{name}[{} mod 3 = 0]", self.array(Kind::Int, &[first])), self.scalar(variable.kind))
        } else {
            let end = self.index(first)?;
            (format!("{name}[:{end}]"), format!("{}[:{end}]", self.array(variable.kind, &variable.shape)))
        })
    }
}
