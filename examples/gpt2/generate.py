#!/usr/bin/env python3
"""Continue a text with GPT-2. The first run fetches the weights (550 MB) from Hugging Face into model/.

pip install huggingface_hub tokenizers
generate.py "The meaning of life is" --set wanted=60 --seed 1

Other flags go to `shimmer run`.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

HERE = Path(__file__).parent
FILES = ["model.safetensors", "config.json", "tokenizer.json"]


def fetch() -> Path:
    folder = HERE / "model"
    if not all((folder / name).exists() for name in FILES):
        snapshot_download("openai-community/gpt2", allow_patterns=FILES, local_dir=folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text")
    parser.add_argument("--shimmer", default="shimmer")
    options, flags = parser.parse_known_args()

    tokenizer: Any = Tokenizer.from_file(str(fetch() / "tokenizer.json"))
    if hasattr(tokenizer, "compile"):  # From version 1 on, only a compiled one encodes.
        tokenizer = tokenizer.compile()
    prompt = list(tokenizer.encode(options.text or "<|endoftext|>").ids)
    command = [options.shimmer, "run", str(HERE / "gpt2.shm"), "--json", f"--set=prompt={prompt}", *flags]
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    except OSError as error:
        sys.exit(f"error: cannot run {options.shimmer}: {error.strerror}\nhelp: name the binary with --shimmer")
    if done.returncode != 0:
        sys.exit(done.returncode)
    print(tokenizer.decode(prompt + json.loads(done.stdout)["tokens"]))


if __name__ == "__main__":
    main()
