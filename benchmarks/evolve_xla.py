"""Runs the XLA example and prints what became of each edit, and the time on held-out sizes.

python -m venv jax && jax/bin/pip install -r flows/xla/requirements.txt
python benchmarks/evolve_xla.py jax/bin/python

The edits are a recorded, model-written reply. Every check and every timing is run afresh.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from rtlevolve.core.data import data_folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("python", type=Path, help="a Python that has JAX installed")
    python = parser.parse_args().python.absolute()
    with tempfile.TemporaryDirectory() as folder:
        built = shutil.ignore_patterns("attention.mlir", "run", "venv")
        shutil.copytree(data_folder("flows") / "xla", folder, ignore=built, dirs_exist_ok=True)
        subprocess.run(["make", "-s", f"PYTHON={python}"], cwd=folder, check=True)
        result = json.loads(Path(folder, "run", "result.json").read_text())
    for trial in result["last_rejections"]:
        print(f"rejected at {trial['stage']}: {trial['title']}: {trial['reason']}")
    for title in result["edits"]:
        print(f"kept: {title}")
    holdout = result["holdout"]
    print(f"\n{holdout['feedback']}")
    print("Held-out sizes: {cost:.3f} ± {noise:.3f} of the start's time".format(**holdout["after"]))


if __name__ == "__main__":
    main()
