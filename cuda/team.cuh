// What the blocks of a team do together. All of them are resident at once, so they may wait for each other.

// Zeroed before each launch. `runtime/src/cuda/module.rs` gives it room, and `schedule::team` keeps to `MOST_BLOCKS`.
constexpr int MOST_BLOCKS = 256, MOST_SLOTS = 8;
struct Meeting {
    // Half a value beside the number of its round, so that one load says whether it has come.
    u64 posts[2][MOST_SLOTS][2][MOST_BLOCKS];
    u32 arrivals;
};

template <int WARPS, int SLOTS> struct Team {
    static_assert(SLOTS <= MOST_SLOTS && SLOTS <= WARPS, "each slot needs a warp");

    Exchange<WARPS, SLOTS> block;
    u64* totals;
    Meeting* meeting;
    u32 round = 0, expected = 0;

    // Warps are dealt to the blocks in turn, so that few elements still spread over all of them.
    static INLINE i32 lane() { return (threadIdx.x / 32 * gridDim.x + blockIdx.x) * 32 + threadIdx.x % 32; }
    static INLINE i32 lanes() { return gridDim.x * WARPS * 32; }

    INLINE void barrier() {
        expected += gridDim.x;
        __syncthreads();
        if (threadIdx.x == 0) {
            asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(&meeting->arrivals) : "memory");
            u32 arrived;
            do {
                asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(arrived) : "l"(&meeting->arrivals) : "memory");
            } while (i32(arrived - expected) < 0);
        }
        __syncthreads();
    }

    // A round is `post` each, `meet`, `share` each, `meet_again`, `collect` each. It has no fence, and so spares the cache.
    template <class Monoid, class T> INLINE void post(int slot, T value) { block.template post<Monoid>(slot, value); }

    INLINE void meet() {
        block.meet();
        ++round;
    }

    // One warp posts its block's part, and then combines the parts of all blocks, in the order in which the others do.
    // Rounds alternate between two boards, for the reason given at `Exchange`.
    template <class Monoid, class T> INLINE void share(int slot, T identity) {
        if (threadIdx.x / 32 != slot) return;
        constexpr int HALVES = sizeof(T) == 8 ? 2 : 1, TURNS = MOST_BLOCKS / 32;
        volatile u64 (*const posts)[MOST_BLOCKS] = meeting->posts[round % 2][slot];
        const u32 lane = threadIdx.x % 32;
        const u64 own = to_bits(block.template collect<Monoid, T>(slot));
        if (lane < HALVES) posts[lane][blockIdx.x] = u64(round) << 32 | u32(own >> 32 * lane);
        T total;
        bool is_complete;
        do {
            total = identity;
            is_complete = true;
#pragma unroll
            for (int turn = 0; turn < TURNS; ++turn) {
                const u32 other = turn * 32 + lane;
                const bool exists = other < gridDim.x;
                u64 bits = 0;
#pragma unroll
                for (int half = 0; half < HALVES; ++half) {
                    const u64 post = exists ? posts[half][other] : u64(round) << 32;
                    is_complete &= u32(post >> 32) == round;
                    bits |= u64(u32(post)) << 32 * half;
                }
                total = Monoid::of(total, exists ? from_bits<T>(Word<T>(bits)) : identity);
            }
        } while (!__all_sync(0xffffffff, is_complete));
        total = butterfly<Monoid, 32>(0xffffffff, total);
        if (lane == 0) totals[slot] = to_bits(total);
    }

    INLINE void meet_again() { __syncthreads(); }

    template <class Monoid, class T> INLINE T collect(int slot) { return from_bits<T>(Word<T>(totals[slot])); }

    INLINE bool any_lane(bool holds) {
        post<Or>(0, u32(holds));
        meet();
        share<Or>(0, u32(0));
        meet_again();
        return collect<Or, u32>(0);
    }
};
