// The pass over tiles of keys, for products that a warp waits for. With two stages, the next tile is on its way meanwhile.

INLINE void sweep(Results& results, Softmax& softmax, const Stream& stream, int first, int end, bool has_queries) {
    constexpr int AHEAD = KEY_STAGES - 1;
#pragma unroll 1
    for (int tile = first - AHEAD; tile < end; tile++) {
        if (tile >= first) {
            await_copies();
            __syncthreads();
        }
        if (tile + AHEAD < end) {
            stream.fetch_keys(tile + AHEAD);
            stream.fetch_values(tile + AHEAD);
        }
        if (!AHEAD) {
            await_copies();
            __syncthreads();
        }
        if (tile < first || !has_queries) continue;
        Scores scores = {};
        Real shrink[2];
        score(scores, QueryTile{0}, stream.key_tile(tile));
        softmax.weigh(scores, tile * KEYS, shrink);
        rescale(results, shrink);
        gather(results, scores, stream.value_tile(tile), softmax, tile * KEYS);
    }
}
