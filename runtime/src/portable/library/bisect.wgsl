// Merges neighbouring runs. Figures: the keys in all, in a row, and in a run.
fn run(group: u32, lane: u32) {
    let at = group * LANES + lane;
    if at < figure(0u) {
        let position = at % figure(1u);
        let row = at - position;
        let length = figure(2u);
        let first = position & ~(length - 1u);
        let rivals = min(first ^ length, figure(1u));
        let own = entries[at];
        var low = rivals;
        var high = min(rivals + length, figure(1u));
        while low < high {
            let middle = (low + high) / 2u;
            if is_before(entries[row + middle], own) { low = middle + 1u; } else { high = middle; }
        }
        sorted[row + (first & ~length) + (position - first) + (low - rivals)] = own;
    }
}
