//! A run's table of distinct texts. An element of type `Text` is a position in it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::bytes::{Bytes, OutOfMemory};
use crate::value::TextArray;

/// The longest text that a program may make.
pub const MAX_TEXT_BYTES: usize = 64 << 20;

pub struct Texts {
    items: Vec<Arc<str>>,
    codes: FxHashMap<Arc<str>, u32>,
    /// How many outlast an execution: the plan's and the inputs'.
    kept: usize,
}

impl Texts {
    /// The first text is empty, so that zeroed memory holds a text.
    pub fn new(first: &[String]) -> Self {
        let mut items: Vec<Arc<str>> = first.iter().map(|text| text.as_str().into()).collect();
        if items.is_empty() {
            items.push("".into());
        }
        Texts { codes: items.iter().cloned().zip(0..).collect(), kept: items.len(), items }
    }

    pub fn get(&self, code: u32) -> &str {
        &self.items[code as usize]
    }

    pub fn code(&mut self, text: &str) -> u32 {
        if let Some(&code) = self.codes.get(text) {
            return code;
        }
        let (code, text) = (self.items.len() as u32, Arc::<str>::from(text));
        self.items.push(text.clone());
        self.codes.insert(text, code);
        code
    }

    /// The elements of an array of texts, as kernels see them.
    pub fn encode(&mut self, array: &TextArray) -> Result<Bytes, OutOfMemory> {
        let ours: Vec<u32> = array.table().iter().map(|text| self.code(text)).collect();
        let mut bytes = Bytes::zeroed(size_of_val(array.codes()))?;
        for (code, &theirs) in bytes.items_mut().iter_mut().zip(array.codes()) {
            *code = ours[theirs as usize];
        }
        Ok(bytes)
    }

    /// Makes the texts so far outlast [`Texts::reset`].
    pub fn keep(&mut self) {
        self.kept = self.items.len();
    }

    pub fn reset(&mut self) {
        for text in self.items.drain(self.kept..) {
            self.codes.remove(&text);
        }
    }
}
