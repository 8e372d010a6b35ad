// `log` in `f32`, within 1 unit of the last place. CUDA's own takes half as much again to allow for every operand.

// For an operand that is positive, finite and not subnormal.
INLINE f32 log_of_normal(f32 x) {
    // `LOG_DIRECT` of scripts/fit_polynomials.py: log(1 + f) = f - f^2/2 + f^3 P(f), within a factor sqrt(2) of 1.
    constexpr f32 P[] = {0.33333355f, -0.25000852f, 0.19999766f, -0.16621315f, 0.142281f, -0.13203458f, 0.12615187f, -0.07353803f};
    const i32 exponent = (to_bits(x) - 0x3f3504f3) & 0xff800000;
    const f32 f = from_bits<f32>(to_bits(x) - exponent) - 1;
    const f32 of_mantissa = fmaf(fmaf(polynomial(P, f), f, -0.5f) * f, f, f);
    return fmaf(f32(exponent), 0x1.62e43p-24f, of_mantissa);
}

// The hardware's logarithm is as good for subnormals, as theirs are large, and it knows the special values.
INLINE f32 logarithm(f32 x) {
    f32 binary;
    asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(binary) : "f"(x * 0x1p24f));
    const bool is_normal = to_bits(x) - 0x00800000 < 0x7f000000;
    return unbranched(is_normal, log_of_normal(x), fmaf(binary, 0x1.62e43p-1f, -24 * 0x1.62e43p-1f));
}
