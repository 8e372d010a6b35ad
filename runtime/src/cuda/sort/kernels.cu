// Stable sorts of rows. `mod.rs` defines the kernel's name in capitals, whether it GIVES_KEYS or their positions, THREADS,
// the BYTES of a key, whether it IS_SIGNED, and for a float the bits of its INFINITE value.

typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#if BYTES == 8
typedef u64 Stored, Key;
#elif BYTES == 4
typedef u32 Stored, Key;
#elif BYTES == 2
typedef unsigned short Stored;
typedef u32 Key;
#else
typedef unsigned char Stored;
typedef u32 Key;
#endif

#define KERNEL(name, ...) \
    extern "C" __global__ void __launch_bounds__(THREADS) name(void*, u64 first_group, u64 end_group, __VA_ARGS__)

constexpr u32 ALL = 0xffffffff, DIGITS = 256, EACH = 16, TILE = DIGITS * EACH;
constexpr Key SIGN = Key(1) << (8 * BYTES - 1), LAST = SIGN | (SIGN - 1);
// A key that orders as LAST.
constexpr Key PADDING = INFINITE != 0 || IS_SIGNED ? SIGN - 1 : LAST;

// An unsigned number that orders as the key does, with NaN last and -0 as 0.
__device__ __forceinline__ Key ordered(Key bits) {
    if (INFINITE == 0) return IS_SIGNED ? bits ^ SIGN : bits;
    const Key size = bits & (SIGN - 1);
    return size > INFINITE ? LAST : bits & SIGN ? SIGN - size : SIGN + size;
}

__device__ __forceinline__ u32 digit_of(Key key, u32 pass) { return ordered(key) >> 8 * pass & (DIGITS - 1); }

// The sum of the values of the threads before this one. `total` gets the sum of all.
__device__ __forceinline__ u32 sum_before(u32 value, u32& total) {
    __shared__ u32 of_warp[THREADS / 32];
    u32 sum = value;
    for (u32 distance = 1; distance < 32; distance *= 2) {
        const u32 other = __shfl_up_sync(ALL, sum, distance);
        if (threadIdx.x % 32 >= distance) sum += other;
    }
    __syncthreads();
    if (threadIdx.x % 32 == 31) of_warp[threadIdx.x / 32] = sum;
    __syncthreads();
    total = 0;
    for (u32 warp = 0; warp < THREADS / 32; ++warp) {
        if (warp < threadIdx.x / 32) sum += of_warp[warp];
        total += of_warp[warp];
    }
    return sum - value;
}

#ifdef SORT_SHORT
struct Item {
    Key key;
    u32 position;
    __device__ bool operator<(const Item& other) const {
        if (BYTES <= 4) return (u64(key) << 32 | position) < (u64(other.key) << 32 | other.position);
        return key < other.key || (key == other.key && position < other.position);
    }
};

// A bitonic network over as many rows as fill the block, each padded to `width`, which is a power of two. A thread holds
// neighbouring slots, so most steps stay in its registers or in its warp.
KERNEL(sort_short, const Stored* keys, void* out, u64 rows, u32 length, u32 width) {
    constexpr u32 HELD = 8, SLOTS = HELD * THREADS;
    __shared__ Key key[SLOTS];
    __shared__ u32 position[SLOTS];
    const u64 first_row = (first_group + blockIdx.x) * (SLOTS / width);
    const u32 first = HELD * threadIdx.x, bits = __ffs(width) - 1;
    Item own[HELD];
#pragma unroll
    for (u32 k = 0; k < HELD; ++k) {
        const u64 row = first_row + ((first + k) >> bits);
        const u32 column = (first + k) & (width - 1);
        own[k] = {row < rows && column < length ? ordered(keys[row * length + column]) : LAST, column};
    }
    for (u32 run = 2; run <= width; run *= 2) {
        // Every other run falls, but not a whole row.
        const u32 falling = run & (width - 1);
        for (u32 gap = run / (2 * HELD); gap > 0; gap /= 2) {
            const bool keeps_less = ((threadIdx.x & gap) == 0) == ((first & falling) == 0);
            if (gap >= 32) {
                __syncthreads();
#pragma unroll
                for (u32 k = 0; k < HELD; ++k) {
                    key[k * THREADS + threadIdx.x] = own[k].key;
                    position[k * THREADS + threadIdx.x] = own[k].position;
                }
                __syncthreads();
#pragma unroll
                for (u32 k = 0; k < HELD; ++k) {
                    const Item other = {key[k * THREADS + (threadIdx.x ^ gap)], position[k * THREADS + (threadIdx.x ^ gap)]};
                    if ((other < own[k]) == keeps_less) own[k] = other;
                }
            } else {
#pragma unroll
                for (u32 k = 0; k < HELD; ++k) {
                    const Item other = {__shfl_xor_sync(ALL, own[k].key, gap), __shfl_xor_sync(ALL, own[k].position, gap)};
                    if ((other < own[k]) == keeps_less) own[k] = other;
                }
            }
        }
#pragma unroll
        for (u32 gap = HELD / 2; gap > 0; gap /= 2) {
            if (gap >= run) continue;
#pragma unroll
            for (u32 k = 0; k < HELD; ++k) {
                if (k & gap) continue;
                const Item low = own[k], high = own[k | gap];
                if ((high < low) == (((first + k) & falling) == 0)) own[k] = high, own[k | gap] = low;
            }
        }
    }
    __syncthreads();
#pragma unroll
    for (u32 k = 0; k < HELD; ++k) position[first + k] = own[k].position;
    __syncthreads();
    for (u32 slot = threadIdx.x; slot < SLOTS; slot += THREADS) {
        const u64 row = first_row + (slot >> bits), column = slot & (width - 1);
        if (row >= rows || column >= length) continue;
        if (GIVES_KEYS) static_cast<Stored*>(out)[row * length + column] = keys[row * length + position[slot]];
        else static_cast<i64*>(out)[row * length + column] = position[slot];
    }
}
#endif

// Longer rows are sorted a byte at a time, from the lowest, in three kernels for each.

#ifdef COUNT_DIGITS
// `counts[row][digit][tile]`
KERNEL(count_digits, const Stored* keys, u32* counts, u32 length, u32 tiles, u32 pass) {
    __shared__ u32 count[DIGITS];
    const u64 group = first_group + blockIdx.x, row = group / tiles, tile = group % tiles;
    count[threadIdx.x] = 0;
    __syncthreads();
    Key own[EACH];
    const u64 first = tile * TILE + threadIdx.x;
#pragma unroll
    for (u32 k = 0; k < EACH; ++k) own[k] = keys[row * length + min(first + k * THREADS, u64(length - 1))];
#pragma unroll
    for (u32 k = 0; k < EACH; ++k) {
        if (first + k * THREADS < length) atomicAdd(&count[digit_of(own[k], pass)], 1);
    }
    __syncthreads();
    counts[(row * DIGITS + threadIdx.x) * tiles + tile] = count[threadIdx.x];
}
#endif

#ifdef SUM_COUNTS
// Each count becomes the sum of those of the tiles before it. `totals[row][digit]`
KERNEL(sum_counts, u32* counts, u32* totals, u32 tiles, bool thread_for_each) {
    const u64 group = first_group + blockIdx.x, run = thread_for_each ? group * THREADS + threadIdx.x : group;
    u32* const count = counts + run * tiles;
    const u32 each = thread_for_each ? tiles : (tiles + THREADS - 1) / THREADS;
    const u32 start = thread_for_each ? 0 : threadIdx.x * each, end = min(start + each, tiles);
    u32 sum = 0, total = 0;
    for (u32 tile = start; tile < end; ++tile) total += count[tile];
    if (!thread_for_each) sum = sum_before(total, total);
    for (u32 tile = start; tile < end; ++tile) {
        const u32 own = count[tile];
        count[tile] = sum;
        sum += own;
    }
    if (start == 0) totals[run] = total;
}
#endif

#ifdef MOVE_KEYS
// A tile is put in order in shared memory first, so that keys with one digit are written side by side.
KERNEL(move_keys, const Stored* keys, const u32* positions, const u32* counts, const u32* totals, Stored* keys_out,
       void* positions_out, u32 length, u32 tiles, u32 pass) {
    constexpr u32 WARPS = THREADS / 32;
    __shared__ Key staged[TILE];
    __shared__ u32 start[WARPS][DIGITS], shift[DIGITS];
    const u64 group = first_group + blockIdx.x, row = group / tiles, tile = group % tiles, row_start = row * length;
    const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const u32 present = min(u64(TILE), length - tile * TILE), first = warp * 32 * EACH + lane;

    Key own[EACH];
    u32 slot[EACH];
#pragma unroll
    for (u32 k = 0; k < EACH; ++k) {
        own[k] = keys[row_start + tile * TILE + min(first + 32 * k, present - 1)];
        if (first + 32 * k >= present) own[k] = PADDING;
    }
    for (u32 digit = lane; digit < DIGITS; digit += 32) start[warp][digit] = 0;
    __syncwarp();
#pragma unroll
    for (u32 k = 0; k < EACH; ++k) {
        const u32 digit = digit_of(own[k], pass);
        u32 alike = ALL;
#pragma unroll
        for (u32 bit = 1; bit < DIGITS; bit *= 2) alike &= __ballot_sync(ALL, digit & bit) ^ (digit & bit ? 0 : ALL);
        slot[k] = start[warp][digit] + __popc(alike & ((1u << lane) - 1));
        __syncwarp();
        if (alike >> lane == 1) start[warp][digit] = slot[k] + 1;
        __syncwarp();
    }
    __syncthreads();

    u32 count = 0, unused;
    for (u32 other = 0; other < WARPS; ++other) count += start[other][threadIdx.x];
    u32 in_tile = sum_before(count, unused);
    const u64 run = row * DIGITS + threadIdx.x;
    shift[threadIdx.x] = sum_before(totals[run], unused) + counts[run * tiles + tile] - in_tile;
    for (u32 other = 0; other < WARPS; ++other) {
        const u32 of_warp = start[other][threadIdx.x];
        start[other][threadIdx.x] = in_tile;
        in_tile += of_warp;
    }
    __syncthreads();

#pragma unroll
    for (u32 k = 0; k < EACH; ++k) {
        slot[k] += start[warp][digit_of(own[k], pass)];
        staged[slot[k]] = own[k];
        const u32 position = tile * TILE + min(first + 32 * k, present - 1);
        if (!GIVES_KEYS) own[k] = pass == 0 ? position : positions[row_start + position];
    }
    __syncthreads();
    u32 place[EACH];
#pragma unroll
    for (u32 k = 0; k < EACH; ++k) {
        const u32 at = threadIdx.x + k * THREADS;
        place[k] = shift[digit_of(staged[at], pass)] + at;
        if (at < present && (GIVES_KEYS || pass < BYTES - 1)) keys_out[row_start + place[k]] = staged[at];
    }
    if (GIVES_KEYS) return;
    __syncthreads();
#pragma unroll
    for (u32 k = 0; k < EACH; ++k) staged[slot[k]] = own[k];
    __syncthreads();
#pragma unroll
    for (u32 k = 0; k < EACH; ++k) {
        const u32 at = threadIdx.x + k * THREADS;
        if (at >= present) break;
        if (pass < BYTES - 1) static_cast<u32*>(positions_out)[row_start + place[k]] = staged[at];
        else static_cast<i64*>(positions_out)[row_start + place[k]] = staged[at];
    }
}
#endif
