"""Kills a run with SIGKILL at random moments, resumes it each time, and counts what was lost.

    python benchmarks/kills.py DESIGN.v OUT [--kills 20] [--seed 0] [--config FILE]

A candidate is lost if the run had announced it as proved, and run.sqlite does not hold it after
the kill. At the end the run is let finish, and `rtlevolve verify` proves its patches again.
"""

import argparse
import contextlib
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from rtlevolve import api

CANDIDATES = 40
# A kill strikes a random time after one of these, so that every phase gets its share.
CUES = [("phase",), ("Searching",), ("proved", "report"), ("proved", "report")]


class Announcer(api.Observer):
    def doing(self, text):
        print("phase", text, flush=True)

    def searching(self, progress):
        print("phase Searching", flush=True)
        if progress.trial and progress.trial.cost is not None:
            print("proved", repr(progress.trial.cost), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("design")
    parser.add_argument("out", type=Path)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--victim", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--config", help="an rtlevolve.toml with the scoring settings")
    options = parser.parse_args()
    if options.victim:
        keys = {"files": options.design, "out": str(options.out), "candidates": CANDIDATES}
        api.optimize(
            api.Settings.load(options.config, **keys, jobs=1), resume=True, observer=Announcer()
        )
        return 0
    if options.out.exists():
        parser.error("OUT must be new")

    rng, phases, left, proved, lost = random.Random(options.seed), Counter(), Counter(), [], 0
    while phases.total() < options.kills:
        said, was_killed = run_and_kill(rng, left)
        proved += [float(line.split()[1]) for line in said if line.startswith("proved")]
        lost += (Counter(proved) - Counter(stored_costs(options.out))).total()
        if was_killed:
            phase = next((x[6:] for x in reversed(said) if x.startswith("phase")), "Starting")
            phases[phase] += 1
            print(
                f"kill {phases.total()} in '{phase}': {len(proved)} proved, {lost} lost", flush=True
            )
    subprocess.run([sys.executable, *sys.argv, "--victim"], stdout=subprocess.DEVNULL, check=True)
    verified = subprocess.run([sys.executable, "-m", "rtlevolve", "verify", options.out])
    print(f"\nKills by phase: {dict(phases)}")
    print(f"Proved before a kill: {len(proved)}. Lost: {lost}. verify: exit {verified.returncode}.")
    print(f"Left behind by all kills: {left['processes']} processes, {left['temp']} temp folders.")
    return int(bool(lost or verified.returncode))


def run_and_kill(rng, left):
    with tempfile.TemporaryDirectory() as temp:
        began, said = time.monotonic(), []
        with subprocess.Popen(
            [sys.executable, *sys.argv, "--victim"],
            env={**os.environ, "TMPDIR": temp},
            stdout=subprocess.PIPE,
            text=True,
        ) as run:
            cues = rng.choice(CUES)
            while line := run.stdout.readline():
                said.append(line.strip())
                if any(cue in line for cue in cues):
                    break
            with contextlib.suppress(subprocess.TimeoutExpired):
                run.wait(rng.uniform(0, (time.monotonic() - began) / 2))
            family = psutil.Process(run.pid).children(recursive=True) if run.poll() is None else []
            run.kill()
            said += run.stdout.read().splitlines()
        if run.returncode > 0:
            sys.exit(f"the run could not be resumed: exit {run.returncode}")
        left["processes"] += len(psutil.wait_procs(family, timeout=30)[1])
        left["temp"] += len(list(Path(temp).iterdir()))
    return said, run.returncode < 0


def stored_costs(out):
    """Read from a copy, so that recovering the original is left to the next run."""
    with tempfile.TemporaryDirectory() as copy:
        for path in out.glob("run.sqlite*"):
            shutil.copy(path, copy)
        with contextlib.closing(sqlite3.connect(Path(copy, "run.sqlite"))) as store:
            assert store.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            if not store.execute("PRAGMA user_version").fetchone()[0]:
                return []
            return [cost for (cost,) in store.execute("SELECT cost FROM candidates")]


if __name__ == "__main__":
    sys.exit(main())
