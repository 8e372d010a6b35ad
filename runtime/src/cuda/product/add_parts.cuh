// Adds up what the parts of the terms gave, a thread for each two results.

extern "C" __global__ void add_parts(void*, u64 first, u64 end, const Vector<f32, 2>* parts, Vector<f32, 2>* out, u64 pairs, u32 splits) {
    const u64 at = first + u64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (at >= end) return;
    Vector<f32, 2> sums = {};
#pragma unroll 4
    for (u32 k = 0; k < splits; k++) {
        const Vector<f32, 2> part = parts[k * pairs + at];
        EACH(e, 2) sums.at[e] += part.at[e];
    }
    out[at] = sums;
}
