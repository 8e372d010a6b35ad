//! The Philox4x32-10 generator (Salmon and others, 2011) as scalar IR, and numbers made from its bits.

use crate::ir::{Binary, Constant, Graph, Id, Scalar, Unary, fold_binary};

const MULTIPLIERS: [i64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [i64; 2] = [0x9e37_79b9, 0xbb67_ae85];
const ROUNDS: usize = 10;

/// 128 random bits, as four `u32`. The first is the most significant.
#[derive(Clone, Copy)]
pub struct Block([Id; 4]);

/// Most words of a draw are known here, and those need no nodes on the way.
#[derive(Clone, Copy)]
enum Word {
    Known(Constant),
    Node(Id),
}

impl Word {
    fn of(graph: &Graph, node: Id) -> Self {
        graph.as_constant(node).map_or(Word::Node(node), Word::Known)
    }

    fn node(self, graph: &mut Graph) -> Id {
        match self {
            Word::Known(value) => graph.constant(value),
            Word::Node(node) => node,
        }
    }

    fn with(self, graph: &mut Graph, op: Binary, other: Word) -> Self {
        if let (Word::Known(a), Word::Known(b)) = (self, other) {
            return Word::Known(fold_binary(op, a, b));
        }
        let (a, b) = (self.node(graph), other.node(graph));
        Word::Node(graph.binary(op, a, b))
    }
}

fn philox(graph: &mut Graph, counter: [Id; 4], key: [Id; 2]) -> [Id; 4] {
    let (mut counter, mut key) = (counter.map(|word| Word::of(graph, word)), key.map(|word| Word::of(graph, word)));
    let known = |value: i64| Word::Known(Constant::from_int(Scalar::U32, value.into()));
    for _ in 0..ROUNDS {
        let mut half = |side: usize| {
            let (factor, multiplier) = (counter[2 - 2 * side], known(MULTIPLIERS[1 - side]));
            let high = factor.with(graph, Binary::MulHigh, multiplier);
            let mask = counter[2 * side + 1].with(graph, Binary::Xor, key[side]);
            (high.with(graph, Binary::Xor, mask), factor.with(graph, Binary::Mul, multiplier))
        };
        let ((a, b), (c, d)) = (half(0), half(1));
        counter = [a, b, c, d];
        key = [0, 1].map(|side| key[side].with(graph, Binary::Add, known(KEY_STEPS[side])));
    }
    counter.map(|word| word.node(graph))
}

/// The streams of one place: whole blocks, and the leading and the further bits of floats.
const STREAMS: [i64; 3] = [0, 1, 2];

/// The low and the high word of a 64-bit integer.
fn words(graph: &mut Graph, integer: Id) -> [Id; 2] {
    [integer, graph.with(Binary::Shr, integer, 32)].map(|part| graph.cast(part, Scalar::U32))
}

/// What decides a draw. The coordinates are `int`, and not negative.
#[derive(Clone)]
pub struct Draw {
    pub seed: Id,
    pub place: u64,
    pub coordinates: Vec<Id>,
}

impl Draw {
    pub fn block(&self, graph: &mut Graph) -> Block {
        self.in_stream(graph, STREAMS[0])
    }

    /// A counter holds two coordinates. The place, and each pair before the last, only make the key for the next, so a
    /// loop's own turn costs one block however deep it is.
    fn in_stream(&self, graph: &mut Graph, stream: i64) -> Block {
        let (zero, place) = (graph.int(0), graph.constant(Constant { ty: Scalar::U64, bits: self.place }));
        let (stream, seed, coordinates) = (graph.int(stream), self.seed, &self.coordinates[..]);
        let padding = if coordinates.is_empty() { 2 } else { coordinates.len() % 2 };
        let all = [&[stream, place], &[zero; 2][..padding], coordinates].concat();
        let (mut key, mut block) = (words(graph, seed), [zero; 4]);
        for pair in all.chunks(2) {
            // The inner one takes the words that the first round does not multiply, so that round leaves its loop.
            let (outer, inner) = (words(graph, pair[0]), words(graph, pair[1]));
            block = philox(graph, [outer[0], inner[0], outer[1], inner[1]], key);
            key = [block[0], block[1]];
        }
        Block(block)
    }

    /// Four draws in a row take their bits from the same blocks. This gives those, and which of the four it is.
    fn shared(&self, graph: &mut Graph) -> (Quartet, Id) {
        let mut four = self.clone();
        let last = four.coordinates.pop().unwrap_or_else(|| graph.int(0));
        four.coordinates.push(graph.with(Binary::Div, last, 4));
        let [leading, further] = [STREAMS[1], STREAMS[2]].map(|stream| four.in_stream(graph, stream));
        (Quartet { leading, further }, graph.with(Binary::Mod, last, 4))
    }

    pub fn uniform(&self, graph: &mut Graph, ty: Scalar) -> Id {
        let (quartet, which) = self.shared(graph);
        quartet.uniform(graph, which, ty)
    }

    pub fn normal(&self, graph: &mut Graph, ty: Scalar) -> Id {
        let (quartet, which) = self.shared(graph);
        quartet.normal(graph, which, ty)
    }
}

/// The bits of four floats. Only `f64` reads the further ones, so the two precisions draw nearly the same numbers.
#[derive(Clone, Copy)]
struct Quartet {
    leading: Block,
    further: Block,
}

impl Quartet {
    /// The leading and the further word at one of some positions.
    fn words(self, graph: &mut Graph, choice: Id, positions: &[usize]) -> [Id; 2] {
        [self.leading, self.further].map(|block| {
            let options: Vec<Id> = positions.iter().map(|&position| block.0[position]).collect();
            graph.pick(choice, &options)
        })
    }

    /// A float from 0 up to 1. It has only as many bits as `ty` holds, so none rounds up to 1.
    fn uniform(self, graph: &mut Graph, which: Id, ty: Scalar) -> Id {
        let [leading, further] = self.words(graph, which, &[0, 1, 2, 3]);
        let (bits, width, digits) = match ty {
            Scalar::F32 => (leading, 32, f32::MANTISSA_DIGITS as i32),
            _ => (joined(graph, leading, further, 32), 64, f64::MANTISSA_DIGITS as i32),
        };
        let bits = graph.with(Binary::Shr, bits, (width - digits).into());
        scaled(graph, bits, ty, 2f64.powi(-digits))
    }

    /// By the method of Box and Muller, which needs no branch. Two draws in a row are the two sides of one point. Its
    /// angle covers half a turn, and the last of the radius's leading bits gives the other half.
    fn normal(self, graph: &mut Graph, which: Id, ty: Scalar) -> Id {
        let [pair, side] = [Binary::Div, Binary::Mod].map(|op| graph.with(op, which, 2));
        let (first, second) = (self.words(graph, pair, &[0, 2]), self.words(graph, pair, &[1, 3]));
        let (fraction, turn, width) = match ty {
            Scalar::F32 => (first[0], graph.cast(second[0], Scalar::I32), 32),
            _ => {
                let (upper, turn) = (graph.with(Binary::And, first[0], !1), joined(graph, second[0], second[1], 32));
                (joined(graph, upper, first[1], 33), graph.cast(turn, Scalar::I64), 64)
            }
        };
        let (step, odd) = (2f64.powi(-width), graph.with(Binary::Or, fraction, 1));
        let positive = scaled(graph, odd, ty, step);
        let log = graph.unary(Unary::Log, positive);
        let (squared, angle) = (scaled(graph, log, ty, -2.0), scaled(graph, turn, ty, std::f64::consts::PI * step));
        let (radius, sides) = match ty {
            Scalar::F32 => (quick_root(graph, squared), [0, 1].map(|first| taylor(graph, angle, first))),
            _ => (graph.unary(Unary::Sqrt, squared), [Unary::Cos, Unary::Sin].map(|op| graph.unary(op, angle))),
        };
        let (last_bit, opposite) = (graph.with(Binary::And, first[0], 1), graph.unary(Unary::Neg, radius));
        let is_even = graph.with(Binary::Eq, last_bit, 0);
        let (radius, side) = (graph.select(is_even, radius, opposite), graph.pick(side, &sides));
        graph.mul(radius, side)
    }
}

/// The `u64` that has `high` as its first word, and `low` at the top of its last `low_bits` bits.
fn joined(graph: &mut Graph, high: Id, low: Id, low_bits: i64) -> Id {
    let [high, low] = [(high, 32), (low, low_bits - 32)].map(|(word, shift)| {
        let wide = graph.cast(word, Scalar::U64);
        graph.with(Binary::Shl, wide, shift)
    });
    graph.binary(Binary::Or, high, low)
}

fn quick_root(graph: &mut Graph, squared: Id) -> Id {
    let least = graph.number(Scalar::F32, 1e-19);
    let positive = graph.binary(Binary::Max, squared, least);
    let inverse = graph.unary(Unary::Rsqrt, positive);
    graph.mul(squared, inverse)
}

/// The cosine or the sine, by the series whose first power is 0 or 1. It is good to 1e-7 within a quarter turn of 0.
fn taylor(graph: &mut Graph, angle: Id, first: u32) -> Id {
    let coefficient = |power: u32| (-1f64).powi(power as i32 / 2) / (1..=power).map(f64::from).product::<f64>();
    let (squared, last) = (graph.mul(angle, angle), 12 - first);
    let highest = graph.number(Scalar::F32, coefficient(last));
    let sum = (first..last).step_by(2).rev().fold(highest, |sum, power| {
        let (higher, coefficient) = (graph.mul(sum, squared), graph.number(Scalar::F32, coefficient(power)));
        graph.add(higher, coefficient)
    });
    if first == 0 { sum } else { graph.mul(sum, angle) }
}

impl Block {
    /// The first 64 bits, as a `u64`.
    pub fn half(self, graph: &mut Graph) -> Id {
        joined(graph, self.0[0], self.0[1], 32)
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
            let (first, [low, high]) =
                (graph.int(0), [least, most].map(|block| Quartet { leading: block, further: block }));
            let floats = [
                high.uniform(&mut graph, first, ty),
                low.normal(&mut graph, first, ty),
                high.normal(&mut graph, first, ty),
            ];
            let [uniform, far, near] = floats.map(|float| graph.as_constant(float).unwrap().to_float());
            assert!(uniform < 1.0 && (6.0..10.0).contains(&far) && near == 0.0);
        }
        let count = graph.constant(Constant { ty: Scalar::U64, bits: u64::MAX });
        let last = most.under(&mut graph, count);
        assert_eq!(graph.as_constant(last).unwrap().bits, u64::MAX - 1);
    }
}
