//! Awkward cases of attention for the tests of each device, with the formula taken word for word in `f64`.

use crate::attention::{Attention, Band, CHUNK_BYTES, Extents, Hidden, Rows};
use crate::scalar::{Constant, Scalar};

/// Two items, which share their keys and values.
const ITEMS: usize = 2;

pub struct Case {
    pub attention: Attention,
    pub extents: Extents,
    /// In the order of [`Arrays`](crate::attention::Arrays), in words so that they are aligned.
    pub arrays: [Vec<u64>; 7],
    expected: Vec<f64>,
}

#[derive(Clone, Copy)]
struct Recipe {
    attention: Attention,
    queries: usize,
    keys: usize,
    band: [i64; 2],
    scale: f64,
    /// What column 1 of the last key but one holds, and of its value.
    odd_key: Option<f64>,
    odd_value: Option<f64>,
}

pub fn all() -> Vec<Case> {
    let recipes = [Scalar::F16, Scalar::Bf16, Scalar::F32, Scalar::F64].into_iter().flat_map(recipes);
    recipes.map(Case::new).collect()
}

fn recipes(element: Scalar) -> Vec<Recipe> {
    let real = if element == Scalar::F64 { element } else { Scalar::F32 };
    let plain = Attention {
        element,
        rounding: element,
        result: real,
        depth: 5,
        width: 3,
        has_few_queries: false,
        is_short: false,
        is_shifted: true,
        band: None,
        hides_where: None,
        bias: None,
        hidden: Hidden::WHOLLY,
    };
    let base = Recipe {
        attention: plain,
        queries: 150,
        keys: 277,
        band: [-999, 0],
        scale: 0.7,
        odd_key: None,
        odd_value: None,
    };
    let with = |attention| Recipe { attention, ..base };
    let causal = Attention { band: Some(Band::Hides), ..plain };
    let finite = Hidden { fill: (-1e4f64).to_bits(), ..Hidden::WHOLLY };
    let added = Attention { hidden: Hidden { keeps_product: true, ..Hidden::WHOLLY }, ..causal };
    let masked = Attention { hides_where: Some(false), bias: Some(element), result: element, ..plain };
    vec![
        base,
        Recipe { scale: -300.0, ..base },
        Recipe { odd_key: Some(f64::INFINITY), ..base },
        Recipe { odd_value: Some(f64::INFINITY), ..base },
        Recipe { queries: 17, keys: 140, scale: 0.1, ..with(Attention { depth: 256, width: 200, ..plain }) },
        Recipe {
            queries: 3,
            keys: 4500,
            ..with(Attention { depth: 24, has_few_queries: true, is_short: true, ..plain })
        },
        with(causal),
        Recipe { band: [-20, -3], queries: 300, ..with(causal) },
        Recipe { odd_value: Some(f64::NAN), queries: 280, ..with(causal) },
        Recipe { band: [-999, -2], ..with(Attention { hidden: finite, ..causal }) },
        Recipe { odd_key: Some(f64::NAN), queries: 280, ..with(added) },
        Recipe { odd_value: Some(f64::NAN), queries: 280, ..with(Attention { band: Some(Band::EndsSum), ..plain }) },
        with(masked),
        with(Attention { hides_where: Some(true), hidden: Hidden { keeps_bias: true, ..finite }, ..masked }),
        with(Attention { is_shifted: false, ..plain }),
        Recipe { odd_key: Some(6e4), scale: 100.0, ..with(Attention { is_shifted: false, ..plain }) },
    ]
}

/// Rows of numbers from -1 to 1 that every float holds exactly, unless they are `fine`. Zeros pad them to `pitch`.
fn numbers(seed: usize, rows: usize, columns: usize, pitch: usize, fine: bool) -> Vec<f64> {
    let steps = if fine { 1 << 22 } else { 64 };
    let number = |k: usize| ((k + seed).pow(2) % 1_000_003 * 2_654_435_761 % 8_388_593 % (2 * steps)) as f64;
    (0..rows * pitch).map(|k| if k % pitch < columns { number(k) / steps as f64 - 1.0 } else { 0.0 }).collect()
}

fn words(ty: Scalar, numbers: &[f64]) -> Vec<u64> {
    let word = |numbers: &[f64]| {
        numbers.iter().enumerate().map(|(k, &x)| Constant::from_float(ty, x).bits << (8 * k * ty.bytes())).sum()
    };
    numbers.chunks(8 / ty.bytes()).map(word).collect()
}

impl Case {
    fn new(recipe: Recipe) -> Case {
        let Recipe { attention, queries, keys, band: [low, high], .. } = recipe;
        let Attention { element, depth, width, hidden, .. } = attention;
        let [key_pitch, value_pitch] = [depth, width].map(|size| size.next_multiple_of(CHUNK_BYTES / element.bytes()));
        let fine = element.bytes() > 2;
        let query = numbers(1000, ITEMS * queries, depth, key_pitch, fine);
        let mut key = numbers(20_000, keys, depth, key_pitch, fine);
        let mut value = numbers(300_000, keys, width, value_pitch, fine);
        recipe.odd_key.inspect(|&odd| key[(keys - 2) * key_pitch + 1] = odd);
        recipe.odd_value.inspect(|&odd| value[(keys - 2) * value_pitch + 1] = odd);
        // The bias depends on `j - i` alone, and the mask is wholly false for the first query.
        let bias = numbers(4000, 1, queries + keys, queries + keys, fine);
        let mask: Vec<f64> = (0..queries * keys).map(|k| f64::from(k >= keys && k * k % 7 < 3)).collect();
        let scale = Constant::from_float(attention.real(), recipe.scale).to_float();

        let mut expected = Vec::new();
        for (row, query) in query.chunks(key_pitch).enumerate() {
            let i = row % queries;
            let in_band = |j: usize| attention.band.is_none() || (low..=high).contains(&(j as i64 - i as i64));
            let score = |j: usize| {
                let product = scale * query.iter().zip(&key[j * key_pitch..]).map(|(q, k)| q * k).sum::<f64>();
                let added = if attention.bias.is_some() { bias[queries + j - i] } else { 0.0 };
                let is_seen = in_band(j) && attention.hides_where != Some(mask[i * keys + j] != 0.0);
                let kept = |is_kept: bool, part: f64| if is_seen || is_kept { part } else { 0.0 };
                kept(hidden.keeps_product, product)
                    + kept(hidden.keeps_bias, added)
                    + [hidden.fill(), 0.0][is_seen as usize]
            };
            let terms = (0..keys).filter(|&j| attention.band != Some(Band::EndsSum) || in_band(j));
            let scores: Vec<(usize, f64)> = terms.map(|j| (j, score(j))).collect();
            let greatest = scores.iter().fold(f64::NEG_INFINITY, |most, &(_, score)| most.max(score));
            let shift = if attention.is_shifted { greatest } else { 0.0 };
            let weight = |score: f64| Constant::from_float(attention.real(), (score - shift).exp()).to_float();
            let weights: Vec<(usize, f64)> = scores.iter().map(|&(j, score)| (j, weight(score))).collect();
            let sum: f64 = weights.iter().map(|&(_, weight)| weight).sum();
            let result = |c: usize| weights.iter().map(|&(j, w)| w / sum * value[j * value_pitch + c]).sum::<f64>();
            expected.extend((0..width).map(result));
        }

        let rows = |item: usize, step: usize| Rows { offset: 0, batch: [0, item as i64, 0], step: step as i64 };
        let extents = Extents {
            batch: [1, ITEMS as i64, 1],
            queries: queries as i64,
            keys: keys as i64,
            low,
            high,
            query: rows(queries * key_pitch, key_pitch),
            key: rows(0, key_pitch),
            value: rows(0, value_pitch),
            mask: rows(0, keys),
            bias: Rows { offset: queries as i64, batch: [0; 3], step: -1 },
            out: rows(queries * width, width),
        };
        let [query, key, value, bias] = [query, key, value, bias].map(|numbers| words(element, &numbers));
        let (scale, out) = (words(attention.real(), &[scale]), words(attention.result, &vec![7.0; expected.len()]));
        let arrays = [query, key, value, scale, words(Scalar::Bool, &mask), bias, out];
        Case { attention, extents: extents.tightened(), arrays, expected }
    }

    /// The first result that is wrong, if any.
    pub fn fault(&self, out: &[u64]) -> Option<String> {
        let Case { attention, extents, .. } = self;
        // A score has an error in proportion to the size of its terms, and that is the relative error of its weight.
        let scale = Constant { ty: attention.real(), bits: self.arrays[3][0] }.to_float().abs();
        let fill = if attention.hidden.keeps_bias { attention.hidden.fill().abs() / 50.0 } else { 0.0 };
        let size = 1.0 + scale * attention.depth as f64 / 4.0 + fill;
        let tolerance = match attention.element {
            Scalar::F16 => 1e-3,
            Scalar::Bf16 => 8e-3,
            Scalar::F32 => 5e-7 * size,
            _ => 2e-15 * size,
        };
        let bytes = bytemuck::cast_slice::<u64, u8>(out).chunks(attention.result.bytes());
        bytes.zip(&self.expected).enumerate().find_map(|(position, (bytes, &want))| {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let got = Constant { ty: attention.result, bits }.to_float();
            let agrees = got == want || (got - want).abs() <= tolerance || (got.is_nan() && want.is_nan());
            let Extents { queries, keys, low, high, .. } = extents;
            (!agrees)
                .then(|| format!("{got} for {want} at {position} of {queries}×{keys}, {low}..={high}, {attention:?}"))
        })
    }
}
