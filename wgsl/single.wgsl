// The same number, which fast-math cannot regroup with what it came from.
fn opaque(a: f32) -> f32 {
    return hidden(bitcast<u32>(a));
}

fn are_numbers(a: f32, b: f32) -> bool {
    return max(bitcast<u32>(a) & 0x7fffffffu, bitcast<u32>(b) & 0x7fffffffu) <= 0x7f800000u;
}

fn lt_f32(a: f32, b: f32) -> bool { return (a < b) & are_numbers(a, b); }

fn le_f32(a: f32, b: f32) -> bool { return (a <= b) & are_numbers(a, b); }

fn eq_f32(a: f32, b: f32) -> bool { return (a == b) & are_numbers(a, b); }

fn ne_f32(a: f32, b: f32) -> bool { return !eq_f32(a, b); }

fn min_f32(a: f32, b: f32) -> f32 {
    return bitcast<f32>(select(0x7fc00000u, bitcast<u32>(min(a, b)), are_numbers(a, b)));
}

fn max_f32(a: f32, b: f32) -> f32 {
    return bitcast<f32>(select(0x7fc00000u, bitcast<u32>(max(a, b)), are_numbers(a, b)));
}

fn scale_f32(a: f32, b: f32) -> f32 {
    return bitcast<f32>(select(bitcast<u32>(a * b), 0u, (bitcast<u32>(a) << 1u) == 0u));
}

fn exp2_f32(x: f32) -> f32 {
    return scaled_power(exp2(x - round(x)), round(x), x, 160.0f);
}

fn exp2_squared(x: f32) -> f32 {
    let root = exp2(x);
    return root * root;
}

// A GPU may take the reciprocal of a huge divisor for 0.
fn atan2_f32(y: f32, x: f32) -> f32 {
    let greater = max(bitcast<u32>(y) & 0x7fffffffu, bitcast<u32>(x) & 0x7fffffffu);
    let scale = select(1.0f, 0.125f, greater >= 0x7d800000u && greater < 0x7f800000u);
    return near_atan2_f32(opaque(y * scale), opaque(x * scale));
}

// Exact. It takes the remainder of the digits, 8 more places at a time.
fn mod_f32(a: f32, b: f32) -> f32 {
    let sizes = vec2(bitcast<u32>(a), bitcast<u32>(b)) & vec2(0x7fffffffu);
    if sizes.x >= 0x7f800000u || sizes.y > 0x7f800000u || sizes.y < 0x800000u { return hidden(0x7fc00000u); }
    var rest = abs(a);
    if sizes.x >= sizes.y {
        let digits = (sizes & vec2(0x7fffffu)) | vec2(0x800000u);
        var left = digits.x % digits.y;
        for (var places = (sizes.x >> 23u) - (sizes.y >> 23u); places > 0u; places -= min(places, 8u)) {
            left = (left << min(places, 8u)) % digits.y;
        }
        rest = opaque(f32(left) * 0x1p-23f) * bitcast<f32>(sizes.y & 0x7f800000u);
    }
    return copysign_f32(select(rest, abs(b) - rest, rest != 0.0 && has_sign_f32(a) != has_sign_f32(b)), b);
}

fn i32_of_f32(a: f32) -> i32 {
    let far = select(select(2147483647, i32(-2147483648), has_sign_f32(a)), 0, is_nan_f32(a));
    return select(i32(a), far, (bitcast<u32>(a) & 0x7fffffffu) >= 0x4f000000u);
}

fn i64_of_f32(a: f32) -> i64 {
    if (bitcast<u32>(a) & 0x7fffffffu) < 0x4f000000u { return i64_of_i32(i32(a)); }
    return i64_of_f64(f64_of_f32(a));
}

fn u64_of_f32(a: f32) -> u64 { return u64_of_f64(f64_of_f32(a)); }

// What the elementary functions are made of. Their sums are taken as written, for they often recover a rounding error.
fn add_f32(a: f32, b: f32) -> f32 { return opaque(opaque(a) + opaque(b)); }

fn sub_f32(a: f32, b: f32) -> f32 { return opaque(opaque(a) - opaque(b)); }

fn mul_f32(a: f32, b: f32) -> f32 { return opaque(a * b); }

fn div_f32(a: f32, b: f32) -> f32 { return a / b; }

fn mul_add_f32(a: f32, b: f32, c: f32) -> f32 { return opaque(fma(a, b, c)); }

fn horner_f32(a: f32, b: f32, c: f32) -> f32 { return fma(a, b, c); }

fn neg_f32(a: f32) -> f32 { return bitcast<f32>(bitcast<u32>(a) ^ 0x80000000u); }

fn abs_f32(a: f32) -> f32 { return abs(a); }

fn sqrt_f32(a: f32) -> f32 { return sqrt(a); }

fn trunc_f32(a: f32) -> f32 { return trunc(a); }

fn has_sign_f32(a: f32) -> bool { return bitcast<i32>(a) < 0; }

fn times_sign_f32(a: f32, other: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(a) ^ (bitcast<u32>(other) & 0x80000000u));
}

fn copysign_f32(a: f32, other: f32) -> f32 {
    return times_sign_f32(bitcast<f32>(bitcast<u32>(a) & 0x7fffffffu), other);
}

fn upper_half_f32(a: f32) -> f32 { return bitcast<f32>(bitcast<u32>(a) & 0xfffff000u); }

// Counted from √½.
fn exponent_f32(a: f32) -> f32 { return f32((bitcast<i32>(a) - 0x3f3504f3) >> 23u); }

fn mantissa_f32(a: f32) -> f32 { return bitcast<f32>(((bitcast<u32>(a) - 0x3f3504f3u) & 0x7fffffu) + 0x3f3504f3u); }

fn first_power_f32(k: f32) -> f32 { return bitcast<f32>(((bitcast<u32>(k) >> 1u) << 23u) + 0x3f800000u); }

fn second_power_f32(k: f32) -> f32 { return bitcast<f32>(((bitcast<u32>(k) - (bitcast<u32>(k) >> 1u)) << 23u) + 0x3f800000u); }
