#!/usr/bin/env python3
"""Look for cliffs: time each kind of kernel over many sizes and shapes on a GPU, beside eager PyTorch.

    benches/sweep.py --shimmer target/release/shimmer [KIND …]

Each cell is PyTorch's least time over Shimmer's, so under 1 is a loss. Results must agree too.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

Shape = tuple[int, ...]

VECTORS: list[Shape] = [(1,), (1001,), (100_003,), (10_000_019,), (100_000_000,)]
MATRICES: list[Shape] = [
    (33, 65),
    (5_000_001, 3),
    (500_001, 33),
    (16_000, 1001),
    (4096, 4096),
    (33, 500_001),
    (3, 5_000_001),
]
# Only this many evenly spaced elements of a result are compared.
COMPARED = 1 << 16


@dataclass(frozen=True)
class Kind:
    name: str
    shapes: list[Shape]
    formula: str
    peer: Callable[[Any], Any]


KINDS = [
    Kind("map", VECTORS, "2x + 1", lambda x: 2 * x + 1),
    Kind("sum", VECTORS, "∑ x", lambda x: x.sum()),
    Kind("argmin", VECTORS, "x[argmin(x)]", lambda x: x[x.argmin()]),
    Kind("softmax", VECTORS, "softmax(x)", lambda x: x.softmax(0)),
    Kind("cumsum", VECTORS, "cumsum(x)", lambda x: x.cumsum(0)),
    Kind("sort", VECTORS, "sort(x)", lambda x: x.sort(stable=True).values),
    Kind("filter", VECTORS, "x[x > 0.5]", lambda x: x[x > 0.5]),
    Kind("gather", VECTORS, "x[int(x × div(length(x), 2))]", lambda x: x[(x * (len(x) // 2)).long()]),
    Kind("row sums", MATRICES, "∑(x, axis: 1)", lambda x: x.sum(1)),
    Kind("column sums", MATRICES, "∑(x, axis: 0)", lambda x: x.sum(0)),
    Kind("row softmax", MATRICES, "softmax(x)", lambda x: x.softmax(1)),
    Kind("column softmax", MATRICES, "softmax(x, axis: 0)", lambda x: x.softmax(0)),
    Kind("row cumsum", MATRICES, "cumsum(x, axis: 1)", lambda x: x.cumsum(1)),
    Kind("column cumsum", MATRICES, "cumsum(x, axis: 0)", lambda x: x.cumsum(0)),
    Kind("row sort", MATRICES, "sort(x)", lambda x: x.sort(stable=True).values),
    Kind("transpose", MATRICES, "xᵀ", lambda x: x.T.contiguous()),
    Kind(
        "stencil",
        MATRICES,
        "x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:]",
        lambda x: x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:],
    ),
    Kind("matrix × vector", MATRICES, "x ⊗ x[0]", lambda x: x @ x[0]),
    Kind("vector × matrix", MATRICES, "x[:, 0] ⊗ x", lambda x: x[:, 0] @ x),
]


@dataclass
class Point:
    kind: Kind
    shape: Shape
    element: str
    data: Path
    peer_seconds: float
    expected: np.ndarray


def least_seconds(call: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < 3 or (len(times) < 10 and sum(times) < 0.05):
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def sample(result: Any) -> Any:
    flat = result.reshape(-1)
    return flat[:: max(1, len(flat) // COMPARED)]


def points(kinds: list[Kind], elements: list[str], folder: Path) -> Iterator[Point]:
    for shape in VECTORS + MATRICES:
        for element in elements:
            wanted = [kind for kind in kinds if shape in kind.shapes]
            if not wanted:
                continue
            x = torch.rand(shape, device="cuda", dtype=torch.float32 if element == "f32" else torch.float64)
            data = folder / f"{element}_{'_'.join(map(str, shape))}.npy"
            np.save(data, x.cpu().numpy())
            for kind in wanted:
                exact = kind.peer(x.double() if "sum" in kind.name else x)
                seconds = least_seconds(lambda kind=kind, x=x: kind.peer(x))  # type: ignore[misc]
                yield Point(kind, shape, element, data, seconds, sample(exact).cpu().numpy())


def shimmer_seconds(binary: str, point: Point) -> float:
    with tempfile.TemporaryDirectory(dir=point.data.parent) as scratch:
        program = Path(scratch) / "point.shm"
        sizes = ", ".join("mn"[: len(point.shape)])
        program.write_text(f"ATTN x: {point.element}[{sizes}]\n⭐ y := {point.kind.formula}\n")
        command = [binary, "bench", str(program), "--device", "cuda", "--json", "--runs", "10"]
        done = subprocess.run(
            [*command, f"--set=x=@{point.data}", "--out", scratch], capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise RuntimeError(done.stderr.strip()[:300])
        got = sample(np.load(Path(scratch) / "y.npy", mmap_mode="r"))
        if got.shape != point.expected.shape or not np.allclose(got, point.expected, rtol=1e-3, atol=0):
            raise RuntimeError("the results differ")
        return float(json.loads(done.stdout)["min_s"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("only", nargs="*", help="kinds to run (default: all)")
    parser.add_argument("--shimmer", required=True, help="the binary")
    parser.add_argument("--elements", default="f32,f64", help="a comma-separated subset")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once; more is quicker, and noisier")
    parser.add_argument("--times", action="store_true", help="also give Shimmer's time in µs")
    options = parser.parse_args()
    kinds = [kind for kind in KINDS if not options.only or kind.name in options.only]

    failures = []

    def cell(point: Point) -> str:
        try:
            seconds = shimmer_seconds(options.shimmer, point)
        except RuntimeError as error:
            failures.append(f"{point.kind.name} of {point.element}{list(point.shape)}: {error}")
            return "failed"
        return f"{point.peer_seconds / seconds:.2f}" + (f" ({1e6 * seconds:.0f})" if options.times else "")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        measured = list(points(kinds, options.elements.split(","), Path(folder)))
        for shapes in (VECTORS, MATRICES):
            print(f"{'':20}" + "".join(f"{'×'.join(map(str, shape)):>14}" for shape in shapes))
            rows: dict[str, list[Any]] = {}
            for point in sorted(measured, key=lambda point: KINDS.index(point.kind)):
                if point.kind.shapes is shapes:
                    rows.setdefault(f"{point.kind.name} {point.element}", []).append(pool.submit(cell, point))
            for name, cells in rows.items():
                print(f"{name:20}" + "".join(f"{each.result():>14}" for each in cells), flush=True)
    print("\n".join(failures))
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
