// Both products of `f16` or `bf16` by `mma.sync`, which every card since Ampere has.

INLINE void multiply_add(f32 (&sums)[4], const Fragment& left, u32 right_low, u32 right_high) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32." HALF "." HALF ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right_low), "r"(right_high));
}

INLINE void score(Scores& scores, QueryTile queries, KeyTile keys) {
    EACH(step, DEPTH_STEPS) {
        Fragment left, right;
        load_queries(left, queries, step);
        EACH(n, KEYS / 16) {
            load_fragment(right, keys.chunk(16 * n + lane() / 16 * 8 + lane() % 8, 2 * step + lane() / 8 % 2));
            EACH(side, 2) multiply_add(scores[2 * n + side], left, right[2 * side], right[2 * side + 1]);
        }
    }
}

INLINE void gather(Results& results, const Scores& weights, ValueTile values, const Softmax&, int) {
    EACH(step, KEYS / 16) {
        Fragment left, right;
        pack_weights(left, weights, step);
        EACH(n, SLICE / 16) {
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(right[0]), "=r"(right[1]), "=r"(right[2]), "=r"(right[3])
                         : "r"(shared_address(values.chunk(16 * step + lane() % 16, 2 * n + lane() / 16)))
                         : "memory");
            EACH(side, 2) multiply_add(results[2 * n + side], left, right[2 * side], right[2 * side + 1]);
        }
    }
}
