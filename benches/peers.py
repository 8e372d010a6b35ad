"""The systems that Shimmer is measured against. Each turns a workload and its inputs into a call to time."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from workloads import Arrays, Library, Tensor, Workload

SHARED_NAMES = ["log", "exp", "expm1", "sqrt", "sin", "cos", "tanh", "where", "stack", "real", "imag"]
GAUSS_LEGENDRE = np.polynomial.legendre.leggauss(32)  # as accurate on `debye` as Shimmer must be
STEPPED = {"kuramoto", "heat", "mlp", "mandelbrot", "montecarlo", "reservoir"}


@dataclass(frozen=True)
class Prepared:
    call: Callable[[], Arrays]  # returns once the device has finished
    to_numpy: Callable = np.asarray


def _namespace(library: ModuleType, **specific: Any) -> Library:
    return SimpleNamespace(**{name: getattr(library, name) for name in SHARED_NAMES}, **specific)


def _repeat(count: int, step: Callable[..., Any], state: Any) -> Tensor:
    for _ in range(count):
        state = step(state)
    return state


def _set_interior(u: Tensor, values: Tensor) -> Tensor:
    u[1:-1, 1:-1] = values
    return u


def numpy_peer(workload: Workload, inputs: Arrays) -> Prepared:
    from scipy import special

    x = _namespace(
        np,
        erf=special.erf,
        rsqrt=lambda a: 1 / np.sqrt(a),
        softmax=lambda a: special.softmax(a, -1),
        attention=lambda q, k, v: special.softmax(q @ k.swapaxes(1, 2) / q.shape[-1] ** 0.5, -1) @ v,
        to_f32=lambda a: a,
        to_i32=lambda a: a.astype(np.int32),
        copy=np.copy,
        flip=np.flip,
        stage=lambda f: f,
        repeat=_repeat,
        with_interior=_set_interior,
        gauss_legendre=GAUSS_LEGENDRE,
        bincount=lambda a, n: np.bincount(a, minlength=n),
        filled=lambda n, value: np.full(n, value, np.float32),
        key=np.random.default_rng,
        normal=lambda key, n: (key, key.standard_normal(n, np.float32)),
    )
    return Prepared(lambda: workload.run(x, *inputs.values()))


def numba_peer(workload: Workload, inputs: Arrays) -> Prepared | None:
    import numba_loops

    loops = getattr(numba_loops, workload.name, None)
    return Prepared(lambda: loops(*inputs.values())) if loops else None


def jax_peer(workload: Workload, inputs: Arrays) -> Prepared:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", any(getattr(a, "dtype", None) == np.float64 for a in inputs.values()))
    half = workload.name == "attention_long"
    jax.config.update("jax_default_matmul_precision", "default" if half else "highest")

    stages: dict[object, Callable[..., Any]] = {}

    def attention(*heads_first: Tensor) -> Tensor:
        q, k, v = (a.swapaxes(0, 1)[None] for a in heads_first)
        return jax.nn.dot_product_attention(q, k, v, implementation="cudnn" if half else None)[0].swapaxes(0, 1)

    def normal(key: Any, n: int) -> Tensor:
        key, use = jax.random.split(key)
        return key, jax.random.normal(use, (n,), jnp.float32)

    x = _namespace(
        jnp,
        erf=jax.scipy.special.erf,
        rsqrt=jax.lax.rsqrt,
        softmax=jax.nn.softmax,
        attention=attention,
        to_f32=lambda a: a.astype(jnp.float32),
        to_i32=lambda a: a.astype(jnp.int32),
        copy=lambda a: a,
        flip=jnp.flip,
        stage=lambda f: stages.setdefault(f.__code__, jax.jit(f, static_argnums=1)),
        repeat=lambda count, step, state: jax.lax.fori_loop(0, count, lambda _, s: step(s), state),
        with_interior=lambda u, values: u.at[1:-1, 1:-1].set(values),
        gauss_legendre=GAUSS_LEGENDRE,
        bincount=lambda a, n: jnp.bincount(a, length=n),
        filled=lambda n, value: jnp.full(n, value, jnp.float32),
        key=lambda: jax.random.key(0),
        normal=normal,
    )
    args = [a if isinstance(a, int) else jnp.asarray(a, jnp.bfloat16 if half else None) for a in inputs.values()]
    sizes = [i for i, a in enumerate(args) if isinstance(a, int)]
    run = partial(workload.run, x)
    # Compiled whole, the chain of gates is fused into one loop whose work doubles with each gate.
    compiled = run if workload.name == "gates" else jax.jit(run, static_argnums=sizes)
    return Prepared(lambda: jax.block_until_ready(compiled(*args)))


def torch_peer(workload: Workload, inputs: Arrays, compiled: bool = False) -> Prepared:
    import torch

    torch.cuda.empty_cache()
    steps: dict[object, Callable[..., Any]] = {}

    def repeat(count: int, step: Callable[..., Any], state: Any) -> Tensor:
        if compiled:
            step = steps.setdefault(step.__code__, torch.compile(step, dynamic=False))
        return _repeat(count, step, state)

    def bincount(a: Tensor, n: int) -> Tensor:
        if not compiled:
            return torch.bincount(a, minlength=n)
        return torch.zeros(n, dtype=torch.int32, device="cuda").index_add(0, a, torch.ones_like(a))

    x = _namespace(
        torch,
        erf=torch.erf,
        rsqrt=torch.rsqrt,
        softmax=lambda a: torch.softmax(a, -1),
        attention=lambda q, k, v: torch.nn.functional.scaled_dot_product_attention(q[None], k[None], v[None])[0],
        to_f32=lambda a: a.float(),
        to_i32=lambda a: a.int(),
        copy=torch.clone,
        flip=lambda a, axis: a.flip(axis),
        stage=lambda f: f,
        repeat=repeat,
        with_interior=_set_interior,
        gauss_legendre=[torch.tensor(a, device="cuda") for a in GAUSS_LEGENDRE],
        bincount=bincount,
        filled=lambda n, value: torch.full((n,), value, device="cuda"),
        key=lambda: None,
        normal=lambda key, n: (key, torch.randn(n, device="cuda")),
    )
    dtype = torch.bfloat16 if workload.name == "attention_long" else None
    args = [a if isinstance(a, int) else torch.as_tensor(a, dtype=dtype, device="cuda") for a in inputs.values()]
    whole = compiled and workload.name not in STEPPED | {"gates"}  # Inductor has no complex kernels
    run = torch.compile(workload.run, dynamic=False) if whole else workload.run

    def call() -> Arrays:
        outputs = run(x, *args)
        torch.cuda.synchronize()
        return outputs

    return Prepared(call, lambda a: a.cpu().numpy())


Peers = dict[str, Callable[[Workload, Arrays], Prepared | None]]

# The first of each is the reference for correctness.
CPU_PEERS: Peers = {"numpy": numpy_peer, "numba": numba_peer, "jax": jax_peer}
GPU_PEERS: Peers = {"torch": torch_peer, "torch.compile": lambda w, i: torch_peer(w, i, compiled=True), "jax": jax_peer}
