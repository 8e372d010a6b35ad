// `erf` in `f32`, within 2 units of the last place. Both polynomials together cost less than choosing each coefficient.

INLINE f32 error_function(f32 x) {
    // `ERF_NEAR` of scripts/fit_polynomials.py: erf x = x + x P(x^2) up to 1.
    constexpr f32 NEAR[] = {0.12837917f, -0.37612626f, 0.112835824f, -0.026853643f, 0.0051879627f, -0.0008006793f, 7.842288e-05f};
    // `ERF_FAR`, times log2(e): erf x = 1 - 2^P(x - 1) from 1 up to 4, where that is 1.
    constexpr f32 FAR[] = {-2.6684167f, -3.8072224f, -1.21638f, -0.059816614f, 0.014187405f, -0.0025807207f, 0.00025492374f};
    f32 rest;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(rest) : "f"(polynomial(FAR, fminf(fabsf(x) - 1, 3))));
    return unbranched(fabsf(x) > 1, copysignf(1 - rest, x), fmaf(polynomial(NEAR, x * x), x, x));
}
