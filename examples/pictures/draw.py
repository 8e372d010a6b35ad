#!/usr/bin/env python3
"""Have the examples draw the gallery's pictures again, and shrink them.

draw.py --shimmer target/release/shimmer [EXAMPLE...]      needs pillow
"""

import argparse
import subprocess
from pathlib import Path

from PIL import Image

HERE = Path(__file__).resolve().parent


def shrink(path: Path) -> None:
    small = Image.open(path).convert("RGB").reduce(2)
    small.quantize(96, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("examples", nargs="*")
    parser.add_argument("--shimmer", default="shimmer")
    options = parser.parse_args()

    for name in options.examples or sorted(picture.stem for picture in HERE.glob("*.png")):
        picture = HERE / f"{name}.png"
        subprocess.run([options.shimmer, "run", HERE.parent / f"{name}.shm", f"--set=picture={picture}"], check=True)
        shrink(picture)


if __name__ == "__main__":
    main()
