// Element types, and their bits.

#define INLINE __device__ __forceinline__

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
struct f16 { u16 bits; };
struct bf16 { u16 bits; };

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_float = is_same<T, f32> || is_same<T, f64>;
template <class T> constexpr bool is_signed = T(-1) < T(0);

template <int BYTES> struct Unsigned;
template <> struct Unsigned<1> { typedef u8 Exact; typedef u32 Word; };
template <> struct Unsigned<2> { typedef u16 Exact; typedef u32 Word; };
template <> struct Unsigned<4> { typedef u32 Exact; typedef u32 Word; };
template <> struct Unsigned<8> { typedef u64 Exact; typedef u64 Word; };

// The unsigned register that holds a `T`. Arithmetic on it wraps, and is never promoted to `int`.
template <class T> using Word = typename Unsigned<sizeof(T)>::Word;

template <class T> INLINE Word<T> to_bits(T x) {
    if constexpr (is_same<T, f32>) return __float_as_uint(x);
    else if constexpr (is_same<T, f64>) return __double_as_longlong(x);
    else if constexpr (is_same<T, f16> || is_same<T, bf16>) return x.bits;
    else return typename Unsigned<sizeof(T)>::Exact(x);
}

template <class T> INLINE T from_bits(Word<T> bits) {
    if constexpr (is_same<T, f32>) return __uint_as_float(bits);
    else if constexpr (is_same<T, f64>) return __longlong_as_double(bits);
    else if constexpr (is_same<T, f16> || is_same<T, bf16>) return T{u16(bits)};
    else return T(typename Unsigned<sizeof(T)>::Exact(bits));
}

// Consecutive elements that move in one access.
template <class T, int N> struct alignas(N * sizeof(T)) Vector { T at[N]; };

template <int N, class T> INLINE Vector<T, N> load(const T* from) {
    return *reinterpret_cast<const Vector<T, N>*>(from);
}

template <class T, class... Values> INLINE void store(T* to, Values... values) {
    *reinterpret_cast<Vector<T, sizeof...(Values)>*>(to) = {{values...}};
}

// The bytes of dynamic shared memory that the launch was given.
INLINE u32 shared_room() { u32 bytes; asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes)); return bytes; }
