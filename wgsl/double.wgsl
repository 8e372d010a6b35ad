// The bits of an `f64`. Arithmetic on them rounds as IEEE 754 says, but takes a subnormal number for 0.
alias Double = u64;

const SIGN = 0x8000000000000000lu;

const INFINITE = 0x7ff0000000000000lu;

const NOT_A_NUMBER = 0x7ff8000000000000lu;

const ONE = 0x3ff0000000000000lu;

const FRACTION = 0xffffffffffffflu;

fn biased(a: Double) -> i32 { return i32(u32(a >> 52u) & 0x7ffu); }

// 53 bits, or 0.
fn digits_of(a: Double) -> u64 { return select((a & FRACTION) | (FRACTION + 1lu), 0lu, biased(a) == 0); }

// Divides by 2^places, for 1 to 63 of them, with halves going to the even neighbour.
fn round_off_wide(digits: u64, places: u32) -> u64 {
    let kept = digits >> places;
    return kept + u64(u32(((digits << (64u - places)) | (kept & 1lu)) > SIGN));
}

// The nearest to `digits × 2^(exponent - 1023 - 63)`, with the sign of `like`.
fn nearest(like: u64, exponent: i32, digits: u64) -> Double {
    let shift = leading_zeros(digits);
    let own = exponent - i32(shift);
    let size = (u64(u32(clamp(own - 1, 0, 2046))) << 52u) + round_off_wide(digits << (shift & 63u), 11u);
    return (like & SIGN) | select(min(size, INFINITE), 0lu, (shift == 64u) | (own < 1));
}

fn neg_f64(a: Double) -> Double { return a ^ SIGN; }

fn abs_f64(a: Double) -> Double { return a & ~SIGN; }

fn is_nan_f64(a: Double) -> bool { return abs_f64(a) > INFINITE; }

fn has_sign_f64(a: Double) -> bool { return a >= SIGN; }

fn times_sign_f64(a: Double, like: Double) -> Double { return a ^ (like & SIGN); }

fn copysign_f64(a: Double, like: Double) -> Double { return abs_f64(a) | (like & SIGN); }

fn add_f64(a: Double, b: Double) -> Double {
    let large = select(a, b, abs_f64(a) < abs_f64(b));
    let small = a ^ b ^ large;
    let gap = u32(min(biased(large) - biased(small), 63));
    let whole = digits_of(small) << 10u;
    let lined_up = (whole >> gap) | u64(u32(((whole >> gap) << gap) != whole));
    let sum = (digits_of(large) << 10u) + select(lined_up, 0lu - lined_up, has_sign_f64(a ^ b));
    let finite = nearest(select(large, a & b, sum == 0lu), biased(large) + 1, sum);
    return select(finite, select(large, NOT_A_NUMBER, (a ^ b) == SIGN), biased(large) == 2047);
}

fn sub_f64(a: Double, b: Double) -> Double { return add_f64(a, neg_f64(b)); }

fn mul_f64(a: Double, b: Double) -> Double {
    let x = digits_of(a) << 11u;
    let y = digits_of(b) << 11u;
    let finite = nearest(a ^ b, biased(a) + biased(b) - 1022, mulhigh_u64(x, y) | u64(u32(x * y != 0lu)));
    let large = max(abs_f64(a), abs_f64(b));
    let far = select(times_sign_f64(large, a ^ b), NOT_A_NUMBER, min(biased(a), biased(b)) == 0);
    return select(finite, far, large >= INFINITE);
}

fn mul_add_f64(a: Double, b: Double, c: Double) -> Double { return add_f64(mul_f64(a, b), c); }

fn scale_f64(a: Double, b: Double) -> Double { return select(mul_f64(a, b), 0lu, biased(a) == 0); }

// A quotient or a root so far, and exactly what it leaves.
struct Partial {
    digits: i64,
    rest: i64,
}

// `f32` guesses 19 more digits.
fn divide_further(so_far: Partial, divisor: i64, inverse: f32) -> Partial {
    let more = i64(i32(round(f32(i32(so_far.rest >> 24u)) * inverse)));
    return Partial((so_far.digits << 19u) + more, (so_far.rest << 19u) - more * divisor);
}

// The rest is under twice the step on either side. Gives the digits, and one more that says whether anything is left.
fn settled(near: Partial, step: i64) -> u64 {
    let digits = near.digits + i64(i32(near.rest >= step) - i32(near.rest < 0li) - i32(near.rest < -step));
    return u64(digits << 1u) | u64(u32(near.rest != (digits - near.digits) * step));
}

fn div_f64(a: Double, b: Double) -> Double {
    let divisor = i64((b & FRACTION) | (FRACTION + 1lu));
    let inverse = 0x1p19f / f32(i32(divisor >> 24u));
    let first = divide_further(Partial(0li, i64(digits_of(a))), divisor, inverse);
    let last = divide_further(divide_further(first, divisor, inverse), divisor, inverse);
    let finite = nearest(a ^ b, biased(a) - biased(b) + 1028, settled(last, divisor));
    let value = select(select(finite, (a ^ b) & SIGN, biased(b) == 2047), copysign_f64(INFINITE, a ^ b), (biased(a) == 2047) | (biased(b) == 0));
    let has_no_limit = (biased(a) == biased(b)) & ((biased(a) == 0) | (biased(a) == 2047));
    return select(value, NOT_A_NUMBER, has_no_limit | is_nan_f64(a) | is_nan_f64(b));
}

// `f32` guesses 14 more digits.
fn root_further(so_far: Partial) -> Partial {
    let more = i64(i32(round(f32(so_far.rest) * 0x1p13f / f32(so_far.digits))));
    let scaled = so_far.digits << 14u;
    return Partial(scaled + more, (so_far.rest << 28u) - more * (scaled + scaled + more));
}

fn sqrt_f64(a: Double) -> Double {
    let square = i64(((a & FRACTION) | (FRACTION + 1lu)) << u32(~biased(a) & 1));
    let first = i64(i32(sqrt(f32(square))));
    let last = root_further(root_further(Partial(first, square - first * first)));
    let digits = last.digits - i64(i32(last.rest < 0li));
    let finite = nearest(0lu, (biased(a) + 1023) / 2 + 8, u64(digits << 1u) | u64(u32(last.rest != 0li)));
    return select(select(finite, select(a, NOT_A_NUMBER, has_sign_f64(a)), a >= INFINITE), a & SIGN, biased(a) == 0);
}

fn rsqrt_f64(a: Double) -> Double { return div_f64(ONE, sqrt_f64(a)); }

// An integer that is ordered as the number is.
fn order_of(a: Double) -> i64 { return select(i64(a), i64(SIGN - a), has_sign_f64(a)); }

fn are_ordered(a: Double, b: Double) -> bool { return max(abs_f64(a), abs_f64(b)) <= INFINITE; }

fn lt_f64(a: Double, b: Double) -> bool { return (order_of(a) < order_of(b)) & are_ordered(a, b); }

fn le_f64(a: Double, b: Double) -> bool { return (order_of(a) <= order_of(b)) & are_ordered(a, b); }

fn eq_f64(a: Double, b: Double) -> bool { return (order_of(a) == order_of(b)) & are_ordered(a, b); }

fn ne_f64(a: Double, b: Double) -> bool { return !eq_f64(a, b); }

fn min_f64(a: Double, b: Double) -> Double {
    return select(NOT_A_NUMBER, select(a | b, select(b, a, lt_f64(a, b)), order_of(a) != order_of(b)), are_ordered(a, b));
}

fn max_f64(a: Double, b: Double) -> Double { return neg_f64(min_f64(neg_f64(a), neg_f64(b))); }

fn trunc_f64(a: Double) -> Double {
    return select(a & ~(FRACTION >> u32(clamp(biased(a) - 1023, 0, 52))), a & SIGN, biased(a) < 1023);
}

fn floor_f64(a: Double) -> Double {
    let whole = trunc_f64(a);
    return select(whole, sub_f64(whole, ONE), lt_f64(a, whole));
}

fn ceil_f64(a: Double) -> Double { return neg_f64(floor_f64(neg_f64(a))); }

fn round_f64(a: Double) -> Double {
    let whole = round_off_wide(digits_of(a), u32(clamp(1075 - biased(a), 1, 63)));
    return select(nearest(a, 1086, whole), a, biased(a) >= 1075);
}

// Exact. It takes the remainder of the digits, 11 more places at a time.
fn mod_f64(a: Double, b: Double) -> Double {
    if biased(a) == 2047 || is_nan_f64(b) || biased(b) == 0 { return NOT_A_NUMBER; }
    var rest = abs_f64(a);
    if rest >= abs_f64(b) {
        var left = digits_of(a);
        var places = u32(biased(a) - biased(b));
        loop {
            left = (left << min(places, 11u)) % digits_of(b);
            if places <= 11u { break; }
            places -= 11u;
        }
        rest = nearest(0lu, biased(b) + 11, left);
    }
    return copysign_f64(select(rest, sub_f64(abs_f64(b), rest), rest != 0lu && has_sign_f64(a ^ b)), b);
}

fn f64_of_u64(a: u64) -> Double { return nearest(0lu, 1086, a); }

fn f64_of_i64(a: i64) -> Double { return nearest(u64(a), 1086, select(u64(a), 0lu - u64(a), a < 0li)); }

fn f64_of_f32(a: f32) -> Double {
    let size = bitcast<u32>(a) & 0x7fffffffu;
    let moved = (u64(size) << 29u) + select(0x3800000000000000lu, 0x7000000000000000lu, size >= 0x7f800000u);
    return (u64(bitcast<u32>(a) ^ size) << 32u) | select(moved, 0lu, size < 0x800000u);
}

// The whole part of the magnitude, or the greatest `u64`. NaN gives 0.
fn whole_part(a: Double) -> u64 {
    let whole = (digits_of(a) << 11u) >> u32(clamp(1086 - biased(a), 0, 63));
    return select(select(whole, ~0lu, biased(a) > 1086), 0lu, (biased(a) < 1023) | is_nan_f64(a));
}

fn u64_of_f64(a: Double) -> u64 { return select(whole_part(a), 0lu, has_sign_f64(a)); }

fn i64_of_f64(a: Double) -> i64 {
    return i64(select(min(whole_part(a), SIGN - 1lu), 0lu - min(whole_part(a), SIGN), has_sign_f64(a)));
}

// The bits of the nearest float that has so many bits in its fraction, and in its exponent.
fn narrowed(a: Double, fraction: u32, exponent: u32) -> u32 {
    let greatest = (1u << exponent) - 1u;
    let own = biased(a) - 1023 + i32(greatest / 2u);
    let digits = u32(round_off_wide(digits_of(a), min(52u - fraction + u32(max(1 - own, 0)), 63u)));
    let size = min((u32(clamp(own, 1, i32(greatest)) - 1) << fraction) + digits, greatest << fraction);
    return (u32(a >> 63u) << (fraction + exponent)) | size | (u32(is_nan_f64(a)) << (fraction - 1u));
}

fn f32_of_f64(a: Double) -> f32 { return bitcast<f32>(narrowed(a, 23u, 8u)); }

fn f16_of_f64(a: Double) -> u32 { return narrowed(a, 10u, 5u); }

fn bf16_of_f64(a: Double) -> u32 { return narrowed(a, 7u, 8u); }

fn upper_half_f64(a: Double) -> Double { return a & ~0x7fffffflu; }

// Counted from √½.
fn exponent_f64(a: Double) -> Double { return f64_of_i64(i64(a - 0x3fe6a09e667f3bcdlu) >> 52u); }

fn mantissa_f64(a: Double) -> Double { return ((a - 0x3fe6a09e667f3bcdlu) & FRACTION) + 0x3fe6a09e667f3bcdlu; }

fn first_power_f64(k: Double) -> Double { return ((k >> 1u) << 52u) + ONE; }

fn second_power_f64(k: Double) -> Double { return ((k - (k >> 1u)) << 52u) + ONE; }

fn is_odd_f64(k: Double) -> bool { return (k & 1lu) != 0lu; }

fn has_two_f64(k: Double) -> bool { return (k & 2lu) != 0lu; }
