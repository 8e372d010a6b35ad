//! The comments in which a program says what it must do. `tests/programs/README.md` lists them.

use serde_json::Value;

#[derive(Clone, Default)]
pub struct Expectations {
    pub arguments: Vec<String>,
    pub tolerance: f64,
    pub outputs: Vec<(String, Value)>,
    pub stdout: Vec<String>,
    /// Each with its severity.
    pub diagnostics: Vec<(String, Remark)>,
    pub failures: Vec<Remark>,
    /// Bounds on the figures of `bench --json`.
    pub limits: Vec<(String, f64)>,
    /// It has so many kernels that only its optimized form is tried, and they are compiled only to be run.
    pub is_heavy: bool,
    pub needs_subnormals: bool,
}

/// A line of the program, and words that what is said of it must have.
#[derive(Clone)]
pub struct Remark {
    pub line: u64,
    pub words: Vec<String>,
}

impl Expectations {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut expected = Expectations {
            tolerance: 1e-9,
            is_heavy: text.lines().any(|line| line == "// heavy"),
            needs_subnormals: text.lines().any(|line| line == "// needs subnormals"),
            ..Default::default()
        };
        let mut count = 0;
        for line in text.lines() {
            let understood = match line.strip_prefix("// ").and_then(|comment| comment.split_once(' ')) {
                Some(("args", words)) => {
                    expected.arguments.extend(words.split_whitespace().map(str::to_owned));
                    Some(())
                }
                Some(("tolerance", number)) => number.parse().ok().map(|number| expected.tolerance = number),
                Some(("expect", what)) => expected.add(what).inspect(|()| count += 1),
                _ => Some(()),
            };
            understood.ok_or_else(|| format!("this cannot be read: {line}"))?;
        }
        if count == 0 { Err("the program expects nothing".to_owned()) } else { Ok(expected) }
    }

    pub fn is_refused(&self) -> bool {
        self.diagnostics.iter().any(|(severity, _)| severity == "error")
    }

    fn add(&mut self, what: &str) -> Option<()> {
        let (name, rest) = what.split_once(' ')?;
        match name {
            "stdout" => self.stdout.push(rest.to_owned()),
            _ if rest.starts_with("= ") => self.outputs.push((name.to_owned(), serde_json::from_str(&rest[2..]).ok()?)),
            _ if rest.starts_with("<= ") => self.limits.push((name.to_owned(), rest[3..].parse().ok()?)),
            "error" | "warning" => self.diagnostics.push((name.to_owned(), Remark::parse(rest)?)),
            "failure" => self.failures.push(Remark::parse(rest)?),
            _ => return None,
        }
        Some(())
    }
}

impl Remark {
    fn parse(text: &str) -> Option<Self> {
        let (line, words) = text.split_once(':')?;
        Some(Remark { line: line.parse().ok()?, words: words.split('|').map(|word| word.trim().to_owned()).collect() })
    }
}

/// An integer is never a float. The tolerance is relative, or absolute where 0 is expected.
pub fn same(got: &Value, want: &Value, tolerance: f64) -> bool {
    match (got, want) {
        (Value::Array(got), Value::Array(want)) => {
            got.len() == want.len() && got.iter().zip(want).all(|(got, want)| same(got, want, tolerance))
        }
        (Value::Object(got), Value::Object(want)) => {
            let has = |(name, want): (&String, &Value)| got.get(name).is_some_and(|got| same(got, want, tolerance));
            got.len() == want.len() && want.iter().all(has)
        }
        _ => match (got.as_f64().filter(|_| got.is_f64()), want.as_f64().filter(|_| want.is_f64())) {
            (Some(got), Some(want)) => (got - want).abs() <= tolerance * if want == 0.0 { 1.0 } else { want.abs() },
            _ => got == want,
        },
    }
}
