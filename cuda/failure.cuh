// The record of the first failure. `runtime/src/cuda/failure.rs` lays out the same two structures.

// In the host's memory, so that the host needs no copy to see that nothing failed.
struct Report {
    u32 failed;
    u32 fault;
    u64 values[3];
};

struct Record {
    u32 claimed;
    // When a thread last looked at the brake, which is in the host's memory and so is slow to read.
    u32 looked;
    Report* report;
    const volatile u32* brake;
};

INLINE bool has_failed(const Record* record) { return *static_cast<const volatile u32*>(&record->claimed) != 0; }

// Sees at least the failures of earlier launches. Every thread asks, so it must come from the nearest cache.
INLINE bool had_failed(const Record* record) { return record->claimed != 0; }

// Out of line, to keep the loops that hold checks small.
__device__ __noinline__ void fail(Record* record, u32 fault, u64 a = 0, u64 b = 0, u64 c = 0) {
    if (has_failed(record) || atomicExch(&record->claimed, 1) != 0) return;
    *record->report = {1, fault, {a, b, c}};
}

// Whether anything has failed, or the host wants the run to stop. That is recorded as a failure too.
__device__ __noinline__ bool must_stop(Record* record) {
    constexpr u32 STOPPED = 0xfffffffe;
    u64 nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    const u32 now = u32(nanoseconds >> 23);
    volatile u32& looked = record->looked;
    if (looked != now) {
        looked = now;
        if (*record->brake != 0) fail(record, STOPPED);
    }
    return has_failed(record);
}
