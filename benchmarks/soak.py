"""Watches one long run, and prints its processes, temp files and memory in each sixth of it.

    python benchmarks/soak.py optimize FILE --out DIR --time 30m [FLAG...]
    python benchmarks/soak.py tile SHAPES.csv --out DIR --time 30m [FLAG...]

The rules run dry on a small design in minutes, so `optimize` also gets a command mutator that
swaps operands at random, for ever. Some of its edits are wrong.
"""

import contextlib
import os
import random
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

PARTS = 6
SECONDS_TO_THINK = 2


def main(arguments):
    if arguments[0] == "optimize":
        swapper = shlex.join([sys.executable, __file__, "reply"])
        arguments += ["--mutator-command", swapper, "--model-jobs", "1"]
    with tempfile.TemporaryDirectory() as temp:
        command = [sys.executable, "-m", "rtlevolve", *arguments]
        began, samples, seen = time.monotonic(), [], set()
        with subprocess.Popen(command, env={**os.environ, "TMPDIR": temp}) as run:
            while run.poll() is None:
                with contextlib.suppress(psutil.Error, OSError):
                    samples.append(sample(psutil.Process(run.pid), Path(temp), seen))
                time.sleep(2)
        seconds = time.monotonic() - began
        print("\n| Minutes | Processes | Temp files | Engine (MiB) | All processes (MiB) |")
        print("|---|--:|--:|--:|--:|")
        for part in range(PARTS):
            chunk = samples[len(samples) * part // PARTS : len(samples) * (part + 1) // PARTS]
            cells = [f"{statistics.median(x):.0f} ({max(x):.0f})" for x in zip(*chunk, strict=True)]
            print(f"| to {seconds * (part + 1) / PARTS / 60:.0f} | {' | '.join(cells)} |")
        processes, files = sum(p.is_running() for p in seen), len(list(Path(temp).rglob("*")))
    print(f"\nMedian (most). Exit {run.returncode} after {seconds:.0f} s.")
    print(f"Left behind: {processes} processes, {files} temp files.")
    return int(bool(run.returncode or processes or files))


def sample(engine, temp, seen):
    family = [engine, *engine.children(recursive=True)]
    seen.update(family)
    sizes = [process.memory_info().rss / 2**20 for process in family]
    return len(family), len(list(temp.rglob("*"))), sizes[0], sum(sizes)


def reply():
    source = sys.stdin.read().partition("# Source")[2].split("```")[1]
    pair = re.compile(r"\b([a-z]\w*) ([-+&|^*]) ([a-z]\w*)\b(?![\[(])")
    line = random.choice([line for line in source.splitlines() if pair.search(line)])
    swapped = pair.sub(r"\3 \2 \1", line.partition("//")[0].rstrip(), count=1)
    time.sleep(SECONDS_TO_THINK)
    print(f"<<<<<<< SEARCH\n{line}\n=======\n{swapped} // {random.random()}\n>>>>>>> REPLACE")


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    sys.exit(reply() if sys.argv[1] == "reply" else main(sys.argv[1:]))
