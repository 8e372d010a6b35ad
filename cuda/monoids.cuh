// The operations by which many values become one.

// Never fused with a product before it, so that `of(a, b)` on one lane is `of(b, a)` on its partner.
struct Add {
    template <class T> static INLINE T of(T a, T b) { return wrapping_add(a, b); }
    static INLINE f32 of(f32 a, f32 b) { return __fadd_rn(a, b); }
    static INLINE f64 of(f64 a, f64 b) { return __dadd_rn(a, b); }
};

struct Mul {
    template <class T> static INLINE T of(T a, T b) { return wrapping_mul(a, b); }
    static INLINE f32 of(f32 a, f32 b) { return __fmul_rn(a, b); }
    static INLINE f64 of(f64 a, f64 b) { return __dmul_rn(a, b); }
};

struct Min { template <class T> static INLINE T of(T a, T b) { return minimum(a, b); } };
struct Max { template <class T> static INLINE T of(T a, T b) { return maximum(a, b); } };
struct And { template <class T> static INLINE T of(T a, T b) { return T(a & b); } };
struct Or { template <class T> static INLINE T of(T a, T b) { return T(a | b); } };
