#!/usr/bin/env python3
"""Derive the rule that integrals apply to each panel, and print it as Shimmer.

    scripts/quadrature_rule.py > std/quadrature_rule.shm

Needs mpmath. The rule is Gauss's on [0, 1], with one more sample at each edge that only the error estimate reads.
"""

import textwrap
from typing import Any

import mpmath as mp  # type: ignore[import-untyped]

mp.mp.dps = 60

Number = Any
POINTS = 31
INSET = mp.mpf(2) ** -15


def gauss_node(number: int) -> Number:
    """A root of the Legendre polynomial on [-1, 1], by Newton's method. They are numbered upward from 0."""
    node = -mp.cos(mp.pi * (number + 0.75) / (POINTS + 0.5))
    for _ in range(12):
        node -= legendre(POINTS, node) / slope(node)
    return node


def legendre(degree: int, x: Number) -> Number:
    lower, value = mp.mpf(0), mp.mpf(1)
    for n in range(degree):
        lower, value = value, ((2 * n + 1) * x * value - n * lower) / (n + 1)
    return value


def slope(x: Number) -> Number:
    return POINTS * (x * legendre(POINTS, x) - legendre(POINTS - 1, x)) / (x * x - 1)


def interpolation(nodes: list[Number], at: Number) -> list[Number]:
    """The weights that give the value at `at` of the polynomial through samples at `nodes`."""
    return [mp.fprod((at - other) / (node - other) for other in nodes if other != node) for node in nodes]


def table(name: str, doc: str, numbers: list[Number]) -> str:
    items = ", ".join(repr(float(mp.chop(number, 1e-50))) for number in numbers)
    lines = textwrap.fill(items, 120, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
    return f"/// {doc}\n{name} := [\n{lines}\n]"


def main() -> None:
    roots = [gauss_node(number) for number in range(POINTS)]
    nodes = [(root + 1) / 2 for root in roots]
    weights = [1 / ((1 - root * root) * slope(root) ** 2) for root in roots]
    for degree in range(2 * POINTS):
        assert abs(mp.fdot(weights, [node**degree for node in nodes]) * (degree + 1) - 1) < 1e-40

    def coefficient(degree: int) -> list[Number]:
        scale = mp.sqrt(2 * degree + 1)
        return [0, *(scale * weight * legendre(degree, root) for root, weight in zip(roots, weights, strict=True)), 0]

    edge, inset = ([0, *interpolation(nodes, at), 0] for at in (0, INSET))
    parts = [
        "// Written by scripts/quadrature_rule.py. In each table the samples at the edges come first and last.",
        f"samples := {POINTS + 2}",
        f"/// How far inside a limit its sample is taken.\ninset := {float(INSET)!r}",
        f"/// From an edge to the nearest node.\ngap := {float(nodes[0])!r}",
        table("nodes", "Places in a panel of width 1.", [0, *nodes, 1]),
        table("weights", f"Exact to degree {2 * POINTS - 1}.", [0, *weights, 0]),
        table("even_rule", f"The orthonormal Legendre coefficient of degree {POINTS - 1}.", coefficient(POINTS - 1)),
        table("odd_rule", f"That of degree {POINTS - 2}.", coefficient(POINTS - 2)),
        table("edge_rule", "The value at the lower edge of the polynomial through the nodes.", edge),
        table("inset_rule", "Its value `inset` from that edge.", inset),
    ]
    print("\n\n".join(parts))


if __name__ == "__main__":
    main()
