// The binary digits of 1/2π, after 96 zeros. WGSL's own `sin` is good to 11 bits, and only up to π.
var<private> per_radian: array<u32, 39> = array(
    0u, 0u, 0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u, 0x7f9458eau, 0xf7aef158u,
    0x6dc91b8eu, 0x909374b8u, 0x01924bbau, 0x82746487u, 0x3f877ac7u, 0x2c4a69cfu, 0xba208d7du, 0x4baed121u, 0x3a671c09u,
    0xad17df90u, 0x4e64758eu, 0x60d4ce7du, 0x272117e2u, 0xef7e4a0eu, 0xc7fe25ffu, 0xf7816603u, 0xfbcbc462u, 0xd6829b47u,
    0xdb4d9fb3u, 0xc9f2c26du, 0xd3d18fd9u, 0xa797fa8bu, 0x5d49eeb1u, 0xfaf97c5eu, 0xcf41ce7du, 0xe294a4bau, 0x9afed7ecu,
    0x47e35742u,
);

// 64 of those digits.
fn digits_from(first: u32) -> u64 {
    let at = first / 32u;
    let shift = first % 32u;
    return (joined(vec2(per_radian[at + 1u], per_radian[at])) << shift) | ((u64(per_radian[at + 2u]) << shift) >> 32u);
}

// What an angle of at least ½ in magnitude leaves of a whole turn, in parts of 2⁶⁴.
fn part_of_turn(angle: Double) -> u64 {
    let first = u32(clamp(biased(angle), 1022, 2046) - 979);
    let part = digits_of(angle) * digits_from(first) + mulhigh_u64(digits_of(angle), digits_from(first + 64u));
    return select(part, 0lu - part, has_sign_f64(angle));
}

// A number of quarter turns, and what is left over, within ±π/4.
struct Angle {
    quarters: u32,
    rest: f32,
}

fn angle_of_f64(angle: Double) -> Angle {
    if biased(angle) < 1022 { return Angle(0u, f32_of_f64(angle)); }
    let part = part_of_turn(angle);
    let quarters = (part + (1lu << 61u)) >> 62u;
    let left = i64(part - (quarters << 62u));
    let radians = i64(mulhigh_u64(u64(abs(left)), 0xc90fdaa22168c235lu));
    let rest = f32(select(radians, -radians, left < 0li)) * 0x1p-61f;
    return Angle(u32(quarters), select(rest, hidden(0x7fc00000u), biased(angle) == 2047));
}

// π/2 is taken in parts, whose products with up to 2¹² quarter turns are exact but for the last.
fn angle_of_f32(x: f32) -> Angle {
    if (bitcast<u32>(x) & 0x7fffffffu) > 0x45c00000u { return angle_of_f64(f64_of_f32(x)); }
    let k = round(x * 0.6366197724f);
    let rest = mul_add_f32(k, 0x1.deap-31f, mul_add_f32(k, 0x1.2aep-18f, mul_add_f32(k, -0x1.922p0f, x)));
    return Angle(u32(i32(k)), select(fma(k, -0x1.184698p-44f, rest), x, k == 0.0));
}

// The sine, so many quarter turns further on, by Taylor's series.
fn sine(angle: Angle, more: u32) -> f32 {
    let r = angle.rest;
    let s = r * r;
    let odd = fma(fma(fma(s, 1.0 / 362880.0, -1.0 / 5040.0), s, 1.0 / 120.0), s, -1.0 / 6.0);
    let even = fma(fma(fma(fma(s, -1.0 / 3628800.0, 1.0 / 40320.0), s, -1.0 / 720.0), s, 1.0 / 24.0), s, -0.5);
    let quarters = angle.quarters + more;
    let value = select(copysign_f32(fma(opaque(odd * s), r, r), r), fma(even, s, 1.0), (quarters & 1u) != 0u);
    return bitcast<f32>(bitcast<u32>(value) ^ ((quarters & 2u) << 30u));
}

fn sin_f32(x: f32) -> f32 { return sine(angle_of_f32(x), 0u); }

fn cos_f32(x: f32) -> f32 { return sine(angle_of_f32(x), 1u); }

fn tan_f32(x: f32) -> f32 {
    let angle = angle_of_f32(x);
    return sine(angle, 0u) / sine(angle, 1u);
}

fn sin_of_f64(x: Double) -> f32 { return sine(angle_of_f64(x), 0u); }

fn cos_of_f64(x: Double) -> f32 { return sine(angle_of_f64(x), 1u); }

// The same angle within ±π, if it is over 2²⁰.
fn nearer(angle: Double) -> Double {
    if biased(angle) < 1043 || biased(angle) == 2047 { return angle; }
    let part = part_of_turn(angle);
    return nearest(part, 1025, mulhigh_u64(select(part, 0lu - part, part >= SIGN), 0xc90fdaa22168c235lu));
}

fn sin_f64(x: Double) -> Double { return near_sin_f64(nearer(x)); }

fn cos_f64(x: Double) -> Double { return near_cos_f64(nearer(x)); }

fn tan_f64(x: Double) -> Double { return near_tan_f64(nearer(x)); }
