// Products of `f32` matrices on Hopper's tensor cores, with no loss of precision.
//
// Each number is exactly the sum of three `bf16`. Of the nine products of two numbers' parts, three lie under the last
// bit and are left out. Tensor cores round their sums toward zero, so the small products go first, and each tile's sum is
// added to the total outside them.
//
// A block takes 128 × 128 results, and one of `splits` parts of the terms.

constexpr int THREADS = 256, SIDE = 128, TERMS = 64, PASSES = SIDE * TERMS / 4 / THREADS;
constexpr int PART_BYTES = 2 * SIDE * TERMS, OPERAND_BYTES = 3 * PART_BYTES, STAGE_BYTES = 2 * OPERAND_BYTES;
extern "C" __device__ const u64 dynamic_shared_bytes = 2 * STAGE_BYTES;

// A block's rows of the left matrix, or its columns of the right one. `ACROSS` says that it is they that lie together in
// memory, and not the terms. Each part keeps that layout in shared memory, in swizzled panels.
template <bool ACROSS> struct Operand {
    static constexpr int QUADS = (ACROSS ? SIDE : TERMS) / 4, DOWN = THREADS / QUADS, PANEL_BYTES = TERMS * 128;
    const f32* start;
    i64 stride;
    int count, terms;
    Vector<f32, 4> quads[PASSES];
    f32 largest;

    INLINE i64 distance(int index, int term) const { return ACROSS ? term * stride + index : index * stride + term; }
    INLINE f32 element(int index, int term) const { return start[distance(min(index, count - 1), term)]; }

    INLINE void load(int tile, int pass) {
        const int row = threadIdx.x / QUADS + pass * DOWN, column = threadIdx.x % QUADS * 4;
        const i64 onward = ACROSS ? distance(0, tile * TERMS + pass * DOWN) : distance(pass * DOWN, tile * TERMS);
        const f32* from = start + (threadIdx.x / QUADS * stride + column) + onward;
        const bool exists = (ACROSS ? column : row) < count && (ACROSS ? row : column) < terms - tile * TERMS;
        f32(&to)[4] = (quads[pass] = {}).at;
        // Written plainly, this would be a branch.
        asm volatile("{ .reg .pred exists; setp.ne.u32 exists, %5, 0; @exists ld.global.nc.v4.f32 {%0, %1, %2, %3}, [%4]; }"
                     : "+f"(to[0]), "+f"(to[1]), "+f"(to[2]), "+f"(to[3])
                     : "l"(from), "r"(u32(exists)));
    }

    INLINE void store(int to, int pass) {
        const int row = threadIdx.x / QUADS, quad = threadIdx.x % QUADS;
        to += quad / 16 * PANEL_BYTES + (row + pass * DOWN) * 128 + 16 * ((quad / 2 ^ row) & 7) + 8 * (quad % 2);
        Vector<f32, 4> rest = quads[pass];
        EACH(k, 4) largest = fmaxf(largest, fabsf(rest.at[k]));
        EACH(part, 3) {
            Vector<u32, 2> pairs;
            EACH(k, 2) {
                asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pairs.at[k]) : "f"(rest.at[2 * k + 1]), "f"(rest.at[2 * k]));
                rest.at[2 * k] -= __uint_as_float(pairs.at[k] << 16);
                rest.at[2 * k + 1] -= __uint_as_float(pairs.at[k] & 0xffff0000);
            }
            *reinterpret_cast<Vector<u32, 2>*>(shared + to + part * PART_BYTES) = pairs;
        }
    }

    // What takes a description to one part's terms from `16 × step` on.
    static INLINE u64 offset(int part, int step) { return (part * PART_BYTES + step * (ACROSS ? 16 * 128 : 32)) / 16; }

    // Whether the block has met a number too large to split, or only such as are too small to. It then sums plainly.
    INLINE bool is_extreme() const {
        const bool has_large = __syncthreads_or(largest > 1e38f), has_any = __syncthreads_or(largest > 0);
        return has_large | (has_any & !__syncthreads_or(largest > 1e-25f));
    }
};

typedef Operand<LEFT_ACROSS> Left;
typedef Operand<RIGHT_ACROSS> Right;
typedef f32 Sums[SIDE / 8][4];

// The `number`th of a tile's 24 products.
INLINE void start_product(Sums& sums, u64 left, u64 right, int number) {
    const int pair = number / 4, step = number % 4;
    const int left_part = pair < 3 ? pair : pair == 3, right_part = pair < 3 ? 2 - pair : pair == 4;
    asm volatile("{ .reg .pred adds; setp.ne.u32 adds, %66, 0; wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16"
                 " {" FIRST_32 ", " NEXT_32 "}, %64, %65, adds, 1, 1, %67, %68; }"
                 : THIRTY_TWO(0), THIRTY_TWO(8)
                 : "l"(left + Left::offset(left_part, step)), "l"(right + Right::offset(right_part, step)), "r"(number),
                   "n"(LEFT_ACROSS), "n"(RIGHT_ACROSS)
                 : "memory");
}

extern "C" __global__ void __launch_bounds__(THREADS, 1) multiply(
    void*, u64 first_block, u64, const f32* left_array, const f32* right_array, f32* out,
    i64 left_offset, i64 left_batch, i64 left_stride, i64 right_offset, i64 right_batch, i64 right_stride,
    u32 batch, int rows, int columns, int depth, int share
) {
    const u32 block = first_block + blockIdx.x, down = (rows + SIDE - 1) / SIDE, across = (columns + SIDE - 1) / SIDE;
    const u32 matrix = block / (down * across), item = matrix % batch, first_term = matrix / batch * share;
    // Blocks that run together cover a few rows of tiles, so that they share both operands in the cache.
    const u32 band = block % (down * across) / (8 * across), within = block % (down * across) % (8 * across);
    const u32 height = min(8u, down - 8 * band);
    const int top = (8 * band + within % height) * SIDE, first_column = within / height * SIDE;
    const int terms = min(share, depth - int(first_term)), tiles = (terms + TERMS - 1) / TERMS;
    Left left = {left_array + left_offset + item * left_batch, left_stride, rows - top, terms};
    Right right = {right_array + right_offset + item * right_batch, right_stride, columns - first_column, terms};
    left.start += left.distance(top, first_term);
    right.start += right.distance(first_column, first_term);

    const int group = __shfl_sync(~0u, threadIdx.x / 128, 0);
    Sums totals = {}, sums = {};
    EACH(pass, PASSES) left.load(0, pass), right.load(0, pass);
    // In each turn one warpgroup multiplies first and the other splits first, so the tensor cores always have work.
#pragma unroll 1
    for (int half = -2; half < 2 * tiles; half++) {
        const int tile = half >> 1, stage = (tile & 1) * STAGE_BYTES, next = STAGE_BYTES - stage;
        if (half % 2 == 0) __syncthreads();
        if ((half & 1) != group) {
            if (tile + 1 == tiles) continue;
            EACH(pass, PASSES) {
                left.store(next, pass), right.store(next + OPERAND_BYTES, pass);
                left.load(tile + 2, pass), right.load(tile + 2, pass);
            }
            asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        } else if (tile >= 0) {
            const u64 a = describe(stage + group * 64 * 128, 16);
            const u64 b = describe(stage + OPERAND_BYTES, RIGHT_ACROSS ? Right::PANEL_BYTES : 16);
            begin_products();
            EACH(number, 24) start_product(sums, a, b, number);
            end_products();
            await_products<0>();
            pin(sums);
            EACH(n, SIDE / 8) EACH(e, 4) totals[n][e] += sums[n][e];
        }
    }

    const int lane_row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4, lane_column = threadIdx.x % 4 * 2;
    if (left.is_extreme() | right.is_extreme()) {
        EACH(n, SIDE / 8) EACH(e, 4) totals[n][e] = 0;
#pragma unroll 1
        for (int term = 0; term < terms; term++) EACH(n, SIDE / 8) EACH(e, 4) {
            totals[n][e] += left.element(lane_row + 8 * (e / 2), term) * right.element(lane_column + 8 * n + e % 2, term);
        }
    }
    out += (u64(matrix) * rows + top) * columns + first_column;
    EACH(half, 2) EACH(n, SIDE / 8) {
        const int row = lane_row + 8 * half, column = lane_column + 8 * n;
        if (row < left.count && column < right.count) {
            *reinterpret_cast<Vector<f32, 2>*>(out + i64(row) * columns + column) = {{totals[n][2 * half], totals[n][2 * half + 1]}};
        }
    }
}
