// The pass over tiles of keys on Hopper. A turn starts the scores of one tile and the results of the tile before.

#define INPUTS "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "r"(u32(adds)), "n"(TRANSPOSES)

// Starts `sums (+)= left × right` for 16 terms and 64 or 128 columns.
template <int TRANSPOSES, int N> INLINE void start_product(f32 (&sums)[N][4], const Fragment& left, u64 right, bool adds) {
    if constexpr (N == 8) {
        asm volatile("{ .reg .pred adds; setp.ne.u32 adds, %37, 0; wgmma.mma_async.sync.aligned.m64n64k16.f32." HALF "." HALF
                     " {" FIRST_32 "}, {%32, %33, %34, %35}, %36, adds, 1, 1, %38; }"
                     : THIRTY_TWO(0)
                     : INPUTS);
    } else {
        asm volatile("{ .reg .pred adds; setp.ne.u32 adds, %69, 0; wgmma.mma_async.sync.aligned.m64n128k16.f32." HALF "." HALF
                     " {" FIRST_32 ", " NEXT_32 "}, {%64, %65, %66, %67}, %68, adds, 1, 1, %70; }"
                     : THIRTY_TWO(0), THIRTY_TWO(8)
                     : INPUTS);
    }
}

INLINE void start_scores(Scores& scores, const Fragment (&queries)[DEPTH_STEPS], KeyTile keys) {
    const u64 right = describe(keys.start, 16);
    begin_products();
    EACH(step, DEPTH_STEPS) {
        start_product<0>(scores, queries[step], right + (step / 4 * KeyTile::PANEL_BYTES + step % 4 * 32) / 16, step > 0);
    }
    end_products();
}

INLINE void start_results(Results& results, const Fragment (&weights)[KEYS / 16], ValueTile values) {
    const u64 right = describe(values.start, ValueTile::PANEL_BYTES);
    pin(results);
    begin_products();
    EACH(step, KEYS / 16) start_product<1>(results, weights[step], right + step * 128, true);
    end_products();
}

// Waits until the whole block's copies can be seen by the tensor cores, then asks for the tiles of the turn after `tile`.
INLINE void advance(const Stream& stream, int tile, int end) {
    await_copies();
    asm volatile("fence.proxy.async.shared::cta; barrier.sync 1, %0;" ::"n"(THREADS) : "memory");
    if (tile + 1 < end) stream.fetch_keys(tile + 1);
    if (tile < end) stream.fetch_values(tile);
}

INLINE void sweep(Results& results, Softmax& softmax, const Stream& stream, int first, int end, bool) {
    // The two warpgroups meet at different points of a turn, so one has the tensor cores while the other has its softmax.
    const bool is_late = __shfl_sync(~0u, threadIdx.x / 128, 0) == 1;
    Fragment queries[DEPTH_STEPS], weights[KEYS / 16] = {};
    Scores scores = {};
    stream.fetch_keys(first);
    advance(stream, first, end);
    EACH(step, DEPTH_STEPS) load_queries(queries[step], QueryTile{0}, step);
#pragma unroll 1
    for (int tile = first; tile < end; tile++) {
        start_scores(scores, queries, stream.key_tile(tile));
        if (tile > first) start_results(results, weights, stream.value_tile(tile - 1));
        else end_products();
        await_products<1>();
        pin(scores);
        if (is_late) advance(stream, tile + 1, end);
        Real shrink[2];
        softmax.weigh(scores, tile * KEYS, shrink);
        pin(scores);
        await_products<0>();
        pin(results);
        rescale(results, shrink);
        EACH(step, KEYS / 16) pack_weights(weights[step], scores, step);
        if (!is_late) advance(stream, tile + 1, end);
    }
    start_results(results, weights, stream.value_tile(end - 1));
    await_products<0>();
    pin(results);
}
