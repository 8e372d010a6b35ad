#!/usr/bin/env python3
"""Time each example at full scale beside its target for a GPU, as a table in Markdown.

gallery.py --shimmer target/release/shimmer --device cuda      needs numpy, safetensors, and 40 GB on the GPU

A time is the median of warm runs of the whole program, which includes making its data. GPT-2 has random weights of the
published shapes. With --light there are fewer qubits and steps, to suit a CPU, and the targets are not judged.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

EXAMPLES = Path(__file__).parent.parent / "examples"
# Each turn reads and writes every amplitude once, and needs the turn before it.
COPY = """PRECISION f32
ATTN qubits → 1
ATTN turns → 1
ψ := [complex(k) ∀ k ∈ 0..<(1 << qubits)]
∀ turn ∈ 0..<turns: ψ ×= ψ[1]
⭐ total := ‖ψ‖
"""


@dataclass
class Run:
    options: argparse.Namespace
    folder: Path
    sizes: dict[str, int]

    def seconds(self, program: str, **settings: object) -> float:
        command = [self.options.shimmer, "bench", str(self.folder / f"{program}.shm"), "--json"]
        command += [f"--device={self.options.device}", f"--out={self.folder}/out"]
        command += [f"--runs={self.options.runs}"] if self.options.runs else []
        command += [f"--set={name}={value}" for name, value in settings.items()]
        return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)["median_s"]


@dataclass
class Row:
    program: str
    full: dict[str, int]
    # What the time of a run comes to, in the unit of the target.
    figure: Callable[[float, Run], float]
    unit: str
    most: float | None = None
    least: float | None = None
    light: dict[str, int] = field(default_factory=dict)


def critical_error(_: float, run: Run) -> float:
    return 100 * abs(float(np.load(run.folder / "out" / "critical.npy")) - 1)


def of_copying(gates: Callable[[int], int]) -> Callable[[float, Run], float]:
    """Gates that are fused share one pass over the state, so this can pass 100%."""

    def figure(seconds: float, run: Run) -> float:
        few, many = (run.seconds("copy", qubits=run.sizes["qubits"], turns=turns) for turns in (4, 20))
        return 100 * (many - few) / 16 / (seconds / gates(run.sizes["qubits"]))

    return figure


def per(*counts: str) -> Callable[[float, Run], float]:
    return lambda seconds, run: 1e3 * seconds / sum(run.sizes[count] for count in counts)


def rate(count: str) -> Callable[[float, Run], float]:
    return lambda seconds, run: run.sizes[count] / seconds


def circuit(program: str, gates: Callable[[int], int], **sizes: int) -> Row:
    unit = "% of a copy's speed, a gate"
    return Row(program, {"qubits": 30} | sizes, of_copying(gates), unit, least=80, light={"qubits": 22})


def timed(program: str, most: float | None = None, **sizes: int) -> Row:
    return Row(program, sizes, lambda seconds, _: 1e3 * seconds, "ms", most=most)


ROWS = [
    timed("field", 1, points=10**6),
    timed("agents", 5, population=10_000),
    timed("attention", 0.5, agents=1024, width=512, heads=16),
    timed("superposition", 2, states=10**6),
    Row("spiking", {"neurons": 100_000, "steps": 10_000}, rate("steps"), "steps/s", least=10_000, light={"steps": 200}),
    Row(
        "reservoir",
        {"neurons": 10_000, "watched": 4000, "forecast": 1000},
        per("watched", "forecast"),
        "ms a step",
        0.1,
    ),
    Row("kuramoto", {"oscillators": 100_000}, critical_error, "% off the critical coupling", most=2),
    timed("flocking", 20, birds=1000, steps=500),
    timed("consensus", 20, agents=1000, steps=500),
    Row("active_inference", {"horizon": 5, "decisions": 20}, per("decisions"), "ms a decision", most=1),
    timed("transfer_entropy", 10, samples=10**6),
    timed("granger", samples=10**6),
    timed("decomposition", samples=10**6),
    circuit("ghz", lambda qubits: qubits),
    circuit("fourier", lambda qubits: qubits * (qubits + 1) // 2),
    # A round is counted as two gates: the oracle and the reflection.
    circuit("grover", lambda qubits: qubits + 2 * 20, rounds=20),
    circuit("voting", lambda qubits: 20 * qubits),
    timed("annealing", 100, side=32, replicas=32),
    timed("tour", 100, cities=1000),
    timed("colouring", 100, vertices=1000),
    timed("cma_es", 100, towns=1000),
    timed("variational"),
    timed("sphere"),
    timed("fit"),
    Row("gpt2/gpt2", {"wanted": 256}, rate("wanted"), "tokens/s, with random weights", least=500, light={"wanted": 32}),
]


def write_random_gpt2(folder: Path) -> None:
    width = 768
    layer = {"ln_1": [width], "attn.c_attn": [width, 3 * width], "attn.c_proj": [width, width]}
    layer |= {"ln_2": [width], "mlp.c_fc": [width, 4 * width], "mlp.c_proj": [4 * width, width]}
    parts = {f"h.{number}.{name}": shape for number in range(12) for name, shape in layer.items()} | {"ln_f": [width]}
    shapes = {"wte.weight": [50_257, width], "wpe.weight": [1024, width]}
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    random = np.random.default_rng(0)
    folder.mkdir()
    weights = {name: 0.02 * random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text('{"n_head": 12}')


def measure(row: Row, run: Run) -> tuple[str, str]:
    """The figure, and whether it meets the target."""
    settings: dict[str, object] = dict(run.sizes)
    if row.program == "gpt2/gpt2":
        write_random_gpt2(run.folder / "gpt2" / "model")
        settings["prompt"] = list(range(8))
    try:
        figure = row.figure(run.seconds(row.program, **settings), run)
    except subprocess.CalledProcessError as error:
        print(error.stderr, file=sys.stderr)
        return "", "failed"
    shown = f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"
    if run.options.light or (row.most or row.least) is None:
        return shown, ""
    return shown, "yes" if (row.least or 0) <= figure <= (row.most or np.inf) else "**no**"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shimmer", required=True)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--light", action="store_true")
    parser.add_argument("--runs", type=int)
    parser.add_argument("--only", nargs="+", choices=[row.program for row in ROWS], metavar="EXAMPLE")
    options = parser.parse_args()

    print("| example | sizes | measured | target | unit | met |\n|---|---|--:|--:|---|---|")
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(EXAMPLES, Path(scratch) / "examples", ignore=shutil.ignore_patterns("model"))
        (folder / "copy.shm").write_text(COPY, encoding="utf-8")
        for row in ROWS:
            if options.only and row.program not in options.only:
                continue
            run = Run(options, folder, row.full | row.light if options.light else row.full)
            figure, verdict = measure(row, run)
            sizes = " ".join(f"{name}={size}" for name, size in run.sizes.items())
            target = f"≤ {row.most:,}" if row.most else f"≥ {row.least:,}" if row.least else ""
            print(f"| {row.program} | {sizes} | {figure} | {target} | {row.unit} | {verdict} |", flush=True)
            verdicts.append(verdict)
    sys.exit("failed" in verdicts)


if __name__ == "__main__":
    main()
