fn pair_of(bits: u64) -> vec2<u32> {
    return vec2(u32(bits), u32(bits >> 32u));
}

fn joined(pair: vec2<u32>) -> u64 {
    return u64(pair.x) | (u64(pair.y) << 32u);
}

// A negative number is a huge one once it is unsigned.
fn confine_$T(index: $T, size: $T) -> $T {
    return select($T(), index, $U(index) < $U(size));
}

fn quot_$T(a: $T, b: $T) -> $T {
    return $T($U(a) / max($U(b), $U(1)));
}

fn rem_$T(a: $T, b: $T) -> $T {
    return $T($U(a) % max($U(b), $U(1)));
}

// Rounds down. It divides magnitudes, as `/` and `%` are not defined for all signed operands on every driver.
fn div_$T(a: $T, b: $T) -> $T {
    let above = select($U(a), $U() - $U(a), a < $T());
    let below = max(select($U(b), $U() - $U(b), b < $T()), $U(1));
    let is_negative = (a != $T()) & ((a < $T()) != (b < $T()));
    let size = (above - $U(u32(is_negative))) / below;
    return select($T(select(size, ~size, is_negative)), $T(), b == $T());
}

fn mod_$T(a: $T, b: $T) -> $T {
    return select(a - div_$T(a, b) * b, $T(), b == $T());
}

fn pow_$T(base: $T, exponent: $T) -> $T {
    var result = $T(u32(exponent >= $T()));
    var square = base;
    for (var rest = $U(max(exponent, $T())); rest != $U(); rest >>= 1u) {
        result *= select($T(1), square, (u32(rest) & 1u) != 0u);
        square *= square;
    }
    return result;
}

fn shl_$T(a: $T, count: $T) -> $T {
    return select($T(), $T($U(a) << (u32(count) % $BITSu)), $U(count) < $U($BITS));
}

fn shr_$T(a: $T, count: $T) -> $T {
    return select((a >> ($BITSu - 1u)) >> 1u, a >> (u32(count) % $BITSu), $U(count) < $U($BITS));
}

fn mulhigh_u32(a: u32, b: u32) -> u32 {
    return u32((u64(a) * u64(b)) >> 32u);
}

fn mulhigh_u64(a: u64, b: u64) -> u64 {
    let x = pair_of(a);
    let y = pair_of(b);
    let first = u64(x.y) * u64(y.x) + u64(mulhigh_u32(x.x, y.x));
    let second = u64(x.x) * u64(y.y) + u64(u32(first));
    return u64(x.y) * u64(y.y) + (first >> 32u) + (second >> 32u);
}

fn addwraps_i64(a: i64, b: i64) -> bool {
    return ((a ^ (a + b)) & ~(a ^ b)) < 0li;
}

fn subwraps_i64(a: i64, b: i64) -> bool {
    return ((a ^ (a - b)) & (a ^ b)) < 0li;
}

fn mulwraps_i64(a: i64, b: i64) -> bool {
    return i64(mulhigh_u64(u64(a), u64(b))) - (b & (a >> 63u)) - (a & (b >> 63u)) != ((a * b) >> 63u);
}

fn leading_zeros(bits: u64) -> u32 {
    let counts = countLeadingZeros(pair_of(bits));
    return counts.y + select(0u, counts.x, counts.y == 32u);
}

// Mesa 22 is wrong in comparing `i64(a)` with a constant.
fn i64_of_i32(a: i32) -> i64 {
    return i64(joined(vec2(u32(a), u32(a >> 31u))));
}

// The nearest that `f64` holds, but odd if any digit is lost, so that rounding it again is rounding once.
fn shortened_$T(a: $T) -> $T {
    let is_long = ((a >> 53u) != (a >> 63u)) & ((u32(a) & 0x7ffu) != 0u);
    return select(a, ((a >> 11u) | $T(1)) << 11u, is_long);
}
