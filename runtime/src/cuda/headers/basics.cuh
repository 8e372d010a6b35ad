// What the kernels for attention and for products share.

#define INLINE __device__ __forceinline__
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;
typedef float f32;
typedef double f64;
struct f16 { u16 bits; };
struct bf16 { u16 bits; };

template <class T, int N> struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Vector { T at[N]; };

extern __shared__ __align__(1024) u8 shared[];

INLINE u32 shared_address(int at) { return u32(__cvta_generic_to_shared(shared)) + at; }
