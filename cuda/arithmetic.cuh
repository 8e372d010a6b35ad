// The operations that C++ lacks, or leaves undefined for some operands.

template <class T> INLINE T wrapping_add(T a, T b) { return T(Word<T>(a) + Word<T>(b)); }
template <class T> INLINE T wrapping_sub(T a, T b) { return T(Word<T>(a) - Word<T>(b)); }
template <class T> INLINE T wrapping_mul(T a, T b) { return T(Word<T>(a) * Word<T>(b)); }
template <class T> INLINE T wrapping_neg(T a) { return T(Word<T>(0) - Word<T>(a)); }
template <class T> INLINE T wrapping_abs(T a) { return a < T(0) ? wrapping_neg(a) : a; }

template <class T> INLINE T wrapping_pow(T base, T exponent) {
    if (exponent < T(0)) return 0;
    Word<T> result = 1, square = base;
    for (Word<T> rest = exponent; rest != 0; rest >>= 1, square *= square) {
        if (rest & 1) result *= square;
    }
    return T(result);
}

INLINE bool add_wraps(i64 a, i64 b) { return ((a ^ wrapping_add(a, b)) & ~(a ^ b)) < 0; }
INLINE bool sub_wraps(i64 a, i64 b) { return ((a ^ wrapping_sub(a, b)) & (a ^ b)) < 0; }
INLINE bool mul_wraps(i64 a, i64 b) { return __mul64hi(a, b) != wrapping_mul(a, b) >> 63; }

template <class T> INLINE T floor_div(T a, T b) {
    if (b == 0) return 0;
    if (is_signed<T> && b == T(-1)) return wrapping_neg(a);
    const T rest = a % b;
    return T(a / b - (rest != 0 && (rest < T(0)) != (b < T(0))));
}

template <class T> INLINE T floor_mod(T a, T b) {
    if constexpr (is_float<T>) {
        const T rest = fmod(a, b);
        if (rest == 0) return copysign(T(0), b);
        return (rest < 0) != (b < 0) ? rest + b : rest;
    } else {
        if (b == 0 || (is_signed<T> && b == T(-1))) return 0;
        const T rest = a % b;
        return rest != 0 && (rest < T(0)) != (b < T(0)) ? T(rest + b) : rest;
    }
}

// For `a >= 0` and `b > 0`, where the cheaper unsigned division will do.
template <class T> INLINE T quotient(T a, T b) { return T(Word<T>(a) / Word<T>(b == 0 ? 1 : b)); }
template <class T> INLINE T residue(T a, T b) { return T(Word<T>(a) % Word<T>(b == 0 ? 1 : b)); }

// A negative count is a huge one once it is unsigned.
template <class T> INLINE T shift_left(T a, T count) {
    return Word<T>(count) < 8 * sizeof(T) ? T(Word<T>(a) << count) : T(0);
}

template <class T> INLINE T shift_right(T a, T count) {
    return Word<T>(count) < 8 * sizeof(T) ? T(a >> count) : a < T(0) ? T(-1) : T(0);
}

template <class T> INLINE T popcount(T a) {
    if constexpr (sizeof(T) == 8) return T(__popcll(a));
    else return T(__popc(to_bits(a)));
}

template <class T> INLINE T confine(T index, T size) { return Word<T>(index) < Word<T>(size) ? index : T(0); }

// How many of `lane`, `lane + LANES`, ... are under `count`.
template <int LANES, class T> INLINE T turns_of_lane(i32 lane, T count) {
    return count > lane ? T(Word<T>(count - lane - 1) / LANES + 1) : T(0);
}

template <class T> INLINE T scale(T a, T b) { return a == 0 ? T(0) : a * b; }

// These pass NaN on.
template <class T> INLINE T minimum(T a, T b) {
    if constexpr (is_float<T>) return a != a || b != b ? a + b : fmin(a, b);
    else return a < b ? a : b;
}

template <class T> INLINE T maximum(T a, T b) {
    if constexpr (is_float<T>) return a != a || b != b ? a + b : fmax(a, b);
    else return a < b ? b : a;
}

#if __CUDA_ARCH__ >= 800
INLINE f32 minimum(f32 a, f32 b) { f32 r; asm("min.NaN.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
INLINE f32 maximum(f32 a, f32 b) { f32 r; asm("max.NaN.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
#endif

// One instruction where `rsqrtf` takes four, for an operand that is known not to be subnormal.
INLINE f32 rsqrt_of_normal(f32 a) { f32 r; asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }

// To 1 ULP, and with no branch. A factor of 2^65 under 2, and else of 2^-63, keeps subnormals from the hardware.
INLINE f32 reciprocal(f32 a) {
    f32 factor, r;
    asm("lop3.b32 %0, %1, 0x40000000, 0x20000000, 0xae;" : "=f"(factor) : "f"(a));
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(a * factor));
    return __fmul_rn(r, factor);
}

// A choice that the compiler will not turn into a branch around each side.
INLINE f32 unbranched(bool condition, f32 then, f32 otherwise) {
    asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; selp.f32 %0, %0, %1, p; }" : "+f"(then) : "f"(otherwise), "r"(u32(condition)));
    return then;
}

// The lowest coefficient comes first.
template <int TERMS> INLINE f32 polynomial(const f32 (&coefficients)[TERMS], f32 x) {
    f32 sum = coefficients[TERMS - 1];
#pragma unroll
    for (int term = TERMS - 2; term >= 0; --term) sum = fmaf(sum, x, coefficients[term]);
    return sum;
}

// The power needs no care for subnormals, as the square of one is 0 anyway.
INLINE f32 exp2_squared(f32 a) { f32 r; asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(a)); return r * r; }
