// Where the figures are. Each array has an offset, a step for each of the batch's three axes, and a step between rows.
const QUERIES = 3u;
const KEYS = 4u;
const LOW = 5u;
const HIGH = 6u;
const QUERY_ROWS = 7u;
const KEY_ROWS = 12u;
const VALUE_ROWS = 17u;
const MASK_ROWS = 22u;
const BIAS_ROWS = 27u;
const OUT_ROWS = 32u;
const SHARE = 37u;
const PARTS = 38u;

const MINUS_INFINITY = 0xff800000u;

fn row_start(rows: u32, item: u32, row: u32) -> u32 {
    let outer = item / figure(2u);
    let within = outer / figure(1u) * figure(rows + 1u) + outer % figure(1u) * figure(rows + 2u) + item % figure(2u) * figure(rows + 3u);
    return figure(rows) + within + row * figure(rows + 4u);
}

// A part leaves a row of totals for each query, then its greatest score, and then its sum of weights.
fn partial_start(item: u32, row: u32, part: u32) -> u32 {
    return ((item * figure(QUERIES) + row) * figure(PARTS) + part) * (WIDTH + 2u);
}

// A NaN is passed over here, and shows in its weight.
fn greater(so_far: f32, score: f32) -> f32 {
    return select(max(so_far, score), so_far, is_nan_f32(score));
}

fn shift_of(greatest: f32) -> f32 {
    return select(greatest, 0.0, bitcast<u32>(greatest) == MINUS_INFINITY);
}

// The factor for weights that were taken against `before`.
fn shrink(before: f32, greatest: f32) -> f32 {
    return select(exp_f32(before - shift_of(greatest)), 1.0, bitcast<u32>(before) == bitcast<u32>(greatest));
}
