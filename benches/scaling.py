#!/usr/bin/env python3
"""Runs programs of many shapes at one size and at ten times that, and shows how time and memory grow."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

# Ten times the size may cost this many times as much. Sorting and caches take the rest over ten.
MOST_GROWTH = 20
MOST_SECONDS = 120


def lines(count: int, line: str, between: str = "\n") -> str:
    """`#` is the line's number, and `@` that of the line before."""
    return between.join(line.replace("#", str(k + 1)).replace("@", str(k)) for k in range(count))


# Each has its smaller size. The first grow in source, and the last in data.
PROGRAMS: dict[str, tuple[int, Callable[[int], str]]] = {
    "flat sum": (500, lambda n: f"x := uniform(8)\n⭐ y := {lines(n, 'sin(# × x)', ' + ')}"),
    "flat sum, gradient": (500, lambda n: f"x := uniform(8)\ny := ∑({lines(n, 'sin(# × x)', ' + ')})\n⭐ g := ∂y/∂x"),
    "scalar steps": (1000, lambda n: f"x0 := uniform()\n{lines(n, 'x# := sin(x@) + x@ / 2')}\n⭐ y := x{n}"),
    "array steps": (500, lambda n: f"x0 := uniform(64)\n{lines(n, 'x# := sin(x@) + x@ / 2')}\n⭐ y := x{n}"),
    "array steps, gradient": (
        300,
        lambda n: f"x0 := uniform(64)\n{lines(n, 'x# := sin(x@) + x@ / 2')}\n⭐ g := ∂(∑(x{n}))/∂x0",
    ),
    "stencil steps": (200, lambda n: f"x := uniform(64)\n{lines(n, 'x := (roll(x, 1) + roll(x, -1)) / 2')}\n⭐ y := x"),
    "reductions": (200, lambda n: f"x := uniform(64)\n{lines(n, 'x := sin(x) - mean(x)')}\n⭐ y := x"),
    "reductions, gradient": (
        100,
        lambda n: f"x0 := uniform(64)\n{lines(n, 'x# := sin(x@) - mean(x@)')}\n⭐ g := ∂(‖x{n}‖)/∂x0",
    ),
    "products": (100, lambda n: f"A := uniform([9, 9]); x := A\n{lines(n, 'x := tanh(A ⊗ x)')}\n⭐ y := x"),
    "updates": (300, lambda n: f"x := uniform({n + 1})\n{lines(n, 'x[#] := x[@] / 2 + x[#]')}\n⭐ y := ∑(x)"),
    "loops": (200, lambda n: f"x := uniform(9)\n{lines(n, '∀ k ∈ 0..<50: x := cos(x + k)')}\n⭐ y := x"),
    "branches": (300, lambda n: f"x := uniform()\n{lines(n, 'IF x > 0.5: x := x / 2 ELSE: x := cos(x)')}\n⭐ y := x"),
    "functions": (
        500,
        lambda n: f"y := uniform()\n{lines(n, 'f#(x) := cos(x) + #')}\n{lines(n, 'y := f#(y)')}\nPRINT y",
    ),
    "outputs": (500, lambda n: f"x := uniform(8)\n{lines(n, '⭐ y# := ∑(sin(# × x))')}"),
    "prints": (500, lambda n: f"x := uniform(8)\n{lines(n, 'PRINT x[# mod 8] + #')}"),
    "blocks": (500, lambda n: "x := uniform()\n" + lines(n, "||| b# |||\n⬆ y# := x + #\n|||") + f"\n⭐ y := y{n}"),
    "literal": (10_000, lambda n: f"⭐ y := ∑([{lines(n, '#.5', ', ')}] × uniform({n}))"),
    "computed literal": (500, lambda n: f"x := uniform()\n⭐ y := ∑([{lines(n, 'cos(#x)', ', ')}] × uniform({n}))"),
    "fields, gradient": (
        200,
        lambda n: f"p := {{{lines(n, 'a#: uniform()', ', ')}}}\ny := {lines(n, 'p.a#²', ' + ')}\n⭐ g := ∂y/∂p",
    ),
    "elements": (3_000_000, lambda n: f"x := uniform({n})\n⭐ y := var(cumsum(x) - x)"),
    "sort": (500_000, lambda n: f"⭐ y := median(uniform({n}))"),
    "appends": (100_000, lambda n: f"x := [0.5]\n∀ k ∈ 0..<{n}: x := append(x, cos(x[-1]))\n⭐ y := ∑(x)"),
    "turns, gradient": (
        20_000,
        lambda n: f"p := uniform(100); x := p\n∀ k ∈ 0..<{n}: x := x + 1e-5 × sin(x × p)\n⭐ g := ∂(∑(x))/∂p",
    ),
    "recurrence, gradient": (
        100_000,
        lambda n: f"p := uniform({n}); x := p\n∀ k ∈ 1..<{n}: x[k] := sin(x[k - 1]) × x[k]\n⭐ g := ∑(∂(∑(x))/∂p)",
    ),
}


def measure(binary: Path, source: str) -> tuple[float, float]:
    """The CPU time in seconds and the most memory in megabytes, of a whole run. Both are infinite if it fails."""
    with tempfile.NamedTemporaryFile("w", suffix=".shm", encoding="utf-8") as file:
        print(source, file=file, flush=True)
        command = ["timeout", str(MOST_SECONDS), str(binary), "run", file.name, "--device", "interp", "--threads", "1"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    return (usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000) if status == 0 else (float("inf"),) * 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shimmer", type=Path, required=True, help="a release build")
    parser.add_argument("only", nargs="*", help="the programs whose names hold one of these")
    arguments = parser.parse_args()
    print(f"{'program':24}{'size':>10}{'s':>8}{'growth':>8}{'MB':>8}{'growth':>8}")
    is_linear = True
    for name, (size, write) in PROGRAMS.items():
        if not arguments.only or any(part in name for part in arguments.only):
            small, large = (measure(arguments.shimmer, write(each)) for each in (size, 10 * size))
            growth = [after / before for before, after in zip(small, large, strict=True)]
            is_linear &= all(each <= MOST_GROWTH for each in growth)
            print(f"{name:24}{10 * size:10}{large[0]:8.2f}{growth[0]:8.1f}{large[1]:8.0f}{growth[1]:8.1f}", flush=True)
    return 0 if is_linear else 1


if __name__ == "__main__":
    sys.exit(main())
