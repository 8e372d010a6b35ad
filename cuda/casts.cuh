// The casts that C++ lacks: saturating ones, and those of the 16-bit floats, which round once.

// `cvt` truncates and saturates. It takes NaN to 0 only from 32 bits to 32 bits.
INLINE void convert(i32& to, f32 x) { asm("cvt.rzi.s32.f32 %0, %1;" : "=r"(to) : "f"(x)); }
INLINE void convert(u32& to, f32 x) { asm("cvt.rzi.u32.f32 %0, %1;" : "=r"(to) : "f"(x)); }
INLINE void convert(i64& to, f32 x) { asm("cvt.rzi.s64.f32 %0, %1;" : "=l"(to) : "f"(x)); }
INLINE void convert(u64& to, f32 x) { asm("cvt.rzi.u64.f32 %0, %1;" : "=l"(to) : "f"(x)); }
INLINE void convert(i32& to, f64 x) { asm("cvt.rzi.s32.f64 %0, %1;" : "=r"(to) : "d"(x)); }
INLINE void convert(u32& to, f64 x) { asm("cvt.rzi.u32.f64 %0, %1;" : "=r"(to) : "d"(x)); }
INLINE void convert(i64& to, f64 x) { asm("cvt.rzi.s64.f64 %0, %1;" : "=l"(to) : "d"(x)); }
INLINE void convert(u64& to, f64 x) { asm("cvt.rzi.u64.f64 %0, %1;" : "=l"(to) : "d"(x)); }

template <class To, class From> INLINE To saturate(From x) {
    if constexpr (sizeof(To) < 4) {
        constexpr i32 greatest = (1 << (8 * sizeof(To) - is_signed<To>)) - 1;
        constexpr i32 least = is_signed<To> ? -greatest - 1 : 0;
        return To(minimum(maximum(saturate<i32>(x), least), greatest));
    } else {
        To result;
        convert(result, x);
        return (sizeof(To) == 8 || sizeof(From) == 8) && x != x ? To(0) : result;
    }
}

INLINE i32 floor_to_i32(f32 x) { return __float2int_rd(x); }
INLINE i32 floor_to_i32(f64 x) { return x != x ? 0 : __double2int_rd(x); }

INLINE f32 widen(f16 x) { f32 r; asm("cvt.f32.f16 %0, %1;" : "=f"(r) : "h"(x.bits)); return r; }
INLINE f32 widen(bf16 x) { return from_bits<f32>(u32(x.bits) << 16); }

template <class From> INLINE f16 to_f16(From x) {
    f16 r;
    // An integer that `f32` must round is far beyond the range of `f16`.
    if constexpr (is_same<From, f64>) asm("cvt.rn.f16.f64 %0, %1;" : "=h"(r.bits) : "d"(x));
    else asm("cvt.rn.f16.f32 %0, %1;" : "=h"(r.bits) : "f"(f32(x)));
    return r;
}

// Truncates, and sets the last bit if anything was lost. Rounding that again is as good as rounding `x` itself.
template <class From> INLINE f32 round_to_odd(From x) {
    if constexpr (is_same<From, f32> || sizeof(From) < 4) {
        return f32(x);
    } else {
        f32 truncated;
        if constexpr (is_same<From, f64>) truncated = __double2float_rz(x);
        else if constexpr (is_signed<From>) truncated = __ll2float_rz(x);
        else truncated = __ull2float_rz(x);
        return from_bits<f32>(to_bits(truncated) | (From(truncated) != x));
    }
}

template <class From> INLINE bf16 to_bf16(From x) {
    const f32 single = round_to_odd(x);
    bf16 r;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(r.bits) : "f"(single));
#else
    const u32 bits = to_bits(single);
    r.bits = single != single ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
    return r;
}
