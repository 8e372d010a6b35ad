// Figures: the keys in all, and in a row.

// An unsigned number that is ordered as the key is, with NaN last and -0 as 0.
fn rank(at: u32) -> Bits {
    let bits = key_bits(at);
    let size = bits & (SIGN - Bits(1));
    if IS_FLOAT {
        return select(select(SIGN - size, SIGN + size, bits == size), SIGN + INFINITY + Bits(1), size > INFINITY);
    }
    return select(bits, bits ^ SIGN, IS_SIGNED);
}

fn run(group: u32, lane: u32) {
    let at = group * LANES + lane;
    if at < figure(0u) {
        let position = at % figure(1u);
        let row = at - position;
        let first = position / RUN * RUN;
        let own = entry(position, rank(at));
        var place = first;
        for (var other = first; other < min(first + RUN, figure(1u)); other++) {
            place += u32(is_before(entry(other, rank(row + other)), own));
        }
        sorted[row + place] = own;
    }
}
