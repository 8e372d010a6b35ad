// Types, and where arrays lie. The capitals that are defined nowhere come from `tiling.rs`.

typedef ELEMENT Element;
typedef REAL Real;
typedef RESULT Result;

INLINE f32 widen(f32 x) { return x; }
INLINE f64 widen(f64 x) { return x; }
INLINE f32 widen(bf16 x) { return __uint_as_float(u32(x.bits) << 16); }
INLINE f32 widen(f16 x) {
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}

INLINE void narrow(f32 x, f32& to) { to = x; }
INLINE void narrow(f64 x, f64& to) { to = x; }
INLINE void narrow(f32 x, f16& to) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to.bits) : "f"(x)); }
INLINE void narrow(f32 x, bf16& to) {
#if ARCHITECTURE >= 80
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(to.bits) : "f"(x));
#else
    u32 bits = __float_as_uint(x);
    to.bits = x == x ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fff;
#endif
}

INLINE Result to_result(Real x) {
    ROUNDING rounded;
    Result result;
    narrow(x, rounded);
    narrow(widen(rounded), result);
    return result;
}

#define INFINITE Real(__uint_as_float(0x7f800000))

// Where an array's rows lie. A kernel takes each figure as a parameter of its own.
#define PLACE(name) i64 name##_offset, i64 name##_0, i64 name##_1, i64 name##_2, i64 name##_row
#define START(name, item) \
    (name + name##_offset + item.at[0] * name##_0 + item.at[1] * name##_1 + item.at[2] * name##_2)

INLINE Vector<i64, 3> batch_indices(u32 item, u32 middle, u32 inner) {
    return {{item / inner / middle, item / inner % middle, item % inner}};
}
