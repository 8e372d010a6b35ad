#!/usr/bin/env python3
"""Time Shimmer beside its peers in one run, on the same inputs, and check that all agree.

    compare.py --device cuda --shimmer target/release/shimmer      needs torch, jax, safetensors
    compare.py --device cpu --shimmer target/release/shimmer nbody needs scipy, numba, jax
    compare.py --device vulkan --against cuda --shimmer ...        the f32 workloads, and their time over CUDA's
    compare.py --device metal --small --shimmer ...                for any GPU that is not NVIDIA's

Times are medians of warm runs, with inputs and outputs on the device. `speedup` is the fastest peer's
time over Shimmer's. `floor` is the least bytes that must move, at the speed of a plain copy.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from peers import CPU_PEERS, GPU_PEERS
from workloads import WORKLOADS, Arrays, Workload

PROGRAMS = Path(__file__).parent / "programs"
WITHOUT_F64 = ("metal", "vulkan")
GPUS = ("cuda", *WITHOUT_F64)
DEVICES = ("cpu", "interp", *GPUS)


def median_seconds(call: Callable[[], object]) -> float:
    call()
    times: list[float] = []
    while len(times) < 3 or (sum(times) < 0.5 and len(times) < 50):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def copy_bytes_per_second(gpu: bool) -> float:
    if not gpu:
        return float("nan")
    import torch

    source = torch.rand(1 << 29, device="cuda")
    target = torch.empty_like(source)
    return 2 * source.nbytes / median_seconds(lambda: (target.copy_(source), torch.cuda.synchronize()))


def check(workload: Workload, outputs: Arrays, reference: Arrays) -> None:
    for name, expected in reference.items():
        if np.shape(outputs[name]) != expected.shape:
            raise ValueError(f"{name} has shape {np.shape(outputs[name])}, not {expected.shape}")
        error = np.linalg.norm(outputs[name] - expected) / np.linalg.norm(expected)
        if not error <= workload.tolerance:
            raise ValueError(f"{name} is off by {error:.2g}")


def input_flags(workload: Workload, inputs: Arrays, folder: Path) -> list[str]:
    if workload.name == "attention_long":
        import torch
        from safetensors.torch import save_file

        save_file({name: torch.as_tensor(a).bfloat16() for name, a in inputs.items()}, folder / "w.safetensors")
        return [f"--set=w=@{folder}/w.safetensors"]
    flags = []
    for name, value in inputs.items():
        if isinstance(value, np.ndarray):
            np.save(folder / f"{name}.npy", value)
            value = f"@{folder}/{name}.npy"
        flags.append(f"--set={name}={value}")
    return flags


def time_shimmer(
    options: argparse.Namespace, device: str, workload: Workload, inputs: Arrays, reference: Arrays
) -> dict:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command = [options.shimmer, "bench", str(PROGRAMS / f"{workload.name}.shm"), "--device", device, "--json"]
        command += ["--out", str(folder / "out"), *input_flags(workload, inputs, folder)]
        command += ["--precision", "f32"] if options.device in WITHOUT_F64 else []
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr.strip()[:300])
        check(workload, {name: np.load(folder / "out" / f"{name}.npy") for name in reference}, reference)
        return json.loads(done.stdout)


def measure(workload: Workload, peers: dict, options: argparse.Namespace, bandwidth: float) -> dict:
    inputs = workload.inputs(np.random.default_rng(options.seed), not options.small)
    row: dict = {"workload": workload.name, "peers": {}, "first_call": {}, "failures": {}}
    reference: Arrays = {}
    for name, prepare in peers.items():
        try:
            if not (peer := prepare(workload, inputs)):
                continue
            start = time.perf_counter()
            outputs = peer.call()
            row["first_call"][name] = time.perf_counter() - start
            outputs = {key: peer.to_numpy(value) for key, value in outputs.items()}
            reference = reference or outputs
            check(workload, outputs, reference)
            row["peers"][name] = median_seconds(peer.call)
        except Exception as error:  # noqa: BLE001 - one peer's failure is a result, and must not cost the others
            row["failures"][name] = str(error)[:200]
    if workload.bytes_moved:
        row["floor"] = workload.bytes_moved(inputs) / bandwidth
    if options.shimmer and row["peers"]:
        try:
            row["shimmer"] = time_shimmer(options, options.device, workload, inputs, reference)
            row["speedup"] = min(row["peers"].values()) / row["shimmer"]["median_s"]
            if options.against:
                row["against"] = time_shimmer(options, options.against, workload, inputs, reference)
                row["ratio"] = row["shimmer"]["median_s"] / row["against"]["median_s"]
        except (OSError, ValueError, RuntimeError, subprocess.TimeoutExpired) as error:
            row["failures"]["shimmer"] = str(error)
    return row


def show(row: dict, peers: dict) -> None:
    seconds = [row["peers"].get(name) for name in peers] + [row.get("shimmer", {}).get("median_s"), row.get("floor")]
    cells = [f"{1e3 * s:14.3f}" if s and not np.isnan(s) else f"{'-':>14}" for s in seconds]
    speedup = f"{row['speedup']:9.2f}" if "speedup" in row else ""
    against = f"{1e3 * row['against']['median_s']:14.3f}{row['ratio']:9.2f}" if "ratio" in row else ""
    print(f"{row['workload']:16}{''.join(cells)}{speedup}{against}", flush=True)
    for name, why in row["failures"].items():
        print(f"    {name} failed: {why}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("only", nargs="*", help="workloads to run (default: all)")
    parser.add_argument("--device", choices=DEVICES, default="cpu")
    parser.add_argument("--against", choices=DEVICES, help="also time Shimmer there, and give the ratio of the times")
    parser.add_argument("--small", action="store_true", help="take the CPU's sizes and peers, on a GPU too")
    parser.add_argument("--shimmer", help="the binary; without it only the peers run")
    parser.add_argument("--peers", help="a comma-separated subset")
    parser.add_argument("--seed", type=int, help="for the inputs (default: fresh ones)")
    parser.add_argument("--json", type=Path, help="also write every figure here")
    options = parser.parse_args()

    options.small |= options.device not in GPUS
    gpu = not options.small
    peers = GPU_PEERS if gpu else CPU_PEERS
    if options.peers:
        peers = {name: peers[name] for name in options.peers.split(",")}
    by_name = {w.name: w for w in WORKLOADS if gpu or not w.gpu_only}
    if options.device in WITHOUT_F64:
        by_name = {name: w for name, w in by_name.items() if not w.needs_f64}
    if unknown := [name for name in options.only if name not in by_name]:
        parser.error(f"{', '.join(unknown)}: the workloads for {options.device} are {', '.join(by_name)}")
    bandwidth = copy_bytes_per_second(gpu)

    last = "  speedup" + (f"{'on ' + options.against:>14}    ratio" if options.against else "")
    print(f"{'ms':16}" + "".join(f"{name:>14}" for name in [*peers, "shimmer", "floor"]) + last)
    rows = []
    for name in options.only or by_name:
        rows.append(measure(by_name[name], peers, options, bandwidth))
        show(rows[-1], peers)
        if options.json:
            options.json.write_text(json.dumps(rows, indent=1))
    speedups = [row["speedup"] for row in rows if "speedup" in row]
    if speedups:
        mean, worst = statistics.geometric_mean(speedups), min(speedups)
        print(
            f"{len(speedups)} of {len(rows)} ran; speedup over the fastest peer: geomean {mean:.2f}, worst {worst:.2f}"
        )
    # That workload is in bf16, and measures tensor cores, which only CUDA reaches.
    if ratios := [row["ratio"] for row in rows if "ratio" in row and row["workload"] != "attention_long"]:
        mean = statistics.geometric_mean(ratios)
        print(
            f"time over that on {options.against}, without attention_long: geomean {mean:.2f}, worst {max(ratios):.2f}"
        )
    return int(bool(options.shimmer) and any(("ratio" if options.against else "speedup") not in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
