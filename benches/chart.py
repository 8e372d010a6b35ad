#!/usr/bin/env python3
"""Draw the speedups in a file that `compare.py --json` wrote.

benches/chart.py figures.json docs/gpu-speedups.svg "One H200"      needs matplotlib
"""

import argparse
import json
import statistics
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

WIN, LOSS = "#2a6fb0", "#c4472f"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figures", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("machine", help="for the title")
    options = parser.parse_args()
    rows = sorted((row["speedup"], row["workload"]) for row in json.loads(options.figures.read_text()))
    speedups, names = zip(*rows, strict=True)

    figure = Figure(figsize=(7, 0.28 * len(rows) + 1.1), layout="constrained")
    axes = figure.subplots()
    colours = [WIN if speedup >= 1 else LOSS for speedup in speedups]
    bars = axes.barh(names, [speedup - 1 for speedup in speedups], left=1, color=colours)
    axes.bar_label(bars, [f"{speedup:.2f}" for speedup in speedups], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(1, *speedups) / 1.4, max(1, *speedups) * 1.4)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("the fastest peer's time over Shimmer's")
    axes.set_title(f"{options.machine}: geometric mean {statistics.geometric_mean(speedups):.2f}", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "shimmer"}):
        figure.savefig(options.picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
