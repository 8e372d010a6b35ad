//! A softmax between two matrix products, which every device does without storing the scores.
//!
//! For each item of a batch, `out[i, c] = ∑ j: softmax(score[i])[j] × value[j, c]`, where `score[i, j]` is
//! `scale × (∑ k: query[i, k] × key[j, k]) + bias[i, j]` unless a band or a mask hides it.

use crate::scalar::Scalar;

pub const BATCH_AXES: usize = 3;
/// All of the [`Arrays`] but the last.
pub const ATTENTION_INPUTS: usize = 6;
/// The most terms in a score.
pub const MAX_DEPTH: usize = 256;
/// The most queries, and the most keys.
pub const MAX_LENGTH: usize = 1 << 29;
/// An accelerator reads queries, keys and values in chunks of this many bytes. So each of their rows starts on such a
/// boundary, and has zeros up to the next.
pub const CHUNK_BYTES: usize = 16;

/// What is known when the program is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attention {
    /// Of the queries, keys and values: any float. The weights may be rounded to it.
    pub element: Scalar,
    /// Results are rounded to this, and then stored as `result`.
    pub rounding: Scalar,
    pub result: Scalar,
    /// The terms of a score.
    pub depth: usize,
    /// The columns of the values.
    pub width: usize,
    /// Hints for the choice of tiles: that the queries would not fill the smallest, and that the largest would not pay.
    pub has_few_queries: bool,
    pub is_short: bool,
    /// Whether the program takes the greatest score from the others. If not, its exponentials can overflow.
    pub is_shifted: bool,
    pub band: Option<Band>,
    /// With a mask, the value in it that hides a key.
    pub hides_where: Option<bool>,
    /// The type of the bias, if there is one.
    pub bias: Option<Scalar>,
    pub hidden: Hidden,
}

/// What becomes of the keys outside a band of diagonals, such as the later ones under a causal mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Band {
    /// Their weight is that of a hidden score. Even if it is 0, a value that is not finite spoils the result.
    Hides,
    /// They are no terms of the sum. Each query has a key within the band.
    EndsSum,
}

/// A hidden score is a constant, plus those parts of the usual score that it keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hidden {
    /// The bits of an `f64`.
    pub fill: u64,
    pub keeps_product: bool,
    pub keeps_bias: bool,
}

impl Hidden {
    pub const WHOLLY: Hidden = Hidden { fill: f64::NEG_INFINITY.to_bits(), keeps_product: false, keeps_bias: false };

    pub fn fill(self) -> f64 {
        f64::from_bits(self.fill)
    }
}

impl Attention {
    /// The type of the scale, and of all arithmetic.
    pub fn real(&self) -> Scalar {
        if self.element == Scalar::F64 { Scalar::F64 } else { Scalar::F32 }
    }

    pub fn describe(&self) -> String {
        let extras =
            [(self.band.is_some(), "band"), (self.hides_where.is_some(), "mask"), (self.bias.is_some(), "bias")];
        let extras = extras.iter().filter(|(has, _)| *has).map(|(_, name)| format!(", a {name}"));
        format!("{} keys of {} and values of {}{}", self.element, self.depth, self.width, String::from_iter(extras))
    }

    /// Whether the keys outside the band can be passed over, so long as all numbers turn out to be ordinary.
    pub fn can_skip(&self) -> bool {
        let Hidden { keeps_product, keeps_bias, .. } = self.hidden;
        let most = if keeps_product { f64::NEG_INFINITY } else { -1e3 };
        self.band.is_some() && !keeps_bias && self.hidden.fill() <= most
    }
}

/// The arrays of one run. Without a mask or a bias, any array stands in its place.
#[derive(Clone, Copy, Debug)]
pub struct Arrays<T> {
    pub query: T,
    pub key: T,
    pub value: T,
    /// One number.
    pub scale: T,
    pub mask: T,
    pub bias: T,
    pub out: T,
}

impl<T> From<[T; 7]> for Arrays<T> {
    fn from([query, key, value, scale, mask, bias, out]: [T; 7]) -> Self {
        Arrays { query, key, value, scale, mask, bias, out }
    }
}

/// Where the rows of an array start, counted in elements. The elements of a row lie together.
#[derive(Clone, Copy, Debug)]
pub struct Rows<N = i64> {
    pub offset: N,
    pub batch: [N; BATCH_AXES],
    pub step: N,
}

impl<N: Copy> Rows<N> {
    pub fn figures(&self) -> impl Iterator<Item = N> + use<N> {
        [self.offset].into_iter().chain(self.batch).chain([self.step])
    }
}

impl Rows {
    pub fn start(&self, item: [i64; BATCH_AXES], row: usize) -> isize {
        let within: i64 = item.iter().zip(self.batch).map(|(index, step)| index * step).sum();
        (self.offset + within + row as i64 * self.step) as isize
    }
}

/// What may be known only as the program runs. The IR and the plan hold it as a list of figures.
#[derive(Clone, Copy, Debug)]
pub struct Extents<N = i64> {
    pub batch: [N; BATCH_AXES],
    pub queries: N,
    pub keys: N,
    /// Key `j` is in the band of query `i` if `low ≤ j - i ≤ high`.
    pub low: N,
    pub high: N,
    pub query: Rows<N>,
    pub key: Rows<N>,
    pub value: Rows<N>,
    pub mask: Rows<N>,
    pub bias: Rows<N>,
    pub out: Rows<N>,
}

impl<N: Copy> Extents<N> {
    pub const FIGURES: usize = BATCH_AXES + 4 + 6 * (BATCH_AXES + 2);

    pub fn rows(&self) -> [Rows<N>; 6] {
        [self.query, self.key, self.value, self.mask, self.bias, self.out]
    }

    pub fn figures(&self) -> Vec<N> {
        let rows = self.rows().into_iter().flat_map(|rows| rows.figures());
        self.batch.into_iter().chain([self.queries, self.keys, self.low, self.high]).chain(rows).collect()
    }

    pub fn from_figures(figures: &[N]) -> Self {
        let mut figures = figures.iter().copied();
        let mut next = || figures.next().expect("the list has every figure");
        let batch = std::array::from_fn(|_| next());
        let [queries, keys, low, high] = std::array::from_fn(|_| next());
        let [query, key, value, mask, bias, out] =
            std::array::from_fn(|_| Rows { offset: next(), batch: std::array::from_fn(|_| next()), step: next() });
        Extents { batch, queries, keys, low, high, query, key, value, mask, bias, out }
    }
}

impl Extents {
    /// With the ends of the band as near to 0 as they can be. An empty band has `low = high + 1`.
    pub fn tightened(self) -> Self {
        let high = self.high.clamp(-self.queries, self.keys);
        Extents { low: self.low.clamp(-self.queries, high + 1), high, ..self }
    }

    pub fn items(&self) -> i64 {
        self.batch.iter().product()
    }

    /// The indices of an item of the batch.
    pub fn item(&self, number: i64) -> [i64; BATCH_AXES] {
        let [_, middle, inner] = self.batch;
        [number / inner / middle, number / inner % middle, number % inner]
    }
}
