"""The workloads where hand-written, threaded loops beat array code on a CPU."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import prange
from peers import GAUSS_LEGENDRE
from workloads import Arrays, Tensor

# The liberties that Shimmer may take, and no others.
threaded = numba.njit(parallel=True, fastmath={"contract", "reassoc"}, error_model="numpy")
f32 = np.float32


def returns(name: str) -> Callable[..., Any]:
    def wrap(loops: Callable[..., Any]) -> Callable[..., Arrays]:
        compiled = threaded(loops)
        return lambda *args: {name: compiled(*args)}

    return wrap


@returns("energy")
def trapezoid(t: Tensor, v: Tensor) -> Tensor:
    total = 0.0
    for i in prange(len(t) - 1):
        total += 0.5 * (t[i + 1] - t[i]) * (v[i] * v[i] + v[i + 1] * v[i + 1])
    return total


@returns("a")
def nbody(position: Tensor, mass: Tensor) -> Tensor:
    x, y, z = position[:, 0].copy(), position[:, 1].copy(), position[:, 2].copy()
    out = np.empty_like(position)
    for i in prange(len(mass)):
        ax = ay = az = f32(0)
        for j in range(len(mass)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r2 = dx * dx + dy * dy + dz * dz + f32(0.01)
            strength = mass[j] / (r2 * np.sqrt(r2))
            ax, ay, az = ax + strength * dx, ay + strength * dy, az + strength * dz
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az
    return out


@returns("gradient")
def kernel_gradient(left: Tensor, right: Tensor, b: Tensor) -> Tensor:
    x, y, z = right[:, 0].copy(), right[:, 1].copy(), right[:, 2].copy()
    out = np.empty_like(left)
    for i in prange(len(left)):
        gx = gy = gz = f32(0)
        for j in range(len(b)):
            dx, dy, dz = left[i, 0] - x[j], left[i, 1] - y[j], left[i, 2] - z[j]
            weight = f32(-2) * b[j] * np.exp(-(dx * dx + dy * dy + dz * dz))
            gx, gy, gz = gx + weight * dx, gy + weight * dy, gz + weight * dz
        out[i, 0], out[i, 1], out[i, 2] = gx, gy, gz
    return out


@returns("u")
def heat(start: Tensor) -> Tensor:
    u, v = start.copy(), start.copy()
    for _ in range(100):
        for i in prange(1, len(u) - 1):
            above, row, below, out = u[i - 1], u[i], u[i + 1], v[i]
            for j in range(len(u) - 2):
                out[j + 1] = f32(0.25) * (above[j + 1] + below[j + 1] + row[j] + row[j + 2])
        u, v = v, u
    return u


NODES, WEIGHTS = GAUSS_LEGENDRE


@returns("heat")
def debye(limits: Tensor) -> Tensor:
    out = np.empty_like(limits)
    for i in prange(len(limits)):
        total = 0.0
        for k in range(len(NODES)):
            t = limits[i] * (NODES[k] + 1) / 2
            total += WEIGHTS[k] * t * t * t / math.expm1(t)
        out[i] = limits[i] / 2 * total
    return out


@returns("counts")
def histogram(x: Tensor, y: Tensor) -> Tensor:
    parts = numba.get_num_threads()
    counts = np.zeros((parts, 64, 64), np.int64)
    for part in prange(parts):
        for i in range(part * len(x) // parts, (part + 1) * len(x) // parts):
            counts[part, int(64 * x[i]), int(64 * y[i])] += 1
    return counts.sum(0)


@returns("ψ")
def gates(start: Tensor) -> Tensor:
    psi = start.copy()
    keep, mix = f32(0.8), np.complex64(-0.6j)
    for qubit in range(round(math.log2(len(psi)))):
        bit = 1 << qubit
        for pair in prange(len(psi) // 2):
            low = (np.int64(pair) >> qubit << (qubit + 1)) | (np.int64(pair) & (bit - 1))
            a, b = psi[low], psi[low | bit]
            psi[low], psi[low | bit] = keep * a + mix * b, keep * b + mix * a
    return psi


@returns("image")
def mandelbrot(grid: Tensor) -> Tensor:
    out = np.empty(grid.shape, np.int32)
    for i in prange(len(grid)):
        for j in range(len(grid)):
            z, steps = grid[i, j], 0
            while steps < 256 and z.real * z.real + z.imag * z.imag <= 4:
                z, steps = z * z + grid[i, j], steps + 1
            out[i, j] = steps
    return out


@returns("rate")
def reservoir(start: Tensor, source: Tensor, weight: Tensor) -> Tensor:
    rate, after = start.copy(), start.copy()
    for _ in range(200):
        for i in prange(len(rate)):
            total = start[i]
            for s in range(40):
                total += weight[i, s] * rate[source[i, s]]
            after[i] = f32(0.8) * rate[i] + f32(0.2) * np.tanh(total)
        rate, after = after, rate
    return rate
