#!/usr/bin/env python3
"""Print the table against which the CPU's elementary functions are tested in f64.

    scripts/reference_values.py > runtime/src/cpu/math/reference.txt

Needs mpmath. A row has a function, two arguments, the nearest f64 to the result, and what that leaves, in its ULPs.
An argument gives another number of rows for each interval.
"""

import math
import random
import sys
from collections.abc import Callable
from typing import Any

import mpmath as mp  # type: ignore[import-untyped]

mp.mp.dps = 60

Interval = tuple[float, float]

ANGLES: list[Interval] = [(-1, 1), (-7, 7), (-1e6, 1e6)]
POSITIVE: list[Interval] = [(0.5, 2), (0.99, 1.01), (0, 100)]
EXPONENTS: list[Interval] = [(-1, 1), (-5, 5), (-700, 700)]
UNIT: list[Interval] = [(-1, 1), (0.4, 0.7), (0.99, 1)]
MODEST: list[Interval] = [(-1, 1), (0.5, 2), (-6, 6)]

UNARY: dict[str, tuple[Callable[[Any], Any], list[Interval]]] = {
    "rsqrt": (lambda x: 1 / mp.sqrt(x), POSITIVE),
    "cbrt": (mp.cbrt, POSITIVE),
    "exp": (mp.exp, EXPONENTS),
    "exp2": (lambda x: 2**x, EXPONENTS),
    "expm1": (mp.expm1, EXPONENTS),
    "log": (mp.log, POSITIVE),
    "log2": (lambda x: mp.log(x, 2), POSITIVE),
    "log10": (mp.log10, POSITIVE),
    "log1p": (mp.log1p, [(-1, 1), (-0.01, 0.01), (0, 100)]),
    "sin": (mp.sin, ANGLES),
    "cos": (mp.cos, ANGLES),
    "tan": (mp.tan, ANGLES),
    "asin": (mp.asin, UNIT),
    "acos": (mp.acos, UNIT),
    "atan": (mp.atan, MODEST),
    "sinh": (mp.sinh, EXPONENTS),
    "cosh": (mp.cosh, EXPONENTS),
    "tanh": (mp.tanh, MODEST),
    "asinh": (mp.asinh, MODEST),
    "acosh": (mp.acosh, [(1, 1.01), (1, 2), (1, 100)]),
    "atanh": (mp.atanh, UNIT),
    "erf": (mp.erf, MODEST),
    "erfc": (mp.erfc, [(-2, 2), (0.4, 4), (4, 27)]),
}

BINARY: dict[str, tuple[Callable[[Any, Any], Any], list[tuple[Interval, Interval]]]] = {
    "pow": (mp.power, [((0, 10), (-10, 10)), ((0.7, 1.42), (-1900, 1900)), ((1, 1e6), (-50, 50))]),
    "atan2": (mp.atan2, [((-1, 1), (-1, 1)), ((0, 1), (0, 2)), ((-1, 1), (-50, 50))]),
    "hypot": (mp.hypot, [((-1, 1), (-1, 1)), ((0, 1e300), (0, 1e300)), ((0, 1e-300), (0, 1e-300))]),
}


def print_row(name: str, a: float, b: float, result: Any) -> None:
    nearest = float(result)
    print(name, a, b, nearest, f"{float((result - nearest) / math.ulp(nearest)):.2f}")


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    generator = random.Random(1)
    for name, (unary, intervals) in UNARY.items():
        for interval in intervals * rows:
            a = generator.uniform(*interval)
            print_row(name, a, 0, unary(mp.mpf(a)))
    for name, (binary, boxes) in BINARY.items():
        for first, second in boxes * rows:
            a, b = generator.uniform(*first), generator.uniform(*second)
            print_row(name, a, b, binary(mp.mpf(a), mp.mpf(b)))


if __name__ == "__main__":
    main()
