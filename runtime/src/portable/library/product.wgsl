// Figures: the batch, rows, columns and depth; the offset and three strides of each factor; the terms of a part.

// Each lane loads one packet of 64 rows, or columns, of a tile. Neighbouring lanes take neighbours in memory.

// The row and the four terms that a lane loads.
fn left_place(lane: u32) -> vec2<u32> {
    return select(vec2(lane % 64u, lane / 64u), vec2(lane / 4u, lane % 4u), figure(7u) == 1u);
}

// Likewise the four columns and the term.
fn right_place(lane: u32) -> vec2<u32> {
    return select(vec2(lane / 16u, lane % 16u), vec2(lane % 16u, lane / 16u), figure(11u) == 1u);
}

fn load_left(start: u32, row: u32, k: u32, end: u32) -> vec4<f32> {
    let p = four(start + row * figure(6u) + k * figure(7u), figure(7u), left_of(k, end, row < figure(1u)));
    return kept(p, left(p.at.x), left(p.at.y), left(p.at.z), left(p.at.w));
}

fn load_right(start: u32, column: u32, k: u32, end: u32) -> vec4<f32> {
    let p = four(start + k * figure(10u) + column * figure(11u), figure(11u), left_of(column, figure(2u), k < end));
    return kept(p, right(p.at.x), right(p.at.y), right(p.at.z), right(p.at.w));
}

fn put_row(start: u32, row: u32, column: u32, values: vec4<f32>) {
    let count = left_of(column, figure(2u), row < figure(1u));
    let at = start + row * figure(2u) + column;
    if count > 0 { put(at, values.x); }
    if count > 1 { put(at + 1u, values.y); }
    if count > 2 { put(at + 2u, values.z); }
    if count > 3 { put(at + 3u, values.w); }
}

fn put_square(start: u32, row: u32, column: u32, square: mat4x4<f32>) {
    put_row(start, row, column, square[0]);
    put_row(start, row + 1u, column, square[1]);
    put_row(start, row + 2u, column, square[2]);
    put_row(start, row + 3u, column, square[3]);
}

fn run(group: u32, lane: u32) {
    let across = (figure(2u) + SIDE - 1u) / SIDE;
    let down = (figure(1u) + SIDE - 1u) / SIDE;
    let first_column = group % across * SIDE;
    let first_row = group / across % down * SIDE;
    let matrix = group / across / down;
    let item = matrix % figure(0u);
    let first_term = matrix / figure(0u) * figure(12u);
    let end = min(first_term + figure(12u), figure(3u));
    let left_start = figure(4u) + item * figure(5u);
    let right_start = figure(8u) + item * figure(9u);

    let y = lane / 16u;
    let x = lane % 16u;
    var near = mat4x4<f32>();
    var beside = mat4x4<f32>();
    var below = mat4x4<f32>();
    var far = mat4x4<f32>();
    let l = left_place(lane);
    let r = right_place(lane);
    // A tile is loaded while the one before it is multiplied, so the first turn multiplies nothing.
    for (var term = first_term; term < end + 16u; term += 16u) {
        let next_left = load_left(left_start, first_row + l.x, term + 4u * l.y, end);
        let next_right = load_right(right_start, first_column + 4u * r.x, term + r.y, end);
        var more_left = vec4(0.0);
        var more_right = vec4(0.0);
        if SIDE > 64u {
            more_left = load_left(left_start, first_row + l.x + 64u, term + 4u * l.y, end);
            more_right = load_right(right_start, first_column + 4u * r.x + 64u, term + r.y, end);
        }
        if term > first_term {
            for (var quad = 0u; quad < 4u; quad++) {
                let rows = left_square(y, quad);
                let columns = right_square(x, quad);
                near = plus_product(near, columns, rows);
                if SIDE > 64u {
                    let more_columns = right_square(x + 16u, quad);
                    beside = plus_product(beside, more_columns, rows);
                    let more_rows = left_square(y + 16u, quad);
                    below = plus_product(below, columns, more_rows);
                    far = plus_product(far, more_columns, more_rows);
                }
            }
        }
        workgroupBarrier();
        left_tile[l.y * SIDE + l.x] = next_left;
        right_tile[r.y * (SIDE / 4u) + r.x] = next_right;
        if SIDE > 64u {
            left_tile[l.y * SIDE + l.x + 64u] = more_left;
            right_tile[r.y * (SIDE / 4u) + r.x + 16u] = more_right;
        }
        workgroupBarrier();
    }

    let start = matrix * figure(1u) * figure(2u);
    let row = first_row + 4u * y;
    let column = first_column + 4u * x;
    put_square(start, row, column, near);
    if SIDE > 64u {
        put_square(start, row, column + 64u, beside);
        put_square(start, row + 64u, column, below);
        put_square(start, row + 64u, column + 64u, far);
    }
}
