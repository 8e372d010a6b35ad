#!/usr/bin/env python3
"""Derive the rules that integrals use, and print them as Shimmer.

    scripts/quadrature_rule.py > std/quadrature_rule.shm

Needs mpmath. A panel's rule is Gauss's on [0, 1], with one more sample at each edge that only the error estimate reads.
The nested rules that are tried first are Clenshaw and Curtis's, with the outermost nodes moved just inside the limits.
"""

import itertools
import math
import operator
import textwrap
from collections.abc import Callable
from typing import Any

import mpmath as mp  # type: ignore[import-untyped]

mp.mp.dps = 60

Number = Any
POINTS = 31
INSET = mp.mpf(2) ** -15
# The finer nested rule has a node at each multiple of π / ARCS, and the coarser at every other one.
ARCS = 100
# What each rule's coefficients are multiplied by, so that they overstate its error on each of ROUGH, wherever it lies.
MARGINS = (32, 64)
# Functions of the distance from a point, each with its integral from that point: a jump, a kink, a cusp, a logarithm.
ROUGH: list[tuple[Callable[[float], float], Callable[[float], float]]] = [
    (lambda d: d > 0, lambda d: max(d, 0)),
    (abs, lambda d: d * abs(d) / 2),
    (lambda d: abs(d) ** 0.5, lambda d: d * abs(d) ** 0.5 / 1.5),
    (lambda d: math.log(abs(d)), lambda d: d * (math.log(abs(d)) - 1)),
]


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


def check_estimate(nodes: list[float], rules: list[list[float]]) -> None:
    for (function, integral), step in itertools.product(ROUGH, range(1, 4001)):
        point = 0.99 * math.cos(math.pi * step / 4001)
        samples = [function(node - point) for node in nodes]
        mean, even, odd = (math.fsum(map(operator.mul, rule, samples)) for rule in rules)
        assert abs(mean - (integral(1 - point) - integral(-1 - point)) / 2) < abs(even) + abs(odd)


def nested_rule(places: list[Number], margin: int) -> list[list[Number]]:
    """For samples at ± `places` in [-1, 1]: the weights of the mean, and of the two highest Legendre coefficients."""
    nodes = sorted({sign * place for place in places for sign in (-1, 1)})
    coefficients = mp.matrix([[legendre(degree, node) for degree in range(len(nodes))] for node in nodes]) ** -1
    weights, *highest = (list(coefficients[degree, :]) for degree in (0, len(nodes) - 1, len(nodes) - 2))
    assert min(weights) > 0
    rules = [weights] + [[margin * each / mp.norm(rule, 1) for each in rule] for rule in highest]
    check_estimate(list(map(float, nodes)), [list(map(float, rule)) for rule in rules])
    # The middle is a pair too, of one place twice.
    return [[rule[nodes.index(place)] / (1 if place else 2) for place in places] for rule in rules]


def nested_tables() -> list[str]:
    coarse, added = range(0, ARCS // 2 + 1, 2), range(1, ARCS // 2, 2)
    places = [(1 - 2 * INSET) * mp.cospi(mp.mpf(arc) / ARCS) for arc in (*coarse, *added)]
    ends = [len(coarse), len(places)]
    rules = [rule for end, margin in zip(ends, MARGINS, strict=True) for rule in nested_rule(places[:end], margin)]
    rows = itertools.zip_longest([place / 2 for place in places], *rules, [], fillvalue=0)
    doc = (
        "Eight numbers for each pair: its distance from the middle of a range of width 1; for each rule, a weight and\n"
        "/// one part of the error on the pair's sum, and the other part on its difference; and a 0, to align the rows."
    )
    return [
        f"/// The pairs of samples taken before the first nested rule, and after each.\npairs := {[0, *ends]}",
        table("pair_table", doc, [number for row in rows for number in row]),
    ]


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
        "// Written by scripts/quadrature_rule.py. In each table of a panel the samples at the edges come first and last.",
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
    print("\n\n".join(parts + nested_tables()))


if __name__ == "__main__":
    main()
