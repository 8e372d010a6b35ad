#!/usr/bin/env python3
"""Time many small root and ODE solves beside a SciPy loop and JAX's vmap, in one run, and check that all agree.

solvers.py --shimmer target/release/shimmer --device cpu      needs scipy, jax

SciPy solves every tenth problem, and its time is scaled up. JAX has no root finder of its own, so it gets the same
method as Shimmer, in a `while_loop`.
"""

import argparse
import json
import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from compare import median_seconds
from jax.experimental.ode import odeint
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

SAMPLED = 10
RTOL, ATOL = 1e-8, 1e-10
EPSILON = float(np.finfo(float).eps)

ROOTS = "USE optimize\n⭐ y := [root(E ↦ E - 0.7sin(E) - M, 0, 2π) ∀ M ∈ x]"
ODES = f"""USE ode
end(μ) := solve_ode((t, y) ↦ [y[1], μ × (1 - y[0]²) × y[1] - y[0]], [2, 0], [0, 10], rtol: {RTOL}, atol: {ATOL})[1, 0]
⭐ y := [end(μ) ∀ μ ∈ x]"""


def scipy_root(mean: float) -> float:
    return brentq(lambda e: e - 0.7 * math.sin(e) - mean, 0, 2 * math.pi, xtol=1e-15)


def scipy_ode(mu: float) -> float:
    def slope(_: float, y: np.ndarray) -> list[float]:
        return [y[1], mu * (1 - y[0] ** 2) * y[1] - y[0]]

    return solve_ivp(slope, (0, 10), [2.0, 0.0], rtol=RTOL, atol=ATOL).y[0, -1]


def jax_root(mean: jax.Array) -> jax.Array:
    def f(e: jax.Array | float) -> jax.Array:
        return e - 0.7 * jnp.sin(e) - mean

    def step(state: tuple) -> tuple:
        x1, f1, x2, f2, t, _ = state
        x = x1 + t * (x2 - x1)
        fx = f(x)
        x3, f3, x2, f2 = (jnp.where((fx < 0) == (f1 < 0), a, b) for a, b in ((x1, x2), (f1, f2), (x2, x1), (f2, f1)))
        xi, phi = (x - x2) / (x3 - x2), (fx - f2) / (f3 - f2)
        quadratic = fx / (f2 - fx) * f3 / (f2 - f3) + (x3 - x) / (x2 - x) * fx / (f3 - fx) * f2 / (f3 - f2)
        least = EPSILON * jnp.maximum(abs(x), abs(x2)) / abs(x2 - x)
        t = jnp.where((phi**2 < xi) & ((1 - phi) ** 2 < 1 - xi), quadratic, 0.5)
        return x, fx, x2, f2, jnp.clip(t, least, 1 - least), least

    start = (0.0, f(0.0), 2 * math.pi, f(2 * math.pi), 0.5, 0.0)
    return jnp.asarray(jax.lax.while_loop(lambda state: (state[1] != 0) & (state[5] < 0.5), step, start)[0])


def jax_ode(mu: jax.Array) -> jax.Array:
    def slope(y: jax.Array, _: jax.Array) -> jax.Array:
        return jnp.array([y[1], mu * (1 - y[0] ** 2) * y[1] - y[0]])

    return odeint(slope, jnp.array([2.0, 0.0]), jnp.array([0.0, 10.0]), rtol=RTOL, atol=ATOL)[1, 0]


def time_shimmer(options: argparse.Namespace, body: str, x: np.ndarray) -> tuple[float, np.ndarray]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.save(folder / "x.npy", x)
        (folder / "program.shm").write_text(f"ATTN x: real[n]\n{body}\n", encoding="utf-8")
        command = [options.shimmer, "bench", f"{folder}/program.shm", "--device", options.device, "--json"]
        command += [f"--set=x=@{folder}/x.npy", "--out", scratch]
        report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        return report["median_s"], np.load(folder / "y.npy")


def row(options: argparse.Namespace, name: str, x: np.ndarray, body: str, one: Callable, traced: Callable) -> None:
    ours, solutions = time_shimmer(options, body, x)
    start = time.perf_counter()
    expected = [one(item) for item in x[::SAMPLED].tolist()]
    looped = SAMPLED * (time.perf_counter() - start)
    mapped = jax.jit(jax.vmap(traced))
    resident = jax.device_put(x, jax.devices("gpu" if options.device == "cuda" else "cpu")[0])
    vectorised = median_seconds(lambda: mapped(resident).block_until_ready())
    for found in (solutions, np.asarray(mapped(resident))):
        np.testing.assert_allclose(found[::SAMPLED], expected, atol=1e-5)
    times = "".join(f"{1e3 * seconds:12.3f}" for seconds in (ours, looped, vectorised))
    print(f"{name:12}{times}{looped / ours:12.1f}{vectorised / ours:12.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shimmer", required=True)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)

    print(f"{'ms':12}" + "".join(f"{title:>12}" for title in ("Shimmer", "SciPy", "JAX", "SciPy/ours", "JAX/ours")))
    random = np.random.default_rng(0)
    row(options, "10⁵ roots", random.uniform(0.01, 6.2, 100_000), ROOTS, scipy_root, jax_root)
    row(options, "10⁴ ODEs", random.uniform(0.1, 3, 10_000), ODES, scipy_ode, jax_ode)


if __name__ == "__main__":
    main()
