//! Buffers and shared arrays, which WGSL sees as words, and private arrays, which keep their types.

use rustc_hash::FxHashMap;
use shimmer_runtime::scalar::{Monoid, Scalar};
use shimmer_runtime::wgsl::{FIRST_SCALAR, bound_buffers, declare_buffer};

use super::expression::{binary, parameter};
use super::types::{from_bits, from_pair, to_bits, to_pair, type_name};
use crate::codegen::text::{Text, memory_name};
use crate::kernel::{Kernel, Memory, Stmt, walk};

/// What a memory is declared as an array of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cell {
    Element,
    /// 1, 2 or 4.
    Words(usize),
    /// A word that lanes accumulate into, or write a part of.
    Atomic,
}

impl Cell {
    fn words(self) -> usize {
        if let Cell::Words(count) = self { count } else { 1 }
    }

    fn name(self) -> String {
        match self {
            Cell::Words(count @ 2..) => format!("vec{count}<u32>"),
            Cell::Atomic => "atomic<u32>".to_owned(),
            _ => "u32".to_owned(),
        }
    }
}

pub struct Layout {
    name: String,
    element: Scalar,
    /// The room that an element has. In a shared array it is at least a word.
    bytes: usize,
    cell: Cell,
    /// The word of the pack at which it starts, if it lies there.
    start: Option<String>,
}

pub struct Layouts<'a> {
    kernel: &'a Kernel,
    /// For each memory, how many elements each access takes. An accumulation counts as 0.
    accesses: FxHashMap<Memory, Vec<usize>>,
}

impl<'a> Layouts<'a> {
    pub fn of(kernel: &'a Kernel) -> Self {
        let mut accesses = FxHashMap::<_, Vec<_>>::default();
        walk(&kernel.body, &mut |statement| {
            let (place, count) = match statement {
                Stmt::Load(values, place) | Stmt::Store(place, values) => (place, values.len()),
                Stmt::Accumulate(_, place, _) => (place, 0),
                _ => return,
            };
            let counts = accesses.entry(place.memory).or_default();
            counts.extend((!counts.contains(&count)).then_some(count));
        });
        Layouts { kernel, accesses }
    }

    pub fn get(&self, memory: Memory) -> Layout {
        let (kernel, element) = (self.kernel, self.kernel.element_of(memory));
        let (bytes, is_written) = match memory {
            Memory::Buffer(number) => (element.bytes(), kernel.buffers[number as usize].written),
            Memory::Local(_) => (element.bytes().max(4), true),
        };
        let widths = self.accesses.get(&memory).into_iter().flatten().map(|count| count * bytes / 4);
        // WGSL may write a part of a vector by writing all of it.
        let cell = match if is_written { widths.min() } else { widths.max().map(|words| words.max(1)) } {
            Some(0) => Cell::Atomic,
            words => Cell::Words(words.unwrap_or(1).min(4)),
        };
        let own = Layout { name: memory_name(memory), element, bytes, cell, start: None };
        match (memory, bound_buffers(kernel.buffers.len())) {
            (Memory::Local(number), _) if !kernel.locals[number as usize].shared => {
                Layout { cell: Cell::Element, ..own }
            }
            (Memory::Buffer(number), bound) if number as usize >= bound => {
                let start = parameter(FIRST_SCALAR + kernel.scalars.len() + number as usize - bound) + ".x";
                Layout { name: "pack".to_owned(), cell: Cell::Atomic, start: Some(start), ..own }
            }
            _ => own,
        }
    }

    pub fn declare_common(&self, text: &mut Text) {
        let (buffers, bound) = (&self.kernel.buffers, bound_buffers(self.kernel.buffers.len()));
        for (number, buffer) in buffers.iter().enumerate().take(bound + 1) {
            let Layout { name, cell, .. } = self.get(Memory::Buffer(number as u32));
            text.line(declare_buffer(number, &name, &cell.name(), buffer.written || number == bound));
        }
        for (number, local) in (0..).zip(&self.kernel.locals).filter(|(_, local)| local.shared) {
            let Layout { name, cell, bytes, .. } = self.get(Memory::Local(number));
            let cells = (local.len.max(1) as usize * bytes).div_ceil(4 * cell.words());
            text.line(format!("var<workgroup> {name}: array<{}, {cells}>;", cell.name()));
        }
    }

    pub fn declare_private(&self, text: &mut Text) {
        for (number, local) in (0..).zip(&self.kernel.locals).filter(|(_, local)| !local.shared) {
            let (name, ty) = (memory_name(Memory::Local(number)), type_name(local.element));
            text.line(format!("var {name}: array<{ty}, {}>;", local.len.max(1)));
        }
    }
}

/// In each method, `at` names a `u32` that is the index of the first element.
impl Layout {
    pub fn is_private(&self) -> bool {
        self.cell == Cell::Element
    }

    /// The index of the run of so many bytes in which the element lies, plus `more`.
    fn index(&self, at: &str, run_bytes: usize, more: usize) -> String {
        let own = match (self.bytes / run_bytes, run_bytes / self.bytes) {
            (1, _) => at.to_owned(),
            (0, each) => format!("{at} / {each}u"),
            (runs, _) => format!("{at} * {runs}u"),
        };
        let terms = self.start.iter().cloned().chain([own]).chain((more > 0).then(|| format!("{more}u")));
        terms.collect::<Vec<_>>().join(" + ")
    }

    fn cell(&self, at: &str, more: usize) -> String {
        format!("{}[{}]", self.name, self.index(at, 4 * self.cell.words(), more))
    }

    /// The position of an element's lowest bit in its word.
    fn shift(&self, at: &str) -> String {
        format!("({at} % {}u * {}u)", 4 / self.bytes, 8 * self.bytes)
    }

    /// The values of `count` elements. It may first write lines that they need.
    pub fn load(&self, at: &str, count: usize, text: &mut Text) -> Vec<String> {
        let (bytes, element, wanted) = (self.bytes, self.element, (count * self.bytes).div_ceil(4));
        let word = |k: usize| match self.cell {
            Cell::Atomic => format!("atomicLoad(&{})", self.cell(at, k)),
            Cell::Words(each) if each > wanted => format!("{}[({}) % {each}u]", self.cell(at, 0), self.index(at, 4, k)),
            Cell::Words(each @ 2..) => format!("{at}_{}[{}]", k / each, k % each),
            _ => self.cell(at, k),
        };
        if let Cell::Words(each @ 2..) = self.cell {
            (0..wanted / each).for_each(|k| text.line(format!("let {at}_{k} = {};", self.cell(at, k))));
        }
        let value = |k: usize| match bytes {
            _ if self.is_private() => format!("{}[{at} + {k}u]", self.name),
            8 => from_pair(element, &format!("vec2({}, {})", word(2 * k), word(2 * k + 1))),
            4 => from_bits(element, &word(k)),
            _ => {
                let shift = self.shift(&format!("({at} + {k}u)"));
                from_bits(element, &format!("extractBits({}, {shift}, {}u)", word(k * bytes / 4), 8 * bytes))
            }
        };
        (0..count).map(value).collect()
    }

    pub fn store(&self, at: &str, values: &[String], text: &mut Text) {
        if self.is_private() {
            return values
                .iter()
                .enumerate()
                .for_each(|(k, value)| text.line(format!("{}[{at} + {k}u] = {value};", self.name)));
        }
        let words: Vec<String> = match self.bytes {
            8 => values
                .iter()
                .flat_map(|value| ["x", "y"].map(|half| format!("{}.{half}", to_pair(self.element, value))))
                .collect(),
            _ => values.chunks(4 / self.bytes).map(|parts| self.word_of(parts)).collect(),
        };
        if let bits @ ..32 = 8 * values.len() * self.bytes {
            // Neither step undoes the work of a lane that writes the same.
            let (cell, shift, mask) = (self.cell(at, 0), self.shift(at), (1u32 << bits) - 1);
            text.line(format!("atomicAnd(&{cell}, ~(({mask}u ^ ({})) << {shift}));", words[0]));
            return text.line(format!("atomicOr(&{cell}, ({}) << {shift});", words[0]));
        }
        for (k, words) in words.chunks(self.cell.words()).enumerate() {
            text.line(match (self.cell, self.cell(at, k), words.join(", ")) {
                (Cell::Atomic, cell, word) => format!("atomicStore(&{cell}, {word});"),
                (Cell::Words(each @ 2..), cell, words) => format!("{cell} = vec{each}({words});"),
                (_, cell, word) => format!("{cell} = {word};"),
            });
        }
    }

    fn word_of(&self, values: &[String]) -> String {
        let part = |(k, value): (usize, &String)| match (to_bits(self.element, value), 8 * k * self.bytes) {
            (bits, 0) => bits,
            (bits, shift) => format!("({bits} << {shift}u)"),
        };
        values.iter().enumerate().map(part).collect::<Vec<_>>().join(" | ")
    }

    /// Says whether it wrote a loop. The scheduler keeps from the device what has no atomic form.
    pub fn accumulate(&self, at: &str, monoid: Monoid, value: &str, text: &mut Text) -> bool {
        let (ty, cell) = (self.element, self.cell(at, 0));
        let function = match (monoid, ty) {
            (Monoid::Add, Scalar::I32 | Scalar::U32 | Scalar::I64 | Scalar::U64)
            | (Monoid::Min | Monoid::Max, Scalar::U32) => Some(format!("atomic{monoid:?}")),
            (Monoid::And | Monoid::Or, _) if self.bytes >= 4 => Some(format!("atomic{monoid:?}")),
            _ => None,
        };
        match (function, self.bytes) {
            (Some(function), 8) => {
                text.line(format!("let parts = {};", to_pair(ty, value)));
                text.line(format!("let low = {function}(&{cell}, parts.x);"));
                if monoid == Monoid::Add {
                    // Each carry is added once, by the lane that causes it.
                    text.line("let high = parts.y + u32(low + parts.x < low);");
                    text.line(format!("if high != 0u {{ atomicAdd(&{}, high); }}", self.cell(at, 1)));
                } else {
                    text.line(format!("{function}(&{}, parts.y);", self.cell(at, 1)));
                }
            }
            (Some(function), _) => text.line(format!("{function}(&{cell}, {});", to_bits(ty, value))),
            (None, bytes) => {
                assert!(bytes <= 4, "no word holds a {ty}");
                let field = format!("{}, {}u", self.shift(at), 8 * bytes);
                text.line(format!("var word = atomicLoad(&{cell});"));
                text.open("loop");
                text.line(format!("let old = {};", from_bits(ty, &format!("extractBits(word, {field})"))));
                text.line(format!("let both = {};", binary(monoid.binary(), ty, "old", value)));
                text.line(format!("let wanted = insertBits(word, {}, {field});", to_bits(ty, "both")));
                text.line("if wanted == word { break; }");
                text.line(format!("let outcome = atomicCompareExchangeWeak(&{cell}, word, wanted);"));
                text.line("if outcome.exchanged { break; }");
                text.line("word = outcome.old_value;");
                text.close();
                return true;
            }
        }
        false
    }
}
