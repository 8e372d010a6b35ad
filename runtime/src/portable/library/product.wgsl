// Figures: the batch, rows, columns and depth; the offset and three strides of each factor; the terms of a part.

// Each lane loads one packet of 64 rows, or columns, of a tile. Neighbouring lanes take neighbours in memory.
fn load_left(start: u32, first: u32, term: u32, end: u32, lane: u32, part: u32) {
    let is_along = figure(7u) == 1u;
    let row = part + select(lane % 64u, lane / 4u, is_along);
    let quad = select(lane / 64u, lane % 4u, is_along);
    let k = term + 4u * quad;
    let p = four(start + (first + row) * figure(6u) + k * figure(7u), figure(7u), left_of(k, end, first + row < figure(1u)));
    left_tile[quad * SIDE + row] = kept(p, left(p.at.x), left(p.at.y), left(p.at.z), left(p.at.w));
}

fn load_right(start: u32, first: u32, term: u32, end: u32, lane: u32, part: u32) {
    let is_along = figure(11u) == 1u;
    let quad = part / 4u + select(lane / 16u, lane % 16u, is_along);
    let k = select(lane % 16u, lane / 16u, is_along);
    let column = first + 4u * quad;
    let p = four(start + (term + k) * figure(10u) + column * figure(11u), figure(11u), left_of(column, figure(2u), term + k < end));
    right_tile[k * (SIDE / 4u) + quad] = kept(p, right(p.at.x), right(p.at.y), right(p.at.z), right(p.at.w));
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
    for (var term = first_term; term < end; term += 16u) {
        load_left(left_start, first_row, term, end, lane, 0u);
        load_right(right_start, first_column, term, end, lane, 0u);
        if SIDE > 64u {
            load_left(left_start, first_row, term, end, lane, 64u);
            load_right(right_start, first_column, term, end, lane, 64u);
        }
        workgroupBarrier();
        for (var quad = 0u; quad < 4u; quad++) {
            let rows = left_square(y, quad);
            let columns = right_square(x, quad);
            near += columns * rows;
            if SIDE > 64u {
                let more_rows = left_square(y + 16u, quad);
                let more_columns = right_square(x + 16u, quad);
                beside += more_columns * rows;
                below += columns * more_rows;
                far += more_columns * more_rows;
            }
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
