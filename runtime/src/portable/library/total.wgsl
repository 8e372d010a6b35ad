// Adds up the parts of a split product. Figures: the results, and the parts.
fn run(group: u32, lane: u32) {
    let at = group * LANES + lane;
    if at < figure(0u) {
        var total = 0.0;
        for (var part = 0u; part < figure(1u); part++) {
            total += partial(part * figure(0u) + at);
        }
        put(at, total);
    }
}
