"""Each program in programs/, as a skilled user of an array library would write it.

One body serves NumPy, PyTorch and JAX through `x`, a namespace from peers.py. The peers get every
advantage: derivatives are worked out by hand, quadrature has fixed nodes, attention calls the library's kernel.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

Tensor = Any  # an array of whichever library is being timed
Arrays = dict[str, Tensor]
Library = SimpleNamespace


@dataclass(frozen=True)
class Workload:
    name: str
    inputs: Callable[[np.random.Generator, bool], Arrays]  # the flag asks for the GPU size
    run: Callable[..., Arrays]
    tolerance: float = 1e-3  # on ‖result - reference‖ / ‖reference‖
    bytes_moved: Callable[[Arrays], int] | None = None  # the least possible, where memory is the limit
    gpu_only: bool = False
    needs_f64: bool = False


def uniform(rng: np.random.Generator, shape: int | tuple[int, ...], low: float = 0.0, high: float = 1.0) -> Tensor:
    return low + (high - low) * rng.random(shape, dtype=np.float32)


def normal(rng: np.random.Generator, shape: int | tuple[int, ...], scale: float = 1.0) -> Tensor:
    return scale * rng.standard_normal(shape, dtype=np.float32)


def times_input(passes: int) -> Callable[[Arrays], int]:
    return lambda arrays: passes * sum(a.nbytes for a in arrays.values())


def divergence(x: Library, p: Tensor, q: Tensor) -> Arrays:
    return {"divergence": (p * x.log(p / q)).sum()}


def trapezoid(x: Library, t: Tensor, v: Tensor) -> Arrays:
    y = v * v
    return {"energy": (0.5 * (t[1:] - t[:-1]) * (y[1:] + y[:-1])).sum()}


def greeks(x: Library, spot: Tensor, strike: Tensor, years: Tensor, vol: Tensor) -> Arrays:
    def cdf(z: Tensor) -> Tensor:
        return (1 + x.erf(z / math.sqrt(2))) / 2

    root = x.sqrt(years)
    d = (x.log(spot / strike) + (0.03 + vol * vol / 2) * years) / (vol * root)
    density = x.exp(-d * d / 2) / math.sqrt(2 * math.pi)
    delta = cdf(d)
    price = spot * delta - strike * x.exp(-0.03 * years) * cdf(d - vol * root)
    return {"price": price, "deltas": delta, "gammas": density / (spot * vol * root), "vegas": spot * density * root}


def rownorm(x: Library, rows: Tensor, gain: Tensor) -> Arrays:
    centred = rows - rows.mean(-1)[:, None]
    return {"y": x.softmax(gain * centred / x.sqrt((centred * centred).mean(-1)[:, None] + 1e-5))}


def attention(x: Library, q: Tensor, k: Tensor, v: Tensor) -> Arrays:
    return {"out": x.to_f32(x.attention(q, k, v))}


def nbody(x: Library, position: Tensor, mass: Tensor) -> Arrays:
    d = [position[None, :, c] - position[:, None, c] for c in range(3)]
    inverse = x.rsqrt(d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 0.01)
    strength = mass * inverse * inverse * inverse
    return {"a": x.stack([(strength * part).sum(1) for part in d], 1)}


def kernel_gradient(x: Library, left: Tensor, right: Tensor, b: Tensor) -> Arrays:
    d = [left[:, None, c] - right[None, :, c] for c in range(3)]
    weight = -2 * b * x.exp(-(d[0] * d[0] + d[1] * d[1] + d[2] * d[2]))
    return {"gradient": x.stack([(weight * part).sum(1) for part in d], 1)}


def kuramoto(x: Library, start: Tensor, omega: Tensor) -> Arrays:
    def step(theta: Tensor) -> Tensor:
        s, c = x.sin(theta), x.cos(theta)
        return theta + 0.01 * (omega + 2 * (s.mean() * c - c.mean() * s))

    return {"θ": x.repeat(1000, step, start)}


def heat(x: Library, start: Tensor) -> Arrays:
    def step(u: Tensor) -> Tensor:
        return x.with_interior(u, 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]))

    return {"u": x.repeat(100, step, x.copy(start))}


def debye(x: Library, limits: Tensor) -> Arrays:
    nodes, weights = x.gauss_legendre
    t = limits[:, None] * (nodes + 1) / 2
    return {"heat": limits / 2 * (weights * t * t * t / x.expm1(t)).sum(1)}


def mlp(x: Library, data: Tensor, labels: Tensor, first: Tensor, second: Tensor) -> Arrays:
    def step(w: Any) -> Tensor:
        h = x.tanh(data @ w[0])
        error = (x.softmax(h @ w[1]) - labels) / len(data)
        return w[0] - 0.5 * (data.T @ ((error @ w[1].T) * (1 - h * h))), w[1] - 0.5 * (h.T @ error)

    hidden, out = x.repeat(20, step, (first, second))
    return {"hidden": hidden, "out": out}


def histogram(x: Library, a: Tensor, b: Tensor) -> Arrays:
    return {"counts": x.bincount(x.to_i32(64 * a) * 64 + x.to_i32(64 * b), 4096).reshape(64, 64)}


def gates(x: Library, psi: Tensor) -> Arrays:
    def rotate(state: Any, qubit: int) -> Tensor:
        pairs = state.reshape(-1, 2, 1 << qubit)
        return (0.8 * pairs - 0.6j * x.flip(pairs, 1)).reshape(-1)

    for qubit in range(len(psi).bit_length() - 1):
        psi = x.stage(rotate)(psi, qubit)
    return {"ψ": psi}


def mandelbrot(x: Library, grid: Tensor) -> Arrays:
    cr, ci = x.real(grid), x.imag(grid)

    def sixteen_steps(state: Any) -> Tensor:
        r, i, steps = state
        for _ in range(16):
            alive = r * r + i * i <= 4
            r, i = x.where(alive, r * r - i * i + cr, r), x.where(alive, 2 * r * i + ci, i)
            steps = steps + alive
        return r, i, steps

    return {"image": x.repeat(16, sixteen_steps, (x.copy(cr), x.copy(ci), x.to_i32(0 * cr)))[2]}


def montecarlo(x: Library, paths: int) -> Arrays:
    def twelve_days(state: Any) -> Tensor:
        price, total, key = state
        for _ in range(12):
            key, noise = x.normal(key, paths)
            price = price * x.exp(0.01 / 252 + 0.2 / math.sqrt(252) * noise)
            total = total + price
        return price, total, key

    total = x.repeat(21, twelve_days, (x.filled(paths, 100.0), x.filled(paths, 0.0), x.key()))[1]
    gain = total / 252 - 100
    return {"value": x.where(gain > 0, gain, 0 * gain).mean()}


def reservoir(x: Library, start: Tensor, source: Tensor, weight: Tensor) -> Arrays:
    def step(rate: Tensor) -> Tensor:
        return 0.8 * rate + 0.2 * x.tanh(start + (weight * rate[source]).sum(1))

    return {"rate": x.repeat(200, step, start)}


def _signal(rng: np.random.Generator, gpu: bool) -> Arrays:
    n = 1 << (27 if gpu else 23)
    return {"t": np.cumsum(rng.random(n)), "v": rng.random(n)}


def _options(rng: np.random.Generator, gpu: bool) -> Arrays:
    ranges = {"spot": (50, 150), "strike": (50, 150), "years": (0.25, 5), "vol": (0.1, 0.6)}
    return {name: uniform(rng, 1 << (26 if gpu else 22), *limits) for name, limits in ranges.items()}


def _rows(rng: np.random.Generator, gpu: bool) -> Arrays:
    shape = (65536, 2048) if gpu else (8192, 1024)
    return {"x": normal(rng, shape), "gain": uniform(rng, shape[1], 0.5, 1.5)}


def _bodies(rng: np.random.Generator, gpu: bool) -> Arrays:
    n = 32768 if gpu else 8192
    return {"x": normal(rng, (n, 3)), "m": uniform(rng, n)}


def _clouds(rng: np.random.Generator, gpu: bool) -> Arrays:
    n = 32768 if gpu else 8192
    return {"x": normal(rng, (n, 3)), "y": normal(rng, (n, 3)), "b": uniform(rng, n)}


def _oscillators(rng: np.random.Generator, gpu: bool) -> Arrays:
    n = 100_000 if gpu else 50_000
    return {"start": uniform(rng, n, 0, 3), "ω": normal(rng, n, 0.3)}


def _training_set(rng: np.random.Generator, gpu: bool) -> Arrays:
    n = 8192 if gpu else 1024
    labels = np.eye(10, dtype=np.float32)[rng.integers(0, 10, n)]
    weights = {"first": normal(rng, (784, 512), 0.02), "second": normal(rng, (512, 10), 0.02)}
    return {"x": normal(rng, (n, 784)), "labels": labels, **weights}


def _state(rng: np.random.Generator, gpu: bool) -> Arrays:
    return {"start": normal(rng, 2 << (26 if gpu else 22)).view(np.complex64)}


def _plane(rng: np.random.Generator, gpu: bool) -> Arrays:
    axis = np.linspace(-1.5, 1.5, 4096 if gpu else 768)
    return {"grid": (axis - 0.5 + 1j * axis[:, None]).astype(np.complex64)}


def _network(rng: np.random.Generator, gpu: bool) -> Arrays:
    n = 100_000 if gpu else 20_000
    source = rng.integers(0, n, (n, 40), dtype=np.int32)
    return {"start": normal(rng, n), "source": source, "weight": normal(rng, (n, 40), 0.3)}


WORKLOADS = [
    Workload(
        "divergence",
        lambda r, gpu: {name: uniform(r, 1 << (28 if gpu else 24), 0.1, 1) for name in "pq"},
        divergence,
        bytes_moved=times_input(1),
    ),
    Workload("trapezoid", _signal, trapezoid, 1e-9, times_input(1), needs_f64=True),
    Workload("greeks", _options, greeks, bytes_moved=times_input(2)),
    Workload("rownorm", _rows, rownorm, bytes_moved=times_input(2)),
    Workload("attention", lambda r, gpu: {name: normal(r, (16, 1024, 32)) for name in "QKV"}, attention),
    Workload(
        "attention_long",
        lambda r, gpu: {name: normal(r, (16, 8192, 128)) for name in "QKV"},
        attention,
        2e-2,
        gpu_only=True,
    ),
    Workload("nbody", _bodies, nbody),
    Workload("kernel_gradient", _clouds, kernel_gradient),
    Workload("kuramoto", _oscillators, kuramoto),
    Workload("heat", lambda r, gpu: {"start": uniform(r, (4096 if gpu else 1024,) * 2)}, heat, 1e-5),
    Workload(
        "debye", lambda r, gpu: {"limits": 0.1 + 30 * r.random(1 << (22 if gpu else 18))}, debye, 1e-9, needs_f64=True
    ),
    Workload("mlp", _training_set, mlp),
    Workload(
        "histogram",
        lambda r, gpu: {name: uniform(r, 1 << (27 if gpu else 24)) for name in "xy"},
        histogram,
        0.0,
        times_input(1),
    ),
    Workload("gates", _state, gates),
    Workload("mandelbrot", _plane, mandelbrot, 3e-2),
    Workload("montecarlo", lambda r, gpu: {"paths": 1 << (22 if gpu else 17)}, montecarlo, 3e-2),
    Workload("reservoir", _network, reservoir),
]
