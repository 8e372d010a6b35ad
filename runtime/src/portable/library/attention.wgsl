// A group takes 64 queries and 64 columns of the values, against one part of the keys, 64 at a time.

// Four keys of a query in each element.
var<workgroup> weights: array<vec4<f32>, 16u * SIDE>;
// For each lane, a figure of each of its four queries.
var<workgroup> notes: array<vec4<f32>, LANES>;

var<private> item: u32;
var<private> end_key: u32;

fn in_band(row: u32, j: u32) -> bool {
    let diagonal = i32(j) - i32(row);
    return !HAS_BAND || (diagonal >= bitcast<i32>(figure(LOW)) && diagonal <= bitcast<i32>(figure(HIGH)));
}

fn is_term(row: u32, j: u32) -> bool {
    return row < figure(QUERIES) && j < end_key && (!BAND_ENDS_SUM || in_band(row, j));
}

// The products of a lane's queries with its keys. Both tiles lie as a left one does.
fn products(first_row: u32, first_key: u32, lane: u32) -> mat4x4<f32> {
    let row = lane / 4u;
    let query_start = row_start(QUERY_ROWS, item, first_row + row);
    let key_start = row_start(KEY_ROWS, item, first_key + row);
    var sums = mat4x4<f32>();
    for (var term = 0u; term < DEPTH; term += 16u) {
        let k = term + lane % 4u * 4u;
        let q = four(query_start + k, 1u, left_of(k, DEPTH, first_row + row < figure(QUERIES)));
        left_tile[lane % 4u * SIDE + row] = kept(q, query(q.at.x), query(q.at.y), query(q.at.z), query(q.at.w));
        let p = four(key_start + k, 1u, left_of(k, DEPTH, first_key + row < end_key));
        right_tile[lane % 4u * SIDE + row % 4u * 16u + row / 4u] = kept(p, key(p.at.x), key(p.at.y), key(p.at.z), key(p.at.w));
        workgroupBarrier();
        for (var quad = 0u; quad < 4u; quad++) {
            sums = plus_product(sums, transpose(right_square(lane % 16u, quad)), left_square(lane / 16u, quad));
        }
        workgroupBarrier();
    }
    return sums;
}

fn score(row: u32, j: u32, product: f32) -> f32 {
    let counts = is_term(row, j);
    var is_seen = in_band(row, j);
    var added = 0.0;
    if HAS_MASK {
        is_seen &= mask_bits(select(0u, row_start(MASK_ROWS, item, row) + j, counts)) != HIDING;
    }
    if HAS_BIAS {
        added = bias(select(0u, row_start(BIAS_ROWS, item, row) + j, counts));
    }
    let unseen = hidden(FILL) + select(0.0, product, KEEPS_PRODUCT) + select(0.0, added, KEEPS_BIAS);
    return select(hidden(MINUS_INFINITY), select(unseen, product + added, is_seen), counts);
}

fn scores(row: u32, j: u32, products: vec4<f32>) -> vec4<f32> {
    let p = products * scale(0u);
    return vec4(score(row, j, p.x), score(row, j + 1u, p.y), score(row, j + 2u, p.z), score(row, j + 3u, p.w));
}

fn greater_each(a: vec4<f32>, b: vec4<f32>) -> vec4<f32> {
    return vec4(greater(a.x, b.x), greater(a.y, b.y), greater(a.z, b.z), greater(a.w, b.w));
}

fn weigh(scores: vec4<f32>, greatest: f32) -> vec4<f32> {
    let s = scores - shift_of(greatest);
    return vec4(exp_f32(s.x), exp_f32(s.y), exp_f32(s.z), exp_f32(s.w));
}

// Four keys' values for one query. One that is no term is dropped, as its weight of 0 would not hide a NaN.
fn terms_only(values: mat4x4<f32>, row: u32, j: u32) -> mat4x4<f32> {
    let none = vec4(0.0);
    return mat4x4(
        select(none, values[0], in_band(row, j)),
        select(none, values[1], in_band(row, j + 1u)),
        select(none, values[2], in_band(row, j + 2u)),
        select(none, values[3], in_band(row, j + 3u)),
    );
}

// The weights times the values, for a lane's queries and columns.
fn weighted(row: u32, first_key: u32, first_column: u32, lane: u32) -> mat4x4<f32> {
    var sums = mat4x4<f32>();
    for (var term = 0u; term < SIDE; term += 16u) {
        let own_key = first_key + term + lane / 16u;
        let column = first_column + lane % 16u * 4u;
        let p = four(row_start(VALUE_ROWS, item, own_key) + column, 1u, left_of(column, WIDTH, own_key < end_key));
        right_tile[lane] = kept(p, value(p.at.x), value(p.at.y), value(p.at.z), value(p.at.w));
        workgroupBarrier();
        for (var quad = 0u; quad < 4u; quad++) {
            let at = lane / 16u * 64u + term / 4u + quad;
            let w = mat4x4(weights[at], weights[at + 16u], weights[at + 32u], weights[at + 48u]);
            let v = right_square(lane % 16u, quad);
            let j = first_key + term + 4u * quad;
            if BAND_ENDS_SUM && !(in_band(row + 3u, j) && in_band(row, j + 3u)) {
                sums += mat4x4(
                    terms_only(v, row, j) * w[0],
                    terms_only(v, row + 1u, j) * w[1],
                    terms_only(v, row + 2u, j) * w[2],
                    terms_only(v, row + 3u, j) * w[3],
                );
            } else {
                sums = plus_product(sums, v, w);
            }
        }
        workgroupBarrier();
    }
    return sums;
}

fn put_row(row: u32, column: u32, part: u32, totals: vec4<f32>, greatest: f32, sum: f32) {
    let start = partial_start(item, row, part);
    for (var k = 0u; k < u32(left_of(column, WIDTH, row < figure(QUERIES))); k++) {
        if figure(PARTS) == 1u {
            put(row_start(OUT_ROWS, item, row) + column + k, totals[k] / sum);
        } else {
            partial[start + column + k] = totals[k];
        }
    }
    if figure(PARTS) > 1u && column == 0u && row < figure(QUERIES) {
        partial[start + WIDTH] = greatest;
        partial[start + WIDTH + 1u] = sum;
    }
}

fn run(group: u32, lane: u32) {
    let across = (WIDTH + SIDE - 1u) / SIDE;
    let down = (figure(QUERIES) + SIDE - 1u) / SIDE;
    let first_column = group % across * SIDE;
    let first_row = group / across % down * SIDE;
    let part = group / across / down % figure(PARTS);
    item = group / across / down / figure(PARTS);
    end_key = min((part + 1u) * figure(SHARE), figure(KEYS));
    let row = first_row + lane / 16u * 4u;
    let peers = lane / 16u * 16u;

    var greatest = vec4(select(0.0, hidden(MINUS_INFINITY), IS_SHIFTED));
    var sum = vec4(0.0);
    var totals = mat4x4<f32>();
    for (var first_key = part * figure(SHARE); first_key < end_key; first_key += SIDE) {
        let diagonal = i32(first_key) - i32(first_row);
        let is_outside = HAS_BAND && (diagonal + 63 < bitcast<i32>(figure(LOW)) || diagonal - 63 > bitcast<i32>(figure(HIGH)));
        if is_outside && BAND_ENDS_SUM { continue; }
        var p = mat4x4<f32>();
        if !is_outside || KEEPS_PRODUCT {
            p = products(first_row, first_key, lane);
        }
        let j = first_key + lane % 16u * 4u;
        let s = mat4x4(scores(row, j, p[0]), scores(row + 1u, j, p[1]), scores(row + 2u, j, p[2]), scores(row + 3u, j, p[3]));
        if IS_SHIFTED {
            let t = transpose(s);
            let before = greatest;
            notes[lane] = greater_each(greater_each(greater_each(greater_each(before, t[0]), t[1]), t[2]), t[3]);
            workgroupBarrier();
            for (var peer = 0u; peer < 16u; peer++) {
                greatest = max(greatest, notes[peers + peer]);
            }
            let f = vec4(shrink(before.x, greatest.x), shrink(before.y, greatest.y), shrink(before.z, greatest.z), shrink(before.w, greatest.w));
            sum *= f;
            totals = mat4x4(totals[0] * f.x, totals[1] * f.y, totals[2] * f.z, totals[3] * f.w);
        }
        let w = mat4x4(weigh(s[0], greatest.x), weigh(s[1], greatest.y), weigh(s[2], greatest.z), weigh(s[3], greatest.w));
        sum += vec4(1.0) * w;
        let at = lane / 16u * 64u + lane % 16u;
        weights[at] = w[0];
        weights[at + 16u] = w[1];
        weights[at + 32u] = w[2];
        weights[at + 48u] = w[3];
        totals += weighted(row, first_key, first_column, lane);
    }

    notes[lane] = sum;
    workgroupBarrier();
    sum = vec4(0.0);
    for (var peer = 0u; peer < 16u; peer++) {
        sum += notes[peers + peer];
    }
    for (var k = 0u; k < 4u; k++) {
        put_row(row + k, first_column + lane % 16u * 4u, part, totals[k], greatest[k], sum[k]);
    }
}
