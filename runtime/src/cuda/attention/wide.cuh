// Both products of `f32` or `f64` on tensor cores, 16 terms of a sum at a time.
//
// The order of terms is free, so a lane takes whichever four lie together: `left[half][k]` meets `right[k]`.

#if IS_DOUBLE

typedef f64 Factor;

INLINE Factor factor(f64 x) { return x; }

INLINE void multiply_add(f64 (&sums)[4], const Factor (&left)[2][4], const Factor (&right)[4]) {
    EACH(k, 4) {
#if ARCHITECTURE >= 90
        asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
            : "d"(left[0][k]), "d"(left[1][k]), "d"(right[k]));
#else
        EACH(half, 2) asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                          : "+d"(sums[2 * half]), "+d"(sums[2 * half + 1])
                          : "d"(left[half][k]), "d"(right[k]));
#endif
    }
}

#else

// An `f32` as the sum of two TF32 numbers. An infinity becomes NaN, so the exact kernel takes over.
struct Factor { u32 part[2]; };

INLINE Factor factor(f32 x) {
    const u32 high = (__float_as_uint(x) + 0x1000) & 0xffffe000;
    return {{high, __float_as_uint(x - __uint_as_float(high))}};
}

// Tensor cores round their sums toward zero, so the small terms go first, and the running sum is kept outside them.
INLINE void multiply_add(f32 (&sums)[4], const Factor (&left)[2][4], const Factor (&right)[4]) {
    f32 part[4] = {};
    EACH(term, 3) EACH(step, 2) {
        const int a = term == 0, b = term == 1, k = 2 * step;
        asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(part[0]), "+f"(part[1]), "+f"(part[2]), "+f"(part[3])
            : "r"(left[0][k].part[a]), "r"(left[1][k].part[a]), "r"(left[0][k + 1].part[a]), "r"(left[1][k + 1].part[a]),
              "r"(right[k].part[b]), "r"(right[k + 1].part[b]));
    }
    EACH(e, 4) sums[e] += part[e];
}

#endif

INLINE void score(Scores& scores, QueryTile queries, KeyTile keys) {
#pragma unroll(DEPTH_STEPS <= 2 ? 2 : 1)
    for (int step = 0; step < DEPTH_STEPS; step++) {
        const int column = 16 * step + 4 * (lane() % 4);
        Factor left[2][4], right[4];
        EACH(half, 2) {
            const auto query = queries.read<4>(first_row_of_warp() + lane() / 4 + 8 * half, column);
            EACH(k, 4) left[half][k] = factor(query.at[k]);
        }
        EACH(n, KEYS / 8) {
            const auto key = keys.read<4>(8 * n + lane() / 4, column);
            EACH(k, 4) right[k] = factor(key.at[k]);
            multiply_add(scores[n], left, right);
        }
    }
}

// Long steps are not unrolled, which would double the time to compile. So each moves the next one's weights to the front.
INLINE void gather(Results& results, Scores& weights, ValueTile values, const Softmax&, int) {
#pragma unroll(SLICE <= 32 ? KEYS / 16 : 1)
    for (int step = 0; step < KEYS / 16; step++) {
        Factor left[2][4], right[4];
        EACH(half, 2) EACH(k, 4) left[half][k] = factor(weights[k / 2][2 * half + k % 2]);
        EACH(n, KEYS / 8 - 2) EACH(e, 4) weights[n][e] = weights[n + 2][e];
        EACH(n, SLICE / 8) {
            EACH(k, 4) {
                const int key = 16 * step + 8 * (k / 2) + 2 * (lane() % 4) + k % 2;
                right[k] = factor(values.read<1>(key, 8 * n + lane() / 4).at[0]);
            }
            multiply_add(results[n], left, right);
        }
    }
}
