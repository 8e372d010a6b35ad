// Operands of the tensor cores in `f16` or `bf16`, two to a register.

#define QUOTE(text) #text
#define NAME(text) QUOTE(text)
#define HALF NAME(ELEMENT)

// 16 rows by 16 columns, across a warp.
typedef u32 Fragment[4];

INLINE void load_fragment(Fragment& to, int at) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared_address(at))
                 : "memory");
}

INLINE void load_queries(Fragment& to, QueryTile queries, int step) {
    load_fragment(to, queries.chunk(first_row_of_warp() + lane() % 16, 2 * step + lane() / 16));
}

INLINE void pack_weights(Fragment& to, const Scores& weights, int step) {
    EACH(k, 4) {
        const f32* pair = &weights[2 * step + k / 2][2 * (k % 2)];
        asm("cvt.rn." HALF "x2.f32 %0, %1, %2;" : "=r"(to[k]) : "f"(pair[1]), "f"(pair[0]));
    }
}
