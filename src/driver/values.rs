//! Values by name, as they go into a program and come out.

use std::ops::Index;

use shimmer_runtime::value::Value;

/// Values for a program's `ATTN` inputs. Cloning shares their elements.
#[derive(Clone, Debug, Default)]
pub struct Inputs(pub(super) Vec<(String, Value)>);

impl Inputs {
    /// No inputs, which serves a program whose inputs all have defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an input, or replaces an earlier one of that name.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.0.push((name.into(), value.into()));
        self
    }
}

impl<N: Into<String>, V: Into<Value>> FromIterator<(N, V)> for Inputs {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(inputs: I) -> Self {
        inputs.into_iter().fold(Inputs::new(), |inputs, (name, value)| inputs.with(name, value))
    }
}

/// A program's `⭐` outputs, in the order written.
#[derive(Clone, Debug, PartialEq)]
pub struct Outputs(pub(super) Vec<(String, Value)>);

impl Outputs {
    /// The output of this name. `\theta` and `θ` are one name, as they are in a program.
    pub fn get(&self, name: &str) -> Option<&Value> {
        let name = crate::syntax::normalize(name);
        self.iter().find_map(|(own, value)| (*own == *name).then_some(value))
    }

    /// Each output with its name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }
}

/// # Panics
/// If there is no such output.
impl Index<&str> for Outputs {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        self.get(name).unwrap_or_else(|| panic!("the program has no output named `{name}`"))
    }
}
