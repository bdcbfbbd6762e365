"""Runs the CPU example in a temp folder, and prints its measured speed-up with the noise.

python benchmarks/tiling_cpu.py --time 3m
"""

import argparse
import shutil
import subprocess
import tempfile

from rtlevolve.core.data import data_folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--time", default="3m")
    budget = parser.parse_args().time
    with tempfile.TemporaryDirectory() as folder:
        built = shutil.ignore_patterns("matmul", "run")
        shutil.copytree(
            data_folder("flows") / "tiling/cpu", folder, ignore=built, dirs_exist_ok=True
        )
        subprocess.run(["make", "-s", f"TIME={budget}"], cwd=folder, check=True)


if __name__ == "__main__":
    main()
