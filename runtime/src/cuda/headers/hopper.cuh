// What all users of Hopper's `wgmma` need. Four warps start a product together, and it runs behind their backs.

#define FOUR(n) "+f"(sums[n][0]), "+f"(sums[n][1]), "+f"(sums[n][2]), "+f"(sums[n][3])
#define THIRTY_TWO(n) FOUR(n), FOUR(n + 1), FOUR(n + 2), FOUR(n + 3), FOUR(n + 4), FOUR(n + 5), FOUR(n + 6), FOUR(n + 7)
#define FIRST_32 \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NEXT_32 \
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"

// Describes swizzled panels, in units of 16 bytes: their start, the distance between two, and that between eight rows.
INLINE u64 describe(int start, int panel_bytes) {
    return u64(1) << 62 | u64(1024 / 16) << 32 | u32(panel_bytes / 16 << 16 | shared_address(start) % (1 << 18) / 16);
}

// The compiler does not know when a product reads and writes its registers, so their uses must not move past this.
template <int N> INLINE void pin(f32 (&sums)[N][4]) { EACH(n, N) asm volatile("" : FOUR(n)::"memory"); }

INLINE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void end_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int LEFT> INLINE void await_products() { asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(LEFT) : "memory"); }
