#!/usr/bin/env python3
"""Fit the polynomials of the CPU's elementary functions, and print them as Rust.

    scripts/fit_polynomials.py > runtime/src/cpu/math/coefficients.rs && cargo fmt

Needs mpmath. Each polynomial is a weighted least-squares fit at Chebyshev nodes, which comes close to the minimax one,
and has the fewest terms that meet its tolerance. Coefficients are rounded one at a time from the lowest, and those that
remain are fitted again, so that they make up for the rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp  # type: ignore[import-untyped]

mp.mp.dps = 90

Number = Any
Function = Callable[[Number], Number]
NODES = 160
SINGLE, DOUBLE = 24, 53


@dataclass(frozen=True)
class Fit:
    name: str
    doc: str
    function: Function
    # What an error in the polynomial is multiplied by, to become a relative error in the result.
    weight: Function
    low: Number
    high: Callable[[int], Number]
    # The tolerance is 2 to the power of minus this, for a significand of so many bits.
    accuracy: Callable[[int], float] = lambda bits: bits + 2.5
    precisions: tuple[int, ...] = (SINGLE, DOUBLE)


def fixed(value: Number) -> Callable[[int], Number]:
    return lambda _: value


def odd_tail(function: Function) -> Function:
    """The P of f(x) = x + x³ P(x²)."""
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def odd_weight(function: Function) -> Function:
    return lambda z: z * mp.sqrt(z) / function(mp.sqrt(z))


def odd(name: str, function: Function, limit: Number) -> Fit:
    doc = f"`{name.lower()} x = x + x³ P(x²)` for `|x| ≤ {mp.nstr(mp.mpf(limit), 3)}`."
    return Fit(name, doc, odd_tail(function), odd_weight(function), 0, fixed(mp.mpf(limit) ** 2))


def scaled_erfc(t: Number) -> Number:
    x = 3 * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x) - 1


HALF_LN2 = mp.log(2) / 2 * 1.001
QUARTER_PI = mp.pi / 4 * 1.001
ROOT2 = mp.sqrt(2)
LARGEST_S2 = ((ROOT2 - 1) / (ROOT2 + 1)) ** 2

FITS = [
    Fit(
        "EXP",
        "`exp r = 1 + r + r² P(r)` for `|r| ≤ ln 2 / 2`.",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r * r / mp.exp(r),
        -HALF_LN2,
        fixed(HALF_LN2),
        lambda bits: bits + 3.5,
    ),
    Fit(
        "EXPM1",
        "As `EXP`, but accurate relative to `exp r - 1`.",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r * r / mp.expm1(r),
        -HALF_LN2,
        fixed(HALF_LN2),
    ),
    Fit(
        "LOG_DIRECT",
        "`log(1 + f) = f - f²/2 + f³ P(f)` for `√½ ≤ 1 + f ≤ √2`.",
        lambda f: (mp.log1p(f) - f + f * f / 2) / f**3,
        lambda f: f**3 / mp.log1p(f),
        1 / ROOT2 - 1,
        fixed(ROOT2 - 1),
        precisions=(SINGLE,),
    ),
    Fit(
        "LOG",
        "`2 atanh s = 2s + s³ P(s²)`, where `s = f / (2 + f)`.",
        lambda z: 2 * odd_tail(mp.atanh)(z),
        lambda z: z / 2,
        0,
        fixed(LARGEST_S2),
        lambda bits: bits + 4,
        precisions=(DOUBLE,),
    ),
    Fit(
        "LOG_EXTENDED",
        "`2 atanh s = 2s + ⅔s³ + s⁵ P(s²)`, with the further bits that `pow` needs.",
        lambda z: 2 * (odd_tail(mp.atanh)(z) - mp.mpf(1) / 3) / z,
        lambda z: z * z / 2,
        0,
        fixed(LARGEST_S2),
        lambda bits: bits + (10 if bits == SINGLE else 13),
    ),
    odd("SIN", mp.sin, QUARTER_PI),
    Fit(
        "COS",
        "`cos x = 1 - x²/2 + x⁴ P(x²)` for `|x| ≤ π/4`.",
        lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2,
        lambda z: z * z / mp.cos(mp.sqrt(z)),
        0,
        fixed(QUARTER_PI**2),
    ),
    odd("ASIN", mp.asin, 0.5),
    odd("ATAN", mp.atan, 1),
    odd("SINH", mp.sinh, 1),
    odd("TANH", mp.tanh, 0.625),
    Fit(
        "ERF_NEAR",
        "`erf x = x + x P(x²)` for `|x| ≤ 1`.",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        0,
        fixed(1),
        lambda bits: bits + 1.5,
    ),
    Fit(
        "ERF_FAR",
        "`erf x = 1 - exp P(x - 1)` from 1 up to 4 in `f32`, and up to 6 in `f64`.",
        lambda u: mp.log(mp.erfc(1 + u)),
        lambda u: mp.erfc(1 + u) + mp.mpf(2) ** -45,
        0,
        lambda bits: 3 if bits == SINGLE else 5,
    ),
    Fit(
        "ERFC",
        "`(1 + 2x) exp(x²) erfc x = 1 + P((x - 3) / (x + 3))` from ½ until `erfc` underflows.",
        scaled_erfc,
        lambda t: 1 / (1 + scaled_erfc(t)),
        mp.mpf(-5) / 7,
        lambda bits: mp.mpf(7.2) / 13.2 if bits == SINGLE else mp.mpf(24.5) / 30.5,
    ),
    Fit(
        "CBRT",
        "`cbrt(1 + f) ≈ P(f)` for `√½ ≤ 1 + f ≤ √2`, to start Newton's method.",
        lambda f: mp.cbrt(1 + f),
        lambda f: 1 / mp.cbrt(1 + f),
        1 / ROOT2 - 1,
        fixed(ROOT2 - 1),
        lambda _: 15,
    ),
]


def rounded(value: Number, bits: int) -> Number:
    with mp.workprec(bits):
        return +value


def solve(fit: Fit, bits: int) -> list[Number]:
    low, high = mp.mpf(fit.low), mp.mpf(fit.high(bits))
    nodes = [(low + high) / 2 + (high - low) / 2 * mp.cospi(mp.mpf(2 * k + 1) / (2 * NODES)) for k in range(NODES)]
    samples = [(x, fit.function(x), abs(fit.weight(x))) for x in nodes]
    most = 32
    moments = [mp.fsum(w * w * x**n for x, _, w in samples) for n in range(2 * most)]
    targets = [mp.fsum(w * w * y * x**n for x, y, w in samples) for n in range(most)]

    def complete(known: list[Number], terms: int) -> list[Number]:
        free = range(len(known), terms)
        matrix = mp.matrix([[moments[i + j] for j in free] for i in free])
        right = mp.matrix([targets[i] - mp.fsum(c * moments[i + j] for j, c in enumerate(known)) for i in free])
        return known + list(mp.lu_solve(matrix, right))

    for terms in range(2, most):
        exact = complete([], terms)
        if max(w * abs(mp.polyval(exact[::-1], x) - y) for x, y, w in samples) < mp.mpf(2) ** -fit.accuracy(bits):
            known: list[Number] = []
            while len(known) < terms:
                known.append(rounded(complete(known, terms)[len(known)], bits))
            return known
    raise SystemExit(f"{fit.name} needs more than {most} terms")


def main() -> None:
    print("//! Written by `scripts/fit_polynomials.py`. The lowest coefficient comes first.\n")
    print("use super::real::Polynomial;")
    for fit in FITS:
        single, double = (
            [float(c) for c in solve(fit, bits)] if bits in fit.precisions else [] for bits in (SINGLE, DOUBLE)
        )
        print(f"\n/// {fit.doc}")
        print(f"pub const {fit.name}: Polynomial = Polynomial {{ single: &{single}, double: &{double} }};")


if __name__ == "__main__":
    main()
