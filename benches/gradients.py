#!/usr/bin/env python3
"""Time the gradient of several unlike programs beside their value, in one run.

gradients.py --shimmer target/release/shimmer --device cuda
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

Shapes = dict[str, tuple[int, ...]]

# Each computes `y` from the input `x`, and perhaps from other inputs.
PROGRAMS: dict[str, tuple[Shapes, str]] = {
    "elementwise": ({"x": (1 << 24,)}, "y := ∑(log(1 + x²) × sin(x))"),
    "stencil": ({"x": (1 << 24,)}, "y := ∑(100(x[1:] - x[:-1]²)² + (1 - x[:-1])²)"),
    "all pairs": ({"x": (8192, 3)}, "y := ∑ i, j: exp(-‖x[i] - x[j]‖²)"),
    "row softmax": ({"x": (8192, 1024)}, "y := mean(logsumexp(x, axis: 1) - x[:, 0])"),
    "network": (
        {"x": (512, 512), "data": (2048, 512)},
        "y := mean(tanh(tanh(data ⊗ x / 20) ⊗ x / 20)²)",
    ),
    "simulation": (
        {"x": (1 << 16,)},
        "u := x\n∀ step ∈ 0..<100: u += 0.01 × (mean(cos(u)) - sin(u))\ny := ∑(u²)",
    ),
    "solve": ({"x": (768, 768), "b": (768,)}, "y := ‖solve(x + 100eye(768), b)‖²"),
}


def median_seconds(options: argparse.Namespace, folder: Path, shapes: Shapes, body: str) -> float:
    program = folder / "program.shm"
    inputs = "".join(f"ATTN {name}: f32{list(shape)}\n" for name, shape in shapes.items())
    program.write_text(f"PRECISION f32\n{inputs}{body}\n", encoding="utf-8")
    command = [options.shimmer, "bench", str(program), "--device", options.device, "--json"]
    command += [f"--set={name}=@{folder}/{name}.npy" for name in shapes]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["median_s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shimmer", required=True)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    print(f"{'ms':14}{'value':>10}{'gradient':>10}{'ratio':>8}")
    for name, (shapes, body) in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            for array, shape in shapes.items():
                np.save(folder / f"{array}.npy", np.random.default_rng(0).standard_normal(shape, np.float32))
            value = median_seconds(options, folder, shapes, f"{body}\n⭐ result := y")
            gradient = median_seconds(options, folder, shapes, f"{body}\n⭐ result := ∂y/∂x")
        print(f"{name:14}{1e3 * value:10.3f}{1e3 * gradient:10.3f}{gradient / value:8.2f}", flush=True)


if __name__ == "__main__":
    main()
