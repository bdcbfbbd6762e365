"""Sets rtlevolve beside the scripted loop and OpenEvolve, on one recorded stream of candidates.

    python benchmarks/loop_speed.py LIBERTY DESIGN... [--race] [--proof-time 30] [--recipe NAME]

DESIGN is a folder with design.v and whole rewrites of it in variants/. The stream holds each
rewrite, and a copy of it with one operator changed, in a seeded order. Every run starts with an
empty cache. Without --race, CPU seconds are compared. With it, wall time is, which needs idle
cores and `pip install openevolve`: both tools get the stream from a server on loopback.
rtlevolve scores in the portfolio, or by --recipe, and the ratio includes its set-up.
"""

import argparse
import math
import os
import pickle
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE / "scripted_loop"), str(HERE.parent / "tests")]

from judge import ScriptedLoop  # noqa: E402

from cpu import cpu_seconds  # noqa: E402
from rtlevolve.config import Settings  # noqa: E402
from rtlevolve.core.candidate import Accepted, Candidate, NearMiss  # noqa: E402
from rtlevolve.core.edit import Edit, Replacement  # noqa: E402
from rtlevolve.equiv.cocotb.generated import GeneratedTest  # noqa: E402
from rtlevolve.equiv.uses.cases import Contract  # noqa: E402
from rtlevolve.hdl.lexical import without_comments  # noqa: E402
from rtlevolve.optimize.evaluator import RtlEvaluator  # noqa: E402
from rtlevolve.ppa.scorer import Scorer  # noqa: E402
from rtlevolve.report.result import read_result  # noqa: E402
from rtlevolve.tools.memory import collect_seldom  # noqa: E402
from support.model_server import failure, serving  # noqa: E402

FAULTS = {" + ": " - ", " - ": " + ", " & ": " | ", " | ": " & ", " ^ ": " | ", " == ": " != "}
CPU_TABLE = """| Design | Candidates | Our set-up | rtlevolve | Scripted loop | Times as many |
|---|--:|--:|--:|--:|--:|"""
RACE_TABLE = """| Design | Tool | To OpenEvolve's best, or better (s) | Whole run (s) | Best area |
|---|---|--:|--:|--:|"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("liberty", type=lambda text: Path(text).resolve())
    parser.add_argument("designs", type=Path, nargs="+")
    parser.add_argument("--race", action="store_true")
    parser.add_argument("--proof-time", type=float, default=30)
    parser.add_argument("--recipe")
    options = parser.parse_args()
    collect_seldom()
    print(RACE_TABLE if options.race else CPU_TABLE)
    rows = [compare(design, options) for design in options.designs]
    if not options.race:
        print(cpu_row("All", *map(sum, zip(*rows, strict=True))))


def compare(design, options):
    settings = Settings.of(
        files=str(design / "design.v"),
        liberty=str(options.liberty),
        objective="area",
        proof_time=options.proof_time,
        **({"recipes": [options.recipe]} if options.recipe else {"flow": "portfolio"}),
    )
    contract = Contract(settings.design())
    comparison = GeneratedTest.prepare(contract.design, contract.clocking, "auto")
    stream = recorded_stream(design)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RTLEVOLVE_CACHE"] = folder
        tools = (comparison, options.liberty, options.proof_time, Path(folder, "converted"))
        loop = ScriptedLoop(contract.design, *tools)
        if options.race:
            return race(settings, loop, stream, Path(folder))
        return count_cpu(settings, contract, loop, stream)


def recorded_stream(folder):
    chance = random.Random(1)
    stream = [path.read_text() for path in sorted(folder.glob("variants/*.v"))]
    for text in stream.copy():
        # A fault in a loop's header makes it endless, and stalls the scripted loop for minutes.
        code = re.sub(r"\bfor\s*\(.*\)", lambda found: "_" * len(found[0]), without_comments(text))
        places = re.finditer("|".join(map(re.escape, FAULTS)), code)
        place = chance.choice(list(places))
        stream.append(text[: place.start()] + FAULTS[place[0]] + text[place.end() :])
    chance.shuffle(stream)
    return stream


def count_cpu(settings, contract, loop, stream):
    began = cpu_seconds()
    scorer = Scorer.of(contract.design, settings.score_settings(), contract.clocking)
    evaluator = RtlEvaluator(contract, scorer, loop.comparison, settings.proof_time, guards=True)
    start = best = Candidate(contract.design.texts, scorer.original)
    (file,) = contract.design.files
    row = [len(stream), cpu_seconds() - began]

    def ours(text):
        nonlocal best
        edit = Edit((Replacement(file.path, 0, len(file.text), text),), "recorded")
        outcome = evaluator.contend(start, (edit,), best.score.cost)
        if not isinstance(outcome, Accepted):
            return (outcome.rejection if isinstance(outcome, NearMiss) else outcome).stage
        if outcome.candidate.score.feasible and evaluator.confirm(outcome.candidate) is None:
            best = outcome.candidate
        return outcome.candidate.score.cost

    for name, judge in (("rtlevolve", ours), ("scripted loop", loop.judge)):
        began = cpu_seconds()
        fates = Counter(f if isinstance(f, str) else "proved" for f in map(judge, stream))
        row.append(cpu_seconds() - began)
        print(f"{name}: {dict(fates)}", file=sys.stderr)
    print(cpu_row(contract.design.top, *row), flush=True)
    return row


def cpu_row(name, candidates, set_up, ours, theirs):
    figures = " | ".join(
        f"{figure:.1f}" for figure in (set_up, ours, theirs, theirs / (set_up + ours))
    )
    return f"| {name} | {candidates} | {figures} |"


def race(settings, loop, stream, folder):
    replies = [f"EDIT: Rewrite {n}\n```verilog\n{text}\n```" for n, text in enumerate(stream)]
    replies.append(failure(401, "the stream has ended"))
    with serving(*replies) as server:
        runs = {"OpenEvolve": run_openevolve(settings, loop, server.url, len(stream), folder)}
    with serving(*replies) as server:
        runs["rtlevolve"] = run_ours(settings, loop, server.url, stream, folder / "ours")
    goal = min((area for _, area in runs["OpenEvolve"][0]), default=math.inf)
    original = loop.area(loop.original.files[0].text)
    for tool, (found, whole) in runs.items():
        reached = min((when for when, area in found if area <= goal), default=math.inf)
        shown = f"{reached:.1f}" if goal < original else "OpenEvolve gains nothing"
        best = min((area for _, area in found), default=math.inf)
        print(f"| {loop.original.top} | {tool} | {shown} | {whole:.1f} | {best:,.0f} |")


def run_ours(settings, loop, url, stream, folder):
    """With the loop's own aim: the least area under stock Yosys, at any delay."""
    command = [sys.executable, "-m", "rtlevolve", "optimize", *settings.files, "--out", folder]
    command += ["--liberty", settings.liberty, "--objective=area", "--jobs=2", "--time=2h"]
    command += ["--recipe=stock", "--max-delay=none", f"--proof-time={settings.proof_time}"]
    command += ["--mutator=llm", "--model=recorded", f"--base-url={url}"]
    command += [f"--max-calls={len(stream)}"]
    variables = {**os.environ, "OPENAI_API_KEY": "none"}
    began, leaders = time.time(), []
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=variables, text=True, **pipes) as run:
        for line in run.stderr:
            if leader := re.fullmatch(r" *\d+:\d\d +-[\d.]+% +Rewrite (\d+)\n", line):
                leaders.append((time.time() - began, stream[int(leader[1])]))
    whole = time.time() - began
    # Whatever else led, such as a part of a rewrite, is known only from the end.
    leaders.append((whole, (folder / read_result(folder).sources[0].optimized).read_text()))
    return [(when, loop.area(text)) for when, text in leaders], whole


def run_openevolve(settings, loop, url, calls, folder):
    (folder / "loop.pickle").write_bytes(pickle.dumps(loop))
    scripts, config = HERE / "scripted_loop", folder / "openevolve.yaml"
    # Its --api-base flag does not reach the models of a config, which keep the default endpoint.
    config.write_text((scripts / config.name).read_text().replace("{url}", url))
    command = [sys.executable, "-m", "openevolve.cli", *settings.files, scripts / "judge.py"]
    command += ["--config", config, "--output", folder / "openevolve"]
    command += ["--iterations", str(calls)]
    variables = {**os.environ, "SCRIPTED_LOOP": str(folder), "OPENAI_API_KEY": "none"}
    began = time.time()
    subprocess.run(command, env=variables, check=True, capture_output=True)
    whole = time.time() - began
    lines = (line.split() for line in (folder / "areas.txt").read_text().splitlines())
    return [(float(when) - began, float(area)) for area, when in lines], whole


if __name__ == "__main__":
    main()
