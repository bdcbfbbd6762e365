"""The loop that people script: a cocotb run, Yosys's equiv_* passes, then stock synthesis.

It stops at the first stage that fails, and simulates the original only once.
"""

import os
import pickle
import re
import time
from dataclasses import dataclass
from pathlib import Path

from rtlevolve.core.errors import ToolError
from rtlevolve.equiv.cocotb.generated import GeneratedTest
from rtlevolve.hdl.design import Design
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.yosys import run_yosys


@dataclass(frozen=True)
class ScriptedLoop:
    original: Design
    comparison: GeneratedTest
    liberty: Path
    proof_seconds: float
    cache: Path
    """Where Yosys keeps the library in ABC's form between runs, as it does for any script."""

    def judge(self, text):
        """The area, or the name of the stage that failed."""
        stage = "cocotb"
        try:
            if self.comparison.failure(self.original.with_texts({self.original.roots[0]: text})):
                return stage
            stage = "proof"
            self._yosys("equivalence.ys", text, self.proof_seconds)
            stage = "synthesis"
            return self.area(text)
        except ToolError:
            return stage

    def area(self, text):
        return float(re.search(r"Chip area.*: ([\d.]+)", self._yosys("stock.ys", text, 600))[1])

    def _yosys(self, name, text, seconds):
        script = Path(__file__).with_name(name).read_text().replace("{top}", self.original.top)
        script = script.replace("{liberty}", str(self.liberty)).replace("{cache}", str(self.cache))
        with scratch_folder() as folder:
            (folder / "gold.v").write_text(self.original.files[0].text)
            (folder / "gate.v").write_text(text)
            run_yosys(script, folder, seconds)
            return "".join(path.read_text() for path in folder.glob("area.txt"))


def evaluate(path):
    """What OpenEvolve calls. Each area found is noted with the time."""
    folder = Path(os.environ["SCRIPTED_LOOP"])
    area = pickle.loads((folder / "loop.pickle").read_bytes()).judge(Path(path).read_text())
    if isinstance(area, str):
        return {"combined_score": 0.0}
    with (folder / "areas.txt").open("a") as areas:
        print(area, time.time(), file=areas)
    return {"combined_score": 1000 / area}
