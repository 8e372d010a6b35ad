// A stage of Stockham's transform. After it, element `k × apart + r` is frequency `k` of the samples that lie `apart`
// from each other, starting at `r`.
// Figures: the numbers in all and in a row, the frequencies so far, the radix, and whether it is the inverse.
fn run(group: u32, lane: u32) {
    let at = group * LANES + lane;
    if at < figure(0u) {
        let length = figure(1u);
        let radix = figure(3u);
        let apart = length / figure(2u) / radix;
        let position = at % length;
        let frequency = position / apart;
        let start = at - position + frequency % figure(2u) * radix * apart + position % apart;
        let sense = select(-1.0, 1.0, figure(4u) != 0u);
        var sum = signal[start];
        var turn = 0u;
        for (var term = 1u; term < radix; term++) {
            turn += frequency * apart;
            turn = select(turn, turn - length, turn >= length);
            let value = signal[start + term * apart];
            sum += roots[turn].x * value + sense * roots[turn].y * vec2(-value.y, value.x);
        }
        spectrum[at] = sum;
    }
}
