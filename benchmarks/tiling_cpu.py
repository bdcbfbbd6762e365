"""Evolves the CPU example's tiling and then its kernel, and prints the held-out time of each.

    python benchmarks/tiling_cpu.py [--time 3m]

The edits are recorded, model-written replies. Every check and every timing is run afresh.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from rtlevolve.core.data import data_folder

RECORDED = "--mutator command --mutator-command 'cat model_written/tiling.txt' --max-calls 1"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--time", help="let the rules search this long for the tiling instead")
    budget = parser.parse_args().time
    tiling = f"TIME={budget}" if budget else f"TILING_MUTATOR={RECORDED}"
    with tempfile.TemporaryDirectory() as folder:
        built = shutil.ignore_patterns("matmul", "run", "kernel_run")
        shutil.copytree(
            data_folder("flows") / "tiling/cpu", folder, ignore=built, dirs_exist_ok=True
        )
        subprocess.run(["make", "-s", tiling, "kernel"], cwd=folder, check=True)
        holdout = json.loads(Path(folder, "kernel_run", "result.json").read_text())["holdout"]
    print(f"\nHeld-out shapes, {holdout['feedback']}")
    for name, side in (("The tiling alone", "before"), ("With the kernel's edits", "after")):
        print("{}: {cost:.3f} ± {noise:.3f} of the start's time".format(name, **holdout[side]))


if __name__ == "__main__":
    main()
