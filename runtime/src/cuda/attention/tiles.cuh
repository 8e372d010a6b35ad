// The tiles of queries, keys and values in shared memory.
//
// A warp has 16 queries. Whatever multiplies them, a lane holds scores and results as the tensor cores leave them:
// `[n][e]` is in row `lane / 4 + 8 × (e / 2)` and column `8 × n + 2 × (lane % 4) + e % 2`.

constexpr int THREADS = 32 * WARPS, QUERIES = 16 * WARPS, CHUNK = 16 / sizeof(Element);
constexpr int DEPTH_STEPS = (DEPTH + 15) / 16;

typedef Real Scores[KEYS / 8][4];
typedef Real Results[SLICE / 8][4];

template <class T> INLINE T read_shared(int at) { return *reinterpret_cast<const T*>(shared + at); }
INLINE int lane() { return threadIdx.x % 32; }
INLINE int first_row_of_warp() { return threadIdx.x / 32 * 16; }

// Rows that are `PITCH` bytes apart. A pitch of 0 stands for panels of 128 bytes a row, in which the 16-byte chunks of
// each row are permuted by the row's number, as `wgmma` expects and as keeps `ldmatrix` free of bank conflicts.
template <int ROWS, int COLUMNS, int PITCH> struct Tile {
    static constexpr int CHUNKS = COLUMNS / CHUNK, PANELS = (CHUNKS + 7) / 8, PANEL_BYTES = ROWS * 128;
    static constexpr int BYTES = PITCH ? ROWS * PITCH : PANELS * PANEL_BYTES;
    int start;

    INLINE int chunk(int row, int chunk) const {
        return start + (PITCH ? row * PITCH + 16 * chunk : chunk / 8 * PANEL_BYTES + row * 128 + 16 * ((chunk ^ row) & 7));
    }

    template <int N> INLINE Vector<Element, N> read(int row, int column) const {
        return read_shared<Vector<Element, N>>(start + row * PITCH + column * int(sizeof(Element)));
    }

    // Starts to copy that many rows and columns, and puts zeros in the rest.
    INLINE void fetch(const Element* from, i64 stride, int rows, int columns) const {
        constexpr int DOWN = THREADS / 8;
        const int top = threadIdx.x / 8, left = threadIdx.x % 8;
        from += top * stride + left * CHUNK;
        EACH(pass, (ROWS + DOWN - 1) / DOWN) {
            EACH(panel, PANELS) {
                const int row = top + pass * DOWN, across = left + 8 * panel;
                if ((ROWS % DOWN == 0 || row < ROWS) && (CHUNKS % 8 == 0 || across < CHUNKS)) {
                    copy(chunk(row, across), from + 8 * panel * CHUNK, row < rows && across * CHUNK < columns);
                }
            }
            from += DOWN * stride;
        }
    }

    static INLINE void copy(int to, const Element* from, bool exists) {
#if ARCHITECTURE >= 80
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from), "r"(exists ? 16 : 0)
                     : "memory");
#else
        typedef Vector<u32, 4> Chunk;
        *reinterpret_cast<Chunk*>(shared + to) = exists ? *reinterpret_cast<const Chunk*>(from) : Chunk{};
#endif
    }
};

INLINE void await_copies() {
#if ARCHITECTURE >= 80
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

typedef Tile<QUERIES, 16 * DEPTH_STEPS, KEY_PITCH> QueryTile;
typedef Tile<KEYS, 16 * DEPTH_STEPS, KEY_PITCH> KeyTile;
typedef Tile<KEYS, SLICE, VALUE_PITCH> ValueTile;

constexpr int KEYS_START = QueryTile::BYTES, VALUES_START = KEYS_START + KEY_STAGES * KeyTile::BYTES;
extern "C" __device__ const u64 dynamic_shared_bytes = VALUES_START + VALUE_STAGES * ValueTile::BYTES;

// The keys and values of one item of the batch, a tile at a time.
struct Stream {
    const Element *keys, *values;
    i64 key_stride, value_stride;
    int count, columns;

    INLINE KeyTile key_tile(u32 tile) const { return {int(KEYS_START + tile % KEY_STAGES * KeyTile::BYTES)}; }
    INLINE ValueTile value_tile(u32 tile) const { return {int(VALUES_START + tile % VALUE_STAGES * ValueTile::BYTES)}; }

    INLINE void fetch_keys(int tile) const {
        key_tile(tile).fetch(keys + tile * KEYS * key_stride, key_stride, count - tile * KEYS, DEPTH);
    }

    INLINE void fetch_values(int tile) const {
        const int readable = WIDTH % SLICE == 0 ? SLICE : columns;
        value_tile(tile).fetch(values + tile * KEYS * value_stride, value_stride, count - tile * KEYS, readable);
    }
};
