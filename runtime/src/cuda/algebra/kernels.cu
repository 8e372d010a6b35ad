// Small factorisations, solves and Fourier transforms, and the results of large ones to and from cuSOLVER's layout.
// The text before this defines `Real`, `COMPLEX` and `THREADS`, and one of the names that pick a kernel.

typedef long long i64;

#define KERNEL(name, ...) \
    extern "C" __global__ void __launch_bounds__(THREADS) name(void*, i64 first_group, i64 end_group, __VA_ARGS__)

#if COMPLEX
struct alignas(2 * sizeof(Real)) Number { Real re, im; };
__device__ Number operator-(Number a, Number b) { return {a.re - b.re, a.im - b.im}; }
__device__ Number operator*(Number a, Number b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
__device__ Number conjugate(Number a) { return {a.re, -a.im}; }
__device__ Real size(Number a) { return fabs(a.re) + fabs(a.im); }
__device__ int to_count(Number a) { return a.re; }

// Scaling keeps the squares in range. A number over itself is exactly 1, so a repeated row leaves a pivot of 0.
__device__ Number over(Number a, Number b) {
    const Real scale = fmax(fabs(b.re), fabs(b.im));
    const Number s = {b.re / scale, b.im / scale};
    const Real norm = fma(b.re, s.re, b.im * s.im);
    if (a.re == b.re && a.im == b.im && norm > 0) return {1, 0};
    return {fma(a.re, s.re, a.im * s.im) / norm, fma(a.im, s.re, -a.re * s.im) / norm};
}
#else
typedef Real Number;
__device__ Number conjugate(Number a) { return a; }
__device__ Real size(Number a) { return fabs(a); }
__device__ int to_count(Number a) { return a; }
__device__ Number over(Number a, Number b) { return a / b; }
#endif

__device__ void swap(Number& a, Number& b) {
    const Number old = a;
    a = b;
    b = old;
}

#ifdef FACTOR
// A block for each matrix.
KERNEL(factor, Number* matrices, int n) {
    Number* matrix = matrices + (first_group + blockIdx.x) * (n + 1) * n;
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (int step = 0; step < n; step++) {
        Number* column = matrix + step * n;
        // Every warp finds the first of the greatest for itself.
        int best = step;
        Real greatest = size(column[step]);
        for (int row = step + lane; row < n; row += 32) {
            if (size(column[row]) > greatest) best = row, greatest = size(column[row]);
        }
        for (int distance = 16; distance > 0; distance /= 2) {
            const int rival = __shfl_xor_sync(~0u, best, distance);
            const Real its_size = __shfl_xor_sync(~0u, greatest, distance);
            if (its_size > greatest || (its_size == greatest && rival < best)) best = rival, greatest = its_size;
        }
        const Number pivot = column[best];
        __syncthreads();
        if (threadIdx.x == 0) matrix[n * n + step] = Number{Real(best)};
        for (int other = threadIdx.x; other < n; other += THREADS) swap(matrix[other * n + step], matrix[other * n + best]);
        __syncthreads();
        if (greatest == 0) continue;
        for (int row = step + 1 + threadIdx.x; row < n; row += THREADS) column[row] = over(column[row], pivot);
        __syncthreads();
        for (int other = step + 1 + warp; other < n; other += THREADS / 32) {
            Number* target = matrix + other * n;
            const Number factor = target[step];
            for (int row = step + 1 + lane; row < n; row += 32) target[row] = target[row] - column[row] * factor;
        }
        __syncthreads();
    }
}
#endif

#ifdef SUBSTITUTE
// A warp for each vector.
KERNEL(substitute, const Number* factors, Number* vectors, int n, i64 vectors_each, int adjoint) {
    const i64 group = first_group + i64(blockIdx.x) * (THREADS / 32) + threadIdx.x / 32;
    if (group >= end_group) return;
    const Number* matrix = factors + group / vectors_each * (n + 1) * n;
    Number* x = vectors + group * n;
    const int lane = threadIdx.x % 32;
    auto entry = [&](int row, int column) { return adjoint ? conjugate(matrix[row * n + column]) : matrix[column * n + row]; };
    auto eliminate = [&](int step, int from, int to, bool divides) {
        __syncwarp();
        const Number value = divides ? over(x[step], entry(step, step)) : x[step];
        __syncwarp();
        if (lane == 0) x[step] = value;
        for (int row = from + lane; row < to; row += 32) x[row] = x[row] - entry(row, step) * value;
    };
    if (!adjoint && lane == 0) {
        for (int step = 0; step < n; step++) swap(x[step], x[to_count(matrix[n * n + step])]);
    }
    for (int step = 0; step < n; step++) eliminate(step, step + 1, n, adjoint);
    for (int step = n - 1; step >= 0; step--) eliminate(step, 0, step, !adjoint);
    if (adjoint && lane == 0) {
        for (int step = n - 1; step >= 0; step--) swap(x[step], x[to_count(matrix[n * n + step])]);
    }
}
#endif

#ifdef FOURIER
// A block for each signal, which is no longer than the block. The sums are plain, and in double precision.
KERNEL(fourier, Number* signals, int n, int inverse) {
    __shared__ Number samples[THREADS];
    __shared__ double sines[THREADS], cosines[THREADS];
    Number* signal = signals + (first_group + blockIdx.x) * n;
    const int k = threadIdx.x;
    if (k < n) {
        samples[k] = signal[k];
        sincospi((inverse ? 2.0 : -2.0) * k / n, &sines[k], &cosines[k]);
    }
    __syncthreads();
    if (k >= n) return;
    double re = 0, im = 0;
    for (int j = 0, turn = 0; j < n; j++, turn += turn + k < n ? k : k - n) {
        re += samples[j].re * cosines[turn] - samples[j].im * sines[turn];
        im += samples[j].re * sines[turn] + samples[j].im * cosines[turn];
    }
    signal[k] = {Real(re), Real(im)};
}
#endif

#ifdef CONVERT_SWAPS
// A thread for each step. cuSOLVER counts rows from 1.
KERNEL(convert_swaps, Number* ours, int* theirs, int to_theirs) {
    const i64 step = first_group + i64(blockIdx.x) * THREADS + threadIdx.x;
    if (step >= end_group) return;
    if (to_theirs) theirs[step] = to_count(ours[step]) + 1;
    else ours[step] = Number{Real(theirs[step] - 1)};
}
#endif

#ifdef COPY_COLUMNS
// A thread for each element.
KERNEL(copy_columns, const Number* from, Number* to, int rows, int from_stride, int to_stride) {
    const i64 at = first_group + i64(blockIdx.x) * THREADS + threadIdx.x;
    if (at < end_group) to[at / rows * to_stride + at % rows] = from[at / rows * from_stride + at % rows];
}
#endif

#ifdef PUT_VALUES
// A thread for each element of a decomposition's last row.
KERNEL(put_values, const int* status, const Real* values, Number* row, int has_values, int stride) {
    const i64 at = first_group + i64(blockIdx.x) * THREADS + threadIdx.x;
    if (at < end_group) row[at * stride] = Number{*status ? Real(__int_as_float(0x7fc00000)) : has_values ? values[at] : Real(0)};
}
#endif
