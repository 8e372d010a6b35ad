//! Arrays of text.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Value, ValueError, check_count};

/// A rectangular, row-major array of texts. A single text has the empty shape. Cloning shares the elements.
#[derive(Clone)]
pub struct TextArray {
    shape: Arc<[usize]>,
    // A column of a table mostly repeats a few texts, so each is held once.
    table: Arc<Vec<String>>,
    codes: Arc<Vec<u32>>,
}

impl TextArray {
    /// `items` are in row-major order.
    pub fn new(shape: &[usize], items: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, ValueError> {
        let vector = Self::from_iter(items);
        check_count(shape, vector.len())?;
        Ok(TextArray { shape: shape.into(), ..vector })
    }

    /// Element `k` is `table[codes[k]]`. Entries of the table may repeat, or go unused.
    ///
    /// # Panics
    /// If a code is outside the table.
    #[doc(hidden)]
    pub fn from_codes(shape: &[usize], table: Vec<String>, codes: Vec<u32>) -> Result<Self, ValueError> {
        check_count(shape, codes.len())?;
        assert!(codes.iter().all(|&code| (code as usize) < table.len()), "a code is outside the table of texts");
        Ok(TextArray { shape: shape.into(), table: table.into(), codes: codes.into() })
    }

    /// See [`TextArray::from_codes`].
    #[doc(hidden)]
    pub fn table(&self) -> &[String] {
        &self.table
    }

    /// See [`TextArray::from_codes`].
    #[doc(hidden)]
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of texts, over all axes.
    pub fn len(&self) -> usize {
        self.codes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.codes.is_empty()
    }

    /// The text at a row-major position.
    pub fn get(&self, index: usize) -> Option<&str> {
        Some(&self.table[*self.codes.get(index)? as usize])
    }

    /// The texts in row-major order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.codes.iter().map(|&code| self.table[code as usize].as_str())
    }
}

/// Gives each distinct text a code, counting from 0.
#[derive(Default)]
pub(crate) struct Interner(FxHashMap<String, u32>);

impl Interner {
    pub fn code(&mut self, text: &str) -> u32 {
        if let Some(&code) = self.0.get(text) {
            return code;
        }
        let code = self.0.len() as u32;
        self.0.insert(text.to_owned(), code);
        code
    }

    pub fn into_table(self) -> Vec<String> {
        let mut table = vec![String::new(); self.0.len()];
        for (text, code) in self.0 {
            table[code as usize] = text;
        }
        table
    }
}

impl<S: AsRef<str>> FromIterator<S> for TextArray {
    fn from_iter<I: IntoIterator<Item = S>>(items: I) -> Self {
        let mut interner = Interner::default();
        let codes: Vec<u32> = items.into_iter().map(|item| interner.code(item.as_ref())).collect();
        TextArray { shape: [codes.len()].into(), table: interner.into_table().into(), codes: codes.into() }
    }
}

impl From<String> for TextArray {
    fn from(text: String) -> Self {
        TextArray { shape: [].into(), table: vec![text].into(), codes: vec![0].into() }
    }
}

impl From<&str> for TextArray {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl<S: AsRef<str>> From<Vec<S>> for TextArray {
    fn from(items: Vec<S>) -> Self {
        items.into_iter().collect()
    }
}

impl PartialEq for TextArray {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape && self.iter().eq(other.iter())
    }
}

impl fmt::Debug for TextArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "text{:?} {}", self.shape, Value::from(self.clone()).quoted())
    }
}
