// The lanes are a square of 16 by 16. Each has squares of 4 by 4 results, as matrices whose columns are their rows.

// 16 terms of each row of the left factor, and of each column of the right.
var<workgroup> left_tile: array<vec4<f32>, 4u * SIDE>;
var<workgroup> right_tile: array<vec4<f32>, 4u * SIDE>;

// Terms `4 × quad…` of rows `4 × rows…`.
fn left_square(rows: u32, quad: u32) -> mat4x4<f32> {
    let at = quad * SIDE + 4u * rows;
    return mat4x4(left_tile[at], left_tile[at + 1u], left_tile[at + 2u], left_tile[at + 3u]);
}

// Terms `4 × quad…` of columns `4 × columns…`.
fn right_square(columns: u32, quad: u32) -> mat4x4<f32> {
    let at = quad * SIDE + columns;
    return mat4x4(right_tile[at], right_tile[at + SIDE / 4u], right_tile[at + SIDE / 2u], right_tile[at + SIDE / 4u * 3u]);
}

fn plus_weighted(sum: vec4<f32>, a: mat4x4<f32>, b: vec4<f32>) -> vec4<f32> {
    return fma(a[3], b.wwww, fma(a[2], b.zzzz, fma(a[1], b.yyyy, fma(a[0], b.xxxx, sum))));
}

// `sum + a * b`, with one instruction for each term.
fn plus_product(sum: mat4x4<f32>, a: mat4x4<f32>, b: mat4x4<f32>) -> mat4x4<f32> {
    return mat4x4(plus_weighted(sum[0], a, b[0]), plus_weighted(sum[1], a, b[1]), plus_weighted(sum[2], a, b[2]), plus_weighted(sum[3], a, b[3]));
}

// Where four elements lie, `step` apart, if only the first `count` exist. The others are read at 0, and then dropped.
struct Four {
    at: vec4<u32>,
    exists: vec4<bool>,
}

fn four(start: u32, step: u32, count: i32) -> Four {
    let exists = vec4(0, 1, 2, 3) < vec4(count);
    return Four(select(vec4(0u), start + step * vec4(0u, 1u, 2u, 3u), exists), exists);
}

fn kept(place: Four, x: f32, y: f32, z: f32, w: f32) -> vec4<f32> {
    return select(vec4(0.0), vec4(x, y, z, w), place.exists);
}

// How many of `first`, `first + 1`, … are under `end`, up to 4, and none unless `is_there`.
fn left_of(first: u32, end: u32, is_there: bool) -> i32 {
    return select(0, i32(min(end - first, 4u)), is_there && first < end);
}
