//! The choices from which a program is made. Any list of them makes a well-typed program, and smaller ones a simpler
//! program. So a failure shrinks by editing the list.

use std::ops::Range;

#[derive(Clone, Default)]
pub struct Choices {
    pub made: Vec<u32>,
    /// The choices that went into each statement and expression, and what sort of part that was.
    pub parts: Vec<(&'static str, Range<usize>)>,
    given: Vec<u32>,
    /// The state of a SplitMix64 generator. Without one, choices past those given are 0.
    state: Option<u64>,
}

impl Choices {
    pub fn random(seed: u64) -> Self {
        Choices { state: Some(seed.wrapping_mul(0xd134_2543_de82_ef95)), ..Default::default() }
    }

    pub fn replay(given: Vec<u32>) -> Self {
        Choices { given, ..Default::default() }
    }

    pub fn below(&mut self, count: usize) -> usize {
        let drawn = self.state.as_mut().map(|state| {
            *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            ((mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb) >> 32) as u32
        });
        let choice = drawn.or(self.given.get(self.made.len()).copied()).unwrap_or(0) % count as u32;
        self.made.push(choice);
        choice as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        (!items.is_empty()).then(|| items[self.below(items.len())].clone())
    }

    pub fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split(' ').collect::<Vec<_>>()).expect("there is a word")
    }

    /// Makes the choices as few and as small as `tries` attempts can. `fails` makes a program of them, and tries it.
    pub fn shrink(mut self, mut tries: usize, mut fails: impl FnMut(&mut Choices) -> bool) -> Vec<u32> {
        let (mut next, mut has_shrunk) = (0, false);
        while tries > 0 {
            let Some(edited) = self.edits().nth(next) else {
                if !std::mem::take(&mut has_shrunk) {
                    break;
                }
                next = 0;
                continue;
            };
            let mut attempt = Choices::replay(edited);
            tries -= 1;
            if fails(&mut attempt) && (attempt.made.len(), &attempt.made) < (self.made.len(), &self.made) {
                (self, has_shrunk) = (attempt, true);
            } else {
                next += 1;
            }
        }
        self.made
    }

    /// Each part dropped, made the simplest of its sort, or replaced by a part within it; then each choice made less.
    fn edits(&self) -> impl Iterator<Item = Vec<u32>> {
        let with = |part: &Range<usize>, new: &[u32]| [&self.made[..part.start], new, &self.made[part.end..]].concat();
        let mut parts: Vec<_> = self.parts.iter().filter(|(_, part)| part.len() > 1).collect();
        parts.sort_by_key(|(_, part)| (part.start, std::cmp::Reverse(part.end)));
        let of_part = move |(sort, part): &(&'static str, Range<usize>)| {
            let is_within = |(other, inner): &&(&str, Range<usize>)| {
                other == sort && inner != part && part.start <= inner.start && inner.end <= part.end
            };
            let inner = self.parts.iter().rev().filter(is_within).take(3);
            let simplest: [&[u32]; 2] = [&[], &[0]];
            simplest
                .into_iter()
                .chain(inner.map(|(_, inner)| &self.made[inner.clone()]))
                .map(|new| with(part, new))
                .collect::<Vec<_>>()
        };
        let lessened = self.made.iter().enumerate().filter(|(_, choice)| **choice > 0);
        let lessened = lessened
            .flat_map(move |(at, &choice)| [0, choice / 2, choice - 1].map(|less| with(&(at..at + 1), &[less])));
        parts.into_iter().flat_map(of_part).chain(lessened)
    }
}
