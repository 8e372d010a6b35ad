// Joins what the parts of the keys have added up to.
fn run(group: u32, lane: u32) {
    let at = group * LANES + lane;
    let column = at % WIDTH;
    let row = at / WIDTH % figure(QUERIES);
    let item = at / WIDTH / figure(QUERIES);
    if item < figure(0u) * figure(1u) * figure(2u) {
        var greatest = hidden(MINUS_INFINITY);
        for (var part = 0u; part < figure(PARTS); part++) {
            greatest = greater(greatest, partial[partial_start(item, row, part) + WIDTH]);
        }
        var sums = vec2(0.0);
        for (var part = 0u; part < figure(PARTS); part++) {
            let start = partial_start(item, row, part);
            sums += shrink(partial[start + WIDTH], greatest) * vec2(partial[start + column], partial[start + WIDTH + 1u]);
        }
        put(row_start(OUT_ROWS, item, row) + column, sums.x / sums.y);
    }
}
