@group(0) @binding(1) var<storage, read_write> record: Record;

// `portable/queue.rs` reads the same words.
struct Record {
    failed: atomic<u32>,
    fault: u32,
    // The least number of a kernel that was cut short, with its bits flipped.
    cut: atomic<u32>,
    values: array<vec2<u32>, 3>,
}

fn hidden_zero() -> u32 {
    return parameters[0].z;
}

// The float with these bits, of which the compiler may assume nothing. Fast-math would fold an infinity away.
// With `^`, hiding twice would cancel.
fn hidden(bits: u32) -> f32 {
    return bitcast<f32>(bits | hidden_zero());
}

// Once a kernel has taken 65,535 turns in all, lavapipe silently ends every loop after one turn. So a kernel with loops
// ends in one more, and sees whether it takes all eight. Two would not do, as a compiler may count one turn ahead.
fn check_turns(kernel: u32) {
    var turns = 0u;
    loop {
        turns += 1u;
        if turns >= 8u + hidden_zero() { break; }
    }
    if turns != 8u + parameters[0].w {
        atomicMax(&record.cut, ~kernel);
        atomicStore(&record.failed, 1u);
    }
}

fn is_nan_f32(a: f32) -> bool {
    return (bitcast<u32>(a) & 0x7fffffffu) > 0x7f800000u;
}

// Divides by 2^places, with halves going to the even neighbour.
fn round_off(digits: u32, places: u32) -> u32 {
    return (digits + (1u << (places - 1u)) - 1u + ((digits >> places) & 1u)) >> places;
}

fn f32_of_f16(bits: u32) -> f32 {
    let size = bits & 0x7fffu;
    let normal = (size << 13u) + select(0x38000000u, 0x70000000u, size >= 0x7c00u);
    let small = bitcast<u32>(f32(size) * 0x1p-24f);
    return bitcast<f32>(((bits & 0x8000u) << 16u) | select(normal, small, size < 0x400u));
}

fn f16_of_f32(a: f32) -> u32 {
    let size = bitcast<u32>(a) & 0x7fffffffu;
    let normal = min(round_off(size - 0x38000000u, 13u), 0x7c00u);
    let small = round_off((size & 0x7fffffu) | 0x800000u, clamp(126u - (size >> 23u), 14u, 25u));
    let number = select(normal, small, size < 0x38800000u);
    return ((bitcast<u32>(a) >> 16u) & 0x8000u) | select(number, 0x7e00u, size > 0x7f800000u);
}

fn f32_of_bf16(bits: u32) -> f32 {
    return bitcast<f32>(bits << 16u);
}

fn bf16_of_f32(a: f32) -> u32 {
    return select(round_off(bitcast<u32>(a), 16u), 0x7fc0u, is_nan_f32(a));
}

// 2^whole × near_one, or what that overflows or underflows to when `x` is NaN or beyond the limit.
fn scaled_power(near_one: f32, whole: f32, x: f32, limit: f32) -> f32 {
    let first = i32(whole) >> 1u;
    let once = bitcast<u32>(near_one) + (bitcast<u32>(first) << 23u);
    let value = bitcast<f32>(once) * bitcast<f32>(bitcast<u32>(i32(whole) - first + 127) << 23u);
    let far = select(select(0x7f800000u, 0u, bitcast<i32>(x) < 0), bitcast<u32>(x), is_nan_f32(x));
    return bitcast<f32>(select(bitcast<u32>(value), far, (bitcast<u32>(x) & 0x7fffffffu) > bitcast<u32>(limit)));
}

// WGSL promises little of `exp2` but near 0.
fn exp_f32(x: f32) -> f32 {
    let whole = round(x * 1.442695041f);
    let head = hidden(bitcast<u32>(fma(whole, -0.693359375f, x)));
    return scaled_power(exp2(fma(whole, 2.1219444e-4f, head) * 1.442695041f), whole, x, 110.0f);
}
