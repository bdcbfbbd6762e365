"""Makes one seeded run locally, and again on two Dask workers of which one is killed midway.

    python benchmarks/cluster_run.py DESIGN.v OUT [--candidates 16] [--seed 1] [--config FILE]

The cluster listens on loopback, and its workers start in an empty folder of their own.
"""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

import distributed
import psutil

from rtlevolve import api

LOOPBACK = "127.0.0.1"


class Saboteur(api.Observer):
    def __init__(self, victim, after):
        self.victim, self.after, self.struck_at = victim, after, None

    def searching(self, progress):
        if self.struck_at is None and progress.candidates >= self.after:
            self.victim.kill()
            self.struck_at = progress.candidates


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("design")
    parser.add_argument("out", type=Path)
    parser.add_argument("--candidates", type=int, default=16)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--config", help="an rtlevolve.toml with the scoring settings")
    options = parser.parse_args()

    def optimize(name, observer=None, **keys):
        keys |= {"files": options.design, "candidates": options.candidates, "seed": options.seed}
        result = api.optimize(
            api.Settings.load(options.config, out=str(options.out / name), **keys),
            observer=observer,
        )
        print(f"{name}: {result.candidates} candidates, gain {result.gain:.2%}", flush=True)
        return result, (options.out / name / "changes.patch").read_bytes()

    local, expected = optimize("local", jobs=1)
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.chdir(folder):
            cluster = distributed.LocalCluster(
                n_workers=2,
                threads_per_worker=1,
                host=LOOPBACK,
                dashboard_address=f"{LOOPBACK}:0",
                worker_dashboard_address=f"{LOOPBACK}:0",
                local_directory=folder,
            )
        with cluster:
            saboteur = Saboteur(psutil.Process(cluster.workers[0].pid), local.candidates // 2)
            _, patch = optimize("cluster", saboteur, scheduler=cluster.scheduler_address)
    print(f"A worker was killed after candidate {saboteur.struck_at}.")
    print(f"The patch has {len(expected)} bytes. The same on the cluster: {patch == expected}.")
    return int(patch != expected or not patch or saboteur.struck_at is None)


if __name__ == "__main__":
    sys.exit(main())
