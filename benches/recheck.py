#!/usr/bin/env python3
"""Times the language server from a keystroke in a 2,000-line file to that file's diagnostics."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

LINES = 2000
TARGET_MS = 50
URI = "untitled:recheck"

# A file is 100 copies of a section, in which `@` is the copy's number. This one has functions, formulas and a loop.
FORMULAS = """\
/// The energy of a chain of springs.
energy@(x, k) :=
    stretch := x[1:] - x[:-1]
    k × ∑(stretch²) / 2

/// One step of a damped oscillator.
step@(s, dt) := {x: s.x + dt × s.v, v: s.v - dt × (s.x + 0.1 × s.v)}

// The chain at rest.
n@ := 64 + @
x@ := linspace(0, 1, n@)
y@ := sin(2π × x@) × exp(-x@)
s@ := {x: 1.0, v: 0.0}
∀ turn ∈ 0..<n@:
    s@ := step@(s@, 0.01)

peak@ := max(|y@|)
ASSERT peak@ < 1, "too large"
PRINT "{energy@(y@, 3):.3f}", s@.x, peak@

"""

# A whole analysis in each: random data, a descent with its gradient, a matrix of all pairs and an integral.
FITS = """\
/// A decay curve.
model@(p, t) := p.a × exp(-p.k × t) + @
t@ := linspace(0, 1, 64)
y@ := model@({a: 2.0, k: 0.5}, t@) + 0.01 × normal(64)
p@ := {a: 1.0, k: 0.1}
∀ step ∈ 0..<100:
    loss@ := mean((model@(p@, t@) - y@)²)
    p@ -= 0.05 × ∂loss@/∂p@

// Every pair of points.
K@[i, j] := exp(-(t@[i] - t@[j])² / 2)
w@ := softmax(K@ ⊗ y@)
total@ := 0.0
∀ i ∈ 0..<64:
    IF w@[i] > 0.01: total@ += w@[i] × y@[i]
area@ := ∫ model@(p@, s) ds from 0 to 1
best@ := argmax k ∈ 0..<64: w@[k] - |y@[k]|
ASSERT total@ < 1e9, "too large"
PRINT "{loss@[-1]:.3g} {area@:.3f}", total@, best@

"""


class Server:
    def __init__(self, binary: Path) -> None:
        self.process = subprocess.Popen([binary.absolute(), "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def send(self, method: str, params: object, **more: object) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        length = int(self.process.stdout.readline().split()[1])
        return json.loads(self.process.stdout.read(length + len(b"\r\n")))


def measure(binary: Path, section: str, line: str, errors: int, edits: int) -> tuple[list[float], float]:
    """Rewrites a blank line in the middle again and again. Gives each wait, and the CPU time per check, in ms."""
    text = "".join(section.replace("@", str(copy)) for copy in range(LINES // section.count("\n")))
    assert text.count("\n") == LINES
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    server = Server(binary)
    server.send("initialize", {"capabilities": {}}, id=1)
    server.receive()
    server.send("textDocument/didOpen", {"textDocument": {"uri": URI, "languageId": "", "version": 0, "text": text}})
    assert server.receive()["params"]["diagnostics"] == []
    place = {"start": {"line": LINES // 2 - 1, "character": 0}, "end": {"line": LINES // 2 - 1, "character": 999}}
    waits = []
    for version in range(1, edits + 1):
        change = {"range": place, "text": line.format(version)}
        start = time.perf_counter()
        server.send(
            "textDocument/didChange", {"textDocument": {"uri": URI, "version": version}, "contentChanges": [change]}
        )
        published = server.receive()["params"]
        waits.append((time.perf_counter() - start) * 1e3)
        assert (published["version"], len(published["diagnostics"])) == (version, errors), published
    server.send("exit", None)
    server.process.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return waits, (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1e3 / (edits + 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shimmer", type=Path, default=Path(__file__).parent.parent / "target/release/shimmer")
    parser.add_argument("--edits", type=int, default=50)
    arguments = parser.parse_args()
    edits = [("a whole line", "extra := {}", 0), ("a half-written line", "extra := sin({} +", 1)]
    is_missed = False
    for file, section in [("formulas", FORMULAS), ("fits", FITS)]:
        for edit, line, errors in edits:
            waits, cpu = measure(arguments.shimmer, section, line, errors, arguments.edits)
            median = statistics.median(waits)
            verdict = f"{'under' if median < TARGET_MS else 'over'} {TARGET_MS} ms"
            print(f"{file}, {edit}: median {median:.1f} ms ({verdict}), least {min(waits):.1f} ms, CPU {cpu:.1f} ms")
            is_missed |= median >= TARGET_MS
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main())
