// A block takes `QUERIES` queries, `SLICE` columns of the values, and one of `splits` parts of the keys.
//
// It notes in `doubts` whether its short cuts may have changed anything. The `EXACT` kernel, which takes none, then does
// each item of the batch again that has a doubt among its `doubt_count`.

extern "C" __global__ void __launch_bounds__(THREADS, 1) attend(
    void*, u64 first_block, u64,
    const Element* query, const Element* key, const Element* value, const Real* scale, const u8* mask, const BIAS* bias,
    Result* out, Real* partials, u8* doubts,
    PLACE(query), PLACE(key), PLACE(value), PLACE(mask), PLACE(bias), PLACE(out),
    u32 middle, u32 inner, int queries, int keys, int low, int high, u32 splits, u32 doubt_count
) {
    constexpr int SLICES = (WIDTH + SLICE - 1) / SLICE;
    const u32 block = first_block + blockIdx.x, query_tiles = (queries + QUERIES - 1) / QUERIES;
    const u32 part = block / SLICES / query_tiles, split = part % splits, number = part / splits;
    // Under a causal mask the last queries have the most work, so they start first.
    const int top = (query_tiles - 1 - block / SLICES % query_tiles) * QUERIES, left = block % SLICES * SLICE;
    if (EXACT) {
        bool has_doubt = false;
        for (u32 k = threadIdx.x; k < doubt_count; k += THREADS) has_doubt |= doubts[u64(number) * doubt_count + k];
        if (!__syncthreads_or(has_doubt)) return;
    }
    const auto item = batch_indices(number, middle, inner);

    // Each key is read by some block, so that one which is not finite is noticed.
    const int tiles = (keys + KEYS - 1) / KEYS;
    int first = 0, end = tiles;
    if (BAND_ENDS_SUM || (SKIPS && !EXACT)) {
        if (BAND_ENDS_SUM || top > 0) first = min(max(top + low, 0) / KEYS, tiles);
        if (BAND_ENDS_SUM || top + QUERIES < queries) end = max(first, min((top + QUERIES + high + KEYS - 1) / KEYS, tiles));
    }
    const bool has_skipped = end - first < tiles;
    const int share = (end - first + splits - 1) / splits;
    first += split * share;
    end = min(end, first + share);

    Softmax softmax = {top + first_row_of_warp(), keys, low, high};
    EACH(half, 2) {
        const int row = min(softmax.query(half), queries - 1);
        softmax.mask[half] = START(mask, item) + row * mask_row;
        softmax.bias[half] = START(bias, item) + row * bias_row;
    }
    softmax.scale = *scale;
    softmax.start();
    Results results = {};
    if (first < end) {
        const Stream stream = {START(key, item), START(value, item) + left, key_row, value_row, keys, WIDTH - left};
        QueryTile{0}.fetch(START(query, item) + top * query_row, query_row, queries - top, DEPTH);
        sweep(results, softmax, stream, first, end, softmax.first_query < queries);
    }
    softmax.finish();

    bool has_doubt = false;
    EACH(half, 2) {
        const int row = softmax.query(half), column = left + 2 * (lane() % 4);
        if (row >= queries) continue;
        Real probe = softmax.sum[half] * 0;
        if (CHECKS) EACH(n, SLICE / 8) EACH(e, 2) probe = fma(results[n][2 * half + e], Real(0), probe);
        has_doubt |= probe != 0 || softmax.is_doubtful(half, has_skipped);
        if (!EXACT && splits > 1) {
            Real* partial = partials + ((u64(number) * queries + row) * splits + split) * (WIDTH + 2);
            EACH(n, SLICE / 8) EACH(e, 2) {
                if (WIDTH % SLICE == 0 || column + 8 * n + e < WIDTH) partial[column + 8 * n + e] = results[n][2 * half + e];
            }
            if (column == 0) partial[WIDTH] = softmax.greatest[half], partial[WIDTH + 1] = softmax.sum[half];
            continue;
        }
        // An unshifted sum may be too small to have a reciprocal.
        constexpr bool DIVIDES = EXACT && !IS_SHIFTED;
        constexpr int PAIR = WIDTH % 2 == 0 ? 2 : 1;
        const Real sum = softmax.sum[half], reciprocal = 1 / sum;
        Result* to = START(out, item) + row * out_row + column;
        EACH(n, SLICE / 8) EACH(e, 2 / PAIR) {
            Vector<Result, PAIR> pair;
            EACH(c, PAIR) {
                const Real total = results[n][2 * half + e + c];
                pair.at[c] = to_result(DIVIDES ? total / sum : total * reciprocal);
            }
            if (WIDTH % SLICE == 0 || column + 8 * n + e < WIDTH) *reinterpret_cast<Vector<Result, PAIR>*>(to + 8 * n + e) = pair;
        }
    }
    if (CHECKS) {
        has_doubt = __syncthreads_or(has_doubt);
        if (threadIdx.x == 0) doubts[block] = has_doubt;
    }
}
