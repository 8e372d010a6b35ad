// Joins what the parts of the keys gave, a thread for each result. A part is a row of sums, its greatest score and its weight.

extern "C" __global__ void merge(
    void*, u64 first, u64 end, const Real* partials, Result* out, PLACE(out), u32 middle, u32 inner, u32 queries, u32 splits
) {
    const u64 position = first + u64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (position >= end) return;
    const u32 row = position / WIDTH, column = position % WIDTH;
    const Real* parts = partials + u64(row) * splits * (WIDTH + 2);
    Real greatest = -INFINITE, total = 0, sum = 0;
#pragma unroll 8
    for (u32 k = 0; k < splits; k++) greatest = fmax(greatest, parts[k * (WIDTH + 2) + WIDTH]);
#pragma unroll 8
    for (u32 k = 0; k < splits; k++) {
        const Real* part = parts + k * (WIDTH + 2);
        const Real shrink = exp(part[WIDTH] - greatest);
        total += shrink * part[column];
        sum += shrink * part[WIDTH + 1];
    }
    const auto item = batch_indices(row / queries, middle, inner);
    START(out, item)[row % queries * out_row + column] = to_result(total / sum);
}
