//! The softmax of one row, taken a stretch of its scores at a time.

use std::ops::{Add, Div, Mul, Sub};

use crate::cpu::machine::{InstructionSet, Vectorized, end_chunk};
use crate::cpu::math::{self, Double, Single};
use crate::scalar::Scalar;

/// Maxima and sums are kept in this many lanes, whatever the processor's vectors hold.
const LANES: usize = 16;

pub trait Float:
    Copy
    + PartialOrd
    + From<f32>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Send
    + 'static
{
    const TYPE: Scalar;

    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    fn exponential<const FMA: bool>(self) -> Self;
}

macro_rules! floats {
    ($($ty:ty, $scalar:ident, $real:ident;)*) => {$(
        impl Float for $ty {
            const TYPE: Scalar = Scalar::$scalar;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $ty
            }

            #[inline(always)]
            fn wide(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn exponential<const FMA: bool>(self) -> Self {
                math::exp($real::<FMA>(self)).0
            }
        }
    )*};
}

floats!(f32, F32, Single; f64, F64, Double;);

#[derive(Clone, Copy)]
pub struct Row<T> {
    /// The greatest score so far that is a number, or 0 if the scores are not shifted.
    greatest: T,
    /// Of the weights so far.
    pub sum: T,
}

impl<T: Float> Row<T> {
    pub fn new(is_shifted: bool) -> Self {
        Row { greatest: T::of(if is_shifted { f64::NEG_INFINITY } else { 0.0 }), sum: T::of(0.0) }
    }

    /// Whether a score of this size would have any weight.
    pub fn would_weigh(&self, score: f64) -> bool {
        (T::of(score) - self.shift()).exponential::<false>() != T::of(0.0)
            || (score.is_finite() && self.greatest.wide().is_infinite())
    }

    /// Turns scores into weights, and scales the totals of the earlier ones to match.
    pub fn weigh(&mut self, scores: &mut [T], totals: &mut [T], is_shifted: bool, instructions: InstructionSet) {
        instructions.run(Weigh { row: self, scores, totals, is_shifted });
    }

    /// Takes in a row over other keys. Gives the factors for the totals of each.
    pub fn join(&mut self, other: &Self) -> [T; 2] {
        let own = self.raise(other.greatest);
        let theirs = (other.greatest - self.shift()).exponential::<false>();
        self.sum = self.sum + other.sum * theirs;
        [own, theirs]
    }

    #[inline(always)]
    fn shift(&self) -> T {
        if self.greatest == T::of(f64::NEG_INFINITY) { T::of(0.0) } else { self.greatest }
    }

    /// Gives the factor by which that shrinks the weights so far.
    #[inline(always)]
    fn raise(&mut self, score: T) -> T {
        let before = self.greatest;
        self.greatest = greater(before, score);
        let shrink = if self.greatest == before { T::of(1.0) } else { (before - self.shift()).exponential::<false>() };
        self.sum = self.sum * shrink;
        shrink
    }
}

/// A NaN is passed over here, and shows in its weight.
#[inline(always)]
fn greater<T: Float>(so_far: T, score: T) -> T {
    if score > so_far { score } else { so_far }
}

struct Weigh<'a, T> {
    row: &'a mut Row<T>,
    scores: &'a mut [T],
    totals: &'a mut [T],
    is_shifted: bool,
}

impl<T: Float> Vectorized for Weigh<'_, T> {
    #[inline(always)]
    fn run<const FMA: bool>(self) {
        let Weigh { row, scores, totals, is_shifted } = self;
        if is_shifted {
            let shrink = row.raise(fold(scores, row.greatest, greater));
            totals.iter_mut().for_each(|total| *total = *total * shrink);
        }
        let shift = row.shift();
        for score in &mut *scores {
            *score = (*score - shift).exponential::<FMA>();
        }
        row.sum = row.sum + fold(scores, T::of(0.0), |a, b| a + b);
    }
}

#[inline(always)]
fn fold<T: Float>(items: &[T], start: T, combine: impl Fn(T, T) -> T) -> T {
    let (chunks, mut lanes) = (items.chunks_exact(LANES), [start; LANES]);
    let rest = chunks.remainder();
    for chunk in chunks {
        for (lane, &item) in lanes.iter_mut().zip(chunk) {
            *lane = combine(*lane, item);
        }
        end_chunk();
    }
    lanes.iter().chain(rest).copied().fold(start, combine)
}
