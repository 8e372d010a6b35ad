// Both products by ordinary arithmetic, for any type on any card.

INLINE void score(Scores& scores, QueryTile queries, KeyTile keys) {
    const int row = first_row_of_warp() + lane() / 4, left = 2 * (lane() % 4);
#pragma unroll 1
    for (int k = 0; k < DEPTH; k += CHUNK) {
        const Vector<Element, CHUNK> query[2] = {queries.read<CHUNK>(row, k), queries.read<CHUNK>(row + 8, k)};
        EACH(n, KEYS / 8) EACH(e, 2) {
            const auto key = keys.read<CHUNK>(8 * n + left + e, k);
            EACH(half, 2) EACH(c, CHUNK) scores[n][2 * half + e] += widen(query[half].at[c]) * widen(key.at[c]);
        }
    }
}

INLINE void gather(Results& results, const Scores& weights, ValueTile values, const Softmax& softmax, int first_key) {
#pragma unroll 1
    for (int owner = 0; owner < 4; owner++) {
        EACH(n, KEYS / 8) EACH(e, 2) {
            const int key = 8 * n + 2 * owner + e;
            Real weight[2];
            EACH(half, 2) weight[half] = __shfl_sync(~0u, weights[n][2 * half + e], owner, 4);
            EACH(m, SLICE / 8) {
                const auto value = values.read<2>(key, 8 * m + 2 * (lane() % 4));
                EACH(half, 2) if (!BAND_ENDS_SUM || softmax.in_band(half, first_key + key)) {
                    EACH(c, 2) results[m][2 * half + c] += weight[half] * widen(value.at[c]);
                }
            }
        }
    }
}
