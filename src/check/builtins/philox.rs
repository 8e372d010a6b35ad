//! The Philox4x32-10 generator (Salmon and others, 2011) as scalar IR, and numbers made from its bits.

use crate::ir::{Binary, Constant, Graph, Id, Scalar, Unary};

const MULTIPLIERS: [i64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [i64; 2] = [0x9e37_79b9, 0xbb67_ae85];
const ROUNDS: usize = 10;

/// 128 random bits, as four `u32`. The first is the most significant.
#[derive(Clone, Copy)]
pub struct Block([Id; 4]);

fn philox(graph: &mut Graph, mut counter: [Id; 4], mut key: [Id; 2]) -> [Id; 4] {
    for _ in 0..ROUNDS {
        let mut half = |side: usize| {
            let (factor, multiplier) = (counter[2 - 2 * side], MULTIPLIERS[1 - side]);
            let high = graph.with(Binary::MulHigh, factor, multiplier);
            let mask = graph.binary(Binary::Xor, counter[2 * side + 1], key[side]);
            (graph.binary(Binary::Xor, high, mask), graph.with(Binary::Mul, factor, multiplier))
        };
        let ((a, b), (c, d)) = (half(0), half(1));
        counter = [a, b, c, d];
        key = [0, 1].map(|side| graph.with(Binary::Add, key[side], KEY_STEPS[side]));
    }
    counter
}

/// The low and the high word of a 64-bit integer.
fn words(graph: &mut Graph, integer: Id) -> [Id; 2] {
    [integer, graph.with(Binary::Shr, integer, 32)].map(|part| graph.cast(part, Scalar::U32))
}

impl Block {
    /// The block at `coordinates`, which are `int`, in the stream of this seed and place.
    ///
    /// A counter holds two coordinates. The place, and each pair before the last, only make the key for the next, so a
    /// loop's own turn costs one block however deep it is.
    pub fn at(graph: &mut Graph, seed: Id, place: u64, coordinates: &[Id]) -> Self {
        let (zero, place) = (graph.int(0), graph.constant(Constant { ty: Scalar::U64, bits: place }));
        let padding = if coordinates.is_empty() { 2 } else { coordinates.len() % 2 };
        let all = [&[zero, place], &[zero; 2][..padding], coordinates].concat();
        let (mut key, mut block) = (words(graph, seed), [zero; 4]);
        for pair in all.chunks(2) {
            // The inner one takes the words that the first round does not multiply, so that round leaves its loop.
            let (outer, inner) = (words(graph, pair[0]), words(graph, pair[1]));
            block = philox(graph, [outer[0], inner[0], outer[1], inner[1]], key);
            key = [block[0], block[1]];
        }
        Block(block)
    }

    /// The first or the second 64 bits, as a `u64`.
    pub fn half(self, graph: &mut Graph, half: usize) -> Id {
        let [high, low] = [0, 1].map(|word| graph.cast(self.0[2 * half + word], Scalar::U64));
        let high = graph.with(Binary::Shl, high, 32);
        graph.binary(Binary::Or, high, low)
    }

    /// The leading bits of a half: as many as `ty` has, so that the two precisions draw nearly the same numbers.
    fn leading(self, graph: &mut Graph, half: usize, ty: Scalar) -> (Id, i32) {
        if ty == Scalar::F32 { (self.0[2 * half], 32) } else { (self.half(graph, half), 64) }
    }

    /// A float from 0 up to 1. It has only as many bits as `ty` holds, so none rounds up to 1.
    pub fn uniform(self, graph: &mut Graph, ty: Scalar) -> Id {
        let digits = if ty == Scalar::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS } as i32;
        let (bits, width) = self.leading(graph, 0, ty);
        let bits = graph.with(Binary::Shr, bits, (width - digits).into());
        scaled(graph, bits, ty, 2f64.powi(-digits))
    }

    /// By the method of Box and Muller, which needs no branch.
    pub fn normal(self, graph: &mut Graph, ty: Scalar) -> Id {
        let ((first, width), (second, _)) = (self.leading(graph, 0, ty), self.leading(graph, 1, ty));
        let (step, odd) = (2f64.powi(-width), graph.with(Binary::Or, first, 1));
        let positive = scaled(graph, odd, ty, step);
        let log = graph.unary(Unary::Log, positive);
        let squared = scaled(graph, log, ty, -2.0);
        let angle = scaled(graph, second, ty, std::f64::consts::PI * step);
        let (radius, cosine) = (graph.unary(Unary::Sqrt, squared), graph.unary(Unary::Cos, angle));
        graph.mul(radius, cosine)
    }

    /// A `u64` under `count`: the whole part of `count` times the block read as a fraction. With all 128 bits in use,
    /// no value is likelier than another by more than one part in 2⁶⁴.
    pub fn under(self, graph: &mut Graph, count: Id) -> Id {
        let wide_words = |graph: &mut Graph, integer| words(graph, integer).map(|word| graph.cast(word, Scalar::U64));
        let (count, zero) = (wide_words(graph, count), graph.zero(Scalar::U64));
        self.0.into_iter().rev().fold(zero, |carry, word| {
            let (word, carry) = (graph.cast(word, Scalar::U64), wide_words(graph, carry));
            let [low, high] = [0, 1].map(|side| {
                let product = graph.mul(word, count[side]);
                graph.add(product, carry[side])
            });
            let spilled = graph.with(Binary::Shr, low, 32);
            graph.add(high, spilled)
        })
    }
}

fn scaled(graph: &mut Graph, number: Id, ty: Scalar, factor: f64) -> Id {
    let (float, factor) = (graph.cast(number, ty), graph.number(ty, factor));
    graph.mul(float, factor)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
        let mut graph = Graph::default();
        let mut word = |bits: u32| graph.constant(Constant { ty: Scalar::U32, bits: bits.into() });
        let (counter, key) = (counter.map(&mut word), key.map(&mut word));
        philox(&mut graph, counter, key).map(|word| graph.as_constant(word).unwrap().bits as u32)
    }

    /// The known answers that are published with Random123.
    #[test]
    fn gives_the_known_answers() {
        assert_eq!(block([0; 4], [0; 2]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        assert_eq!(block([u32::MAX; 4], [u32::MAX; 2]), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
        assert_eq!(
            block([0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344], [0xa409_3822, 0x299f_31d0]),
            [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]
        );
    }

    #[test]
    fn the_extreme_blocks_stay_in_range() {
        let mut graph = Graph::default();
        let [least, most] =
            [0, u32::MAX.into()].map(|bits| Block([graph.constant(Constant { ty: Scalar::U32, bits }); 4]));
        for ty in [Scalar::F32, Scalar::F64] {
            let floats = [most.uniform(&mut graph, ty), least.normal(&mut graph, ty), most.normal(&mut graph, ty)];
            let [uniform, far, near] = floats.map(|float| graph.as_constant(float).unwrap().to_float());
            assert!(uniform < 1.0 && (6.0..10.0).contains(&far) && near == 0.0);
        }
        let count = graph.constant(Constant { ty: Scalar::U64, bits: u64::MAX });
        let last = most.under(&mut graph, count);
        assert_eq!(graph.as_constant(last).unwrap().bits, u64::MAX - 1);
    }
}
