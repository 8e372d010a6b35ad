// `expm1` in `f64`, within 2 units of the last place. CUDA's own branches, which keeps the compiler from interleaving
// neighbouring calls.

// In constant memory these stay in registers through a loop. A literal takes two instructions at each use.
__constant__ struct {
    f64 log2_e = 0x1.71547652b82fep0, ln2_high = 0x1.62e42fefa39efp-1, ln2_low = 0x1.abc9e3b39803fp-56;
    // `EXPM1` of scripts/fit_polynomials.py: exp r = 1 + r + r^2 P(r).
    f64 P[10] = {
        0.5000000000000006,     0.166666666666666,      0.04166666666657362,   0.008333333333383519,
        0.0013888888932399315,  0.00019841269731676298, 2.480150439420565e-05, 2.755739643193934e-06,
        2.762635760774076e-07,  2.5057264000887157e-08,
    };
} EXPM1;

INLINE f64 straight_expm1(f64 x) {
    constexpr f64 SHIFTER = 0x1.8p52;
    // Under -40 the result is -1, and over 710 it overflows. The high word is enough to tell.
    const u32 high = min(u32(min(__double2hiint(x), 0x40863000)), 0xc0440000u);
    const f64 near = __hiloint2double(high, __double2loint(x));
    const f64 shifted = fma(near, EXPM1.log2_e, SHIFTER), k = shifted - SHIFTER;
    const f64 r = fma(-k, EXPM1.ln2_low, fma(-k, EXPM1.ln2_high, near));
    f64 sum = EXPM1.P[9];
#pragma unroll
    for (int term = 8; term >= 0; --term) sum = fma(sum, r, EXPM1.P[term]);
    // Half of 2^k is finite wherever the result is.
    const f64 half = __hiloint2double((__double2loint(shifted) + 1022) << 20, 0);
    const f64 value = 2 * fma(half, sum * (r * r), fma(half, r, half - 0.5));
    return fabs(x) > 0x1p-54 ? value : x;
}
