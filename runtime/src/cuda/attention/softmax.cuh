// The softmax of a lane's two rows, taken one tile of keys after another.

constexpr Real LOG2_E = 1.4426950408889634;
// A weight this far under the greatest is exactly 0, and up to `SAFE_EXPONENT` no unshifted sum leaves its range.
constexpr Real VANISHES = sizeof(Real) == 4 ? 110 : 750, SAFE_EXPONENT = sizeof(Real) == 4 ? 60 : 600;

INLINE f64 power_of_two(f64 x) { return exp2(x); }
INLINE f32 power_of_two(f32 x) {
    if (EXACT) return exp2f(x);
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

struct Softmax {
    // Key `j` is in the band of query `i` if `low ≤ j - i ≤ high`.
    int first_query, keys, low, high;
    const u8* mask[2];
    const BIAS* bias[2];
    Real scale;
    // Scores are left unscaled where the exponent can take the scale. `unit` is what they then lack.
    bool folds_scale;
    Real unit;
    Real greatest[2], sum[2];
    // NaN once any product has not been finite.
    Real probe;

    static INLINE Real fill() { return Real(__longlong_as_double(FILL)); }

    INLINE void start() {
        folds_scale = !HAS_BIAS && fill() == -INFINITE && scale > Real(1e-20) && scale < Real(1e20);
        unit = folds_scale ? scale : 1;
        greatest[0] = greatest[1] = -INFINITE;
        sum[0] = sum[1] = probe = 0;
    }

    INLINE int query(int half) const { return first_query + lane() / 4 + 8 * half; }

    INLINE bool in_band(int half, int key) const {
        return !HAS_BAND || (key - query(half) >= low && key - query(half) <= high);
    }

    INLINE void hide(Scores& scores, int first_key) {
        const int left = first_key + 2 * (lane() % 4);
        if (HAS_BAND && KEEPS_PRODUCT) EACH(n, KEYS / 8) EACH(e, 4) probe = fma(scores[n][e], Real(0), probe);
        if (!folds_scale) EACH(n, KEYS / 8) EACH(e, 4) scores[n][e] *= scale;
        const bool is_cut = HAS_BAND && (first_key - (first_query + 15) < low || first_key + KEYS - 1 - first_query > high);
        if (!HAS_MASK && !HAS_BIAS && !is_cut && first_key + KEYS <= keys) return;
        EACH(n, KEYS / 8) EACH(e, 4) {
            const int half = e / 2, step = 8 * n + e % 2;
            const bool exists = step < keys - left, within = in_band(half, left + step);
            const bool passes = !HAS_MASK || (exists && (mask[half] + left)[step] != HIDES_WHERE);
            const Real product = scores[n][e], added = HAS_BIAS && exists ? widen((bias[half] + left)[step]) : 0;
            Real hidden = fill();
            if (KEEPS_PRODUCT) hidden += product;
            if (KEEPS_BIAS) hidden += added;
            const Real score = !(within && passes) ? hidden : HAS_BIAS ? product + added : product;
            scores[n][e] = exists && (within || !BAND_ENDS_SUM) ? score : -INFINITE;
        }
    }

    // Turns products into weights. `shrink` is what the earlier weights of each row must be multiplied by.
    INLINE void weigh(Scores& scores, int first_key, Real (&shrink)[2]) {
        hide(scores, first_key);
        const Real slope = unit * LOG2_E;
        Real shift[2], offset[2];
        EACH(half, 2) {
            Real most[2] = {greatest[half], scores[0][2 * half + 1]};
            EACH(n, KEYS / 8) EACH(e, 2) most[e] = fmax(most[e], scores[n][2 * half + e]);
            Real top = fmax(most[0], most[1]);
            EACH(step, 2) top = fmax(top, __shfl_xor_sync(~0u, top, 1 << step));
            if (EXACT && !IS_SHIFTED) top = 0;
            shift[half] = top == -INFINITE ? 0 : top;
            shrink[half] = power_of_two((greatest[half] - shift[half]) * slope);
            offset[half] = shift[half] * slope;
            greatest[half] = top;
        }
        // A large offset is too coarse to cancel against a product that is not rounded.
        if (__any_sync(~0u, fmax(fabs(offset[0]), fabs(offset[1])) > 64)) {
            EACH(n, KEYS / 8) EACH(e, 4) scores[n][e] -= shift[e / 2];
            offset[0] = offset[1] = 0;
        }
        EACH(half, 2) {
            Real added[2] = {sum[half] * shrink[half], 0};
            EACH(n, KEYS / 8) EACH(e, 2) {
                Real& score = scores[n][2 * half + e];
                added[e] += score = power_of_two(fma(score, slope, -offset[half]));
            }
            sum[half] = added[0] + added[1];
        }
    }

    INLINE void finish() {
        EACH(half, 2) {
            EACH(step, 2) sum[half] += __shfl_xor_sync(~0u, sum[half], 1 << step);
            greatest[half] *= unit;
        }
    }

    // Whether a finished row may differ from the formula's, given that its results are finite.
    INLINE bool is_doubtful(int half, bool has_skipped) const {
        const bool hidden_keys_count = !BAND_ENDS_SUM && fill() != -INFINITE && !(greatest[half] - fill() > VANISHES);
        const bool leaves_range = !IS_SHIFTED && !(fabs(greatest[half]) < SAFE_EXPONENT);
        return probe != 0 || (has_skipped && hidden_keys_count) || leaves_range;
    }
};

INLINE void rescale(Results& results, const Real (&shrink)[2]) {
    EACH(n, SLICE / 8) EACH(e, 4) results[n][e] *= shrink[e / 2];
}
