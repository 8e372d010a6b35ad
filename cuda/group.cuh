// What the lanes of a group do together.

// The threads of this warp that are in this group. Other groups in the warp may be on other paths.
template <int LANES> INLINE u32 group_mask() {
    if constexpr (LANES >= 32) return 0xffffffff;
    else return ((1u << LANES) - 1) << (threadIdx.x & (32 - LANES));
}

template <int LANES> INLINE bool any_lane(bool holds) {
    if constexpr (LANES > 32) return __syncthreads_or(holds);
    else return __any_sync(group_mask<LANES>(), holds);
}

// Combines over each run of `WIDTH` threads. Partners combine the same two values, so all end with the same bits.
template <class Monoid, int WIDTH, class T> INLINE T butterfly(u32 mask, T value) {
#pragma unroll
    for (int distance = WIDTH / 2; distance > 0; distance /= 2) {
        value = Monoid::of(value, from_bits<T>(__shfl_xor_sync(mask, to_bits(value), distance)));
    }
    return value;
}

// For a group within one warp.
template <class Monoid, int LANES, class T> INLINE T combine(T value) {
    return butterfly<Monoid, LANES>(group_mask<LANES>(), value);
}

// Combines up to `SLOTS` values over a group of several warps, for one barrier: `post` each, `meet`, `collect` each.
//
// Rounds alternate between two boards. A warp posts to a board again only after the barrier of the round between,
// which no warp reaches before it has collected from that board.
template <int WARPS, int SLOTS> struct Exchange {
    u64 (*boards)[SLOTS][WARPS];
    int posting = 0;

    template <class Monoid, class T> INLINE void post(int slot, T value) {
        value = butterfly<Monoid, 32>(0xffffffff, value);
        if (threadIdx.x % 32 == 0) boards[posting][slot][threadIdx.x / 32] = to_bits(value);
    }

    INLINE void meet() {
        __syncthreads();
        posting ^= 1;
    }

    template <class Monoid, class T> INLINE T collect(int slot) {
        const T part = from_bits<T>(Word<T>(boards[posting ^ 1][slot][threadIdx.x % WARPS]));
        return butterfly<Monoid, WARPS>(0xffffffff, part);
    }
};
