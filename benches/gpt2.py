#!/usr/bin/env python3
"""Compare examples/gpt2 with transformers on the CPU, in its logits, its tokens and its speed.

gpt2.py --shimmer target/release/shimmer      needs torch, transformers, and a run of examples/gpt2/generate.py

The two take turns, and each time is the least of the rounds. It covers the prompt and the new tokens, but no loading.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from transformers import GPT2LMHeadModel, PreTrainedTokenizerFast

EXAMPLE = Path(__file__).parent.parent / "examples" / "gpt2"
TEXT = "A compiler turns a formula into loops, and then tries to make those loops go as fast as the memory allows. "
# The prompt's tokens, the new tokens, and the temperature.
CASES = [(8, 64, 0.0), (8, 64, 0.8), (256, 64, 0.0)]
TOP = 40
TOLERANCE = 1e-3


def time_shimmer(options: argparse.Namespace, prompt: list[int], wanted: int, temperature: float, out: str) -> float:
    command = [options.shimmer, "bench", str(EXAMPLE / "gpt2.shm"), "--json", "--runs=1", f"--out={out}"]
    command += [f"--device={options.device}", f"--threads={options.threads}", f"--set=prompt={prompt}"]
    command += [f"--set=wanted={wanted}", f"--set=temperature={temperature}", f"--set=top={TOP}"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["min_s"]


def row(
    options: argparse.Namespace, model: GPT2LMHeadModel, prompt: list[int], wanted: int, temperature: float
) -> None:
    given = torch.tensor([prompt])
    sampling = {"do_sample": True, "temperature": temperature, "top_k": TOP} if temperature else {"do_sample": False}
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as out, torch.inference_mode():
        for _ in range(options.rounds):
            ours.append(time_shimmer(options, prompt, wanted, temperature, out))
            start = time.perf_counter()
            generated = model.generate(given, max_new_tokens=wanted, eos_token_id=None, **sampling)
            theirs.append(time.perf_counter() - start)
        logits, tokens = np.load(f"{out}/logits.npy"), np.load(f"{out}/tokens.npy")
        # Two logits can tie, so each token is judged by those before it, and not against the other's text.
        expected = model(torch.tensor([prompt + tokens.tolist()])).logits[0, len(prompt) - 1 : -1].numpy()
    error = np.abs(logits - expected[0]).max()
    least_allowed = np.sort(expected)[:, -TOP if temperature else -1] - TOLERANCE
    rates = f"{wanted / min(theirs):14.1f}{wanted / min(ours):9.1f}{min(theirs) / min(ours):9.2f}"
    print(f"{len(prompt):6}{wanted:5}{temperature:13}{rates}{error:13.1e}", flush=True)
    assert error < TOLERANCE, "the logits differ"
    assert generated.shape[1] == len(prompt) + wanted, "transformers stopped early"
    assert (expected[np.arange(wanted), tokens] > least_allowed).all(), "a token is not among the likeliest"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shimmer", required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    torch.set_num_threads(options.threads)
    model = GPT2LMHeadModel.from_pretrained(EXAMPLE / "model").eval()
    text = PreTrainedTokenizerFast(tokenizer_file=str(EXAMPLE / "model" / "tokenizer.json")).encode(20 * TEXT)
    print("prompt  new  temperature  transformers  Shimmer  speedup  logit error      (tokens a second)")
    for given, wanted, temperature in CASES:
        row(options, model, text[:given], wanted, temperature)


if __name__ == "__main__":
    main()
