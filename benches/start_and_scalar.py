#!/usr/bin/env python3
"""Time whole processes: a small program beside `import numpy`, and a scalar recurrence beside the same loop in Rust.

benches/start_and_scalar.py --shimmer target/release/shimmer      needs numpy and rustc
"""

import argparse
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SMALL = "x := linspace(0, 1, 100)\nPRINT ∑ x²\n"
RECURRENCE = """\
x := 0.5
∀ step ∈ 0..<100_000_000:
    x := 2.9x × (1 - x) + 1e-9 × (step % 7)
PRINT x
"""
RECURRENCE_IN_RUST = """\
fn main() {
    let mut x: f64 = std::hint::black_box(0.5);
    for step in 0..100_000_000i64 {
        x = 2.9 * x * (1.0 - x) + 1e-9 * (step % 7) as f64;
    }
    println!("{x}");
}
"""


def output_of(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def compare(name: str, ours: list[str], peer: list[str], runs: int) -> None:
    """The two take turns, so that both meet the same load."""
    times: list[list[float]] = [[], []]
    for _ in range(runs):
        for own, command in zip(times, (ours, peer), strict=True):
            start = time.perf_counter()
            output_of(command)
            own.append(time.perf_counter() - start)
    shimmer, other = map(statistics.median, times)
    print(f"{name:20}{1e3 * shimmer:12.1f}{1e3 * other:12.1f}{shimmer / other:8.2f}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shimmer", required=True, help="the binary, built with the `llvm` feature")
    shimmer = parser.parse_args().shimmer
    with tempfile.TemporaryDirectory() as folder:
        small, recurrence, rust = (Path(folder) / name for name in ("small.shm", "recurrence.shm", "recurrence.rs"))
        for path, text in ((small, SMALL), (recurrence, RECURRENCE), (rust, RECURRENCE_IN_RUST)):
            path.write_text(text, encoding="utf-8")
        ours, peer = [shimmer, "run", str(recurrence)], [str(rust.with_suffix(""))]
        output_of(["rustc", "-Copt-level=3", "-Ctarget-cpu=native", str(rust), "-o", *peer])
        if not math.isclose(float(output_of(ours)), float(output_of(peer)), rel_tol=1e-10):
            print("the recurrences disagree")
            return 1
        print(f"{'ms':20}{'shimmer':>12}{'peer':>12}{'ratio':>8}")
        compare("small program", [shimmer, "run", str(small)], [sys.executable, "-c", "import numpy"], 21)
        compare("scalar recurrence", ours, peer, 5)
    return 0


if __name__ == "__main__":
    sys.exit(main())
