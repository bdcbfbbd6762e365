"""Sets rtlevolve beside the scripted loop and OpenEvolve, on one recorded stream of candidates.

    python benchmarks/loop_speed.py DESIGN LIBERTY [--race] [--proof-time 30]

DESIGN is a folder with design.v and whole rewrites of it in variants/. The stream holds each
rewrite, and a copy of it with one operator changed, in a seeded order. Every run starts with an
empty cache. Without --race, CPU seconds are compared. With it, wall time is, which needs idle
cores and `pip install openevolve`: both tools get the stream from a server on loopback.
"""

import argparse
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
from rtlevolve.core.candidate import Accepted, Candidate  # noqa: E402
from rtlevolve.core.edit import Edit, Replacement  # noqa: E402
from rtlevolve.design.lexical import without_comments  # noqa: E402
from rtlevolve.review.result import read_result  # noqa: E402
from rtlevolve.score.scorer import Scorer  # noqa: E402
from rtlevolve.tasks.rtl.cases import Contract  # noqa: E402
from rtlevolve.tasks.rtl.evaluator import RtlEvaluator  # noqa: E402
from rtlevolve.verify.cocotb.generated import Comparison  # noqa: E402
from support.model_server import failure, serving  # noqa: E402

FAULTS = {" + ": " - ", " - ": " + ", " & ": " | ", " | ": " & ", " ^ ": " | ", " == ": " != "}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("design", type=Path)
    parser.add_argument("liberty", type=lambda text: Path(text).resolve())
    parser.add_argument("--race", action="store_true")
    parser.add_argument("--proof-time", type=float, default=30)
    options = parser.parse_args()
    source, liberty = str(options.design / "design.v"), str(options.liberty)
    settings = Settings.of(
        files=source, liberty=liberty, objective="area", proof_time=options.proof_time
    )
    contract = Contract(settings.design())
    comparison = Comparison.prepare(contract.design, contract.clocking, "auto")
    loop = ScriptedLoop(contract.design, comparison, options.liberty, options.proof_time)
    stream = recorded_stream(options.design)
    with tempfile.TemporaryDirectory() as folder:
        if options.race:
            race(settings, loop, stream, Path(folder))
        else:
            os.environ["RTLEVOLVE_CACHE"] = folder
            count_cpu(settings, contract, loop, stream)


def recorded_stream(folder):
    chance = random.Random(1)
    stream = [path.read_text() for path in sorted(folder.glob("variants/*.v"))]
    for text in stream.copy():
        places = re.finditer("|".join(map(re.escape, FAULTS)), without_comments(text))
        place = chance.choice(list(places))
        stream.append(text[: place.start()] + FAULTS[place[0]] + text[place.end() :])
    chance.shuffle(stream)
    return stream


def count_cpu(settings, contract, loop, stream):
    began = cpu_seconds()
    scorer = Scorer(contract.design, settings.score_settings(), contract.clocking)
    evaluator = RtlEvaluator(contract, scorer, loop.comparison, settings.proof_time)
    start = best = Candidate(contract.design.texts, scorer.original)
    (file,) = contract.design.files
    print(f"rtlevolve's set-up, once a run: {cpu_seconds() - began:.1f} CPU s", flush=True)

    def ours(text):
        nonlocal best
        edit = Edit((Replacement(file.path, 0, len(file.text), text),), "recorded")
        outcome = evaluator.evaluate(start, (edit,), best.score.cost)
        if not isinstance(outcome, Accepted):
            return outcome.stage
        if outcome.candidate.score.feasible and evaluator.confirm(outcome.candidate) is None:
            best = outcome.candidate
        return outcome.candidate.score.cost

    spent = []
    for name, judge in (("rtlevolve", ours), ("scripted loop", loop.judge)):
        began = cpu_seconds()
        fates = Counter(f if isinstance(f, str) else "proved" for f in map(judge, stream))
        spent.append(cpu_seconds() - began)
        print(f"{name}: {len(stream)} in {spent[-1]:.1f} CPU s; {dict(fates)}", flush=True)
    print(f"Candidates per CPU second: {spent[1] / spent[0]:.1f} times the scripted loop's")


def race(settings, loop, stream, folder):
    replies = [f"EDIT: Rewrite {n}\n```verilog\n{text}\n```" for n, text in enumerate(stream)]
    replies.append(failure(401, "the stream has ended"))
    print("| Tool | To its best (s) | Whole run (s) | Stock area of its best |\n|---|--:|--:|--:|")
    for jobs in (1, 2):
        with serving(*replies) as server:
            run = folder / f"jobs{jobs}"
            figures = run_ours(settings, loop, server.url, len(stream), jobs, run)
        print("| rtlevolve, {} | {:.1f} | {:.1f} | {:.0f} |".format(f"--jobs {jobs}", *figures))
    with serving(*replies) as server:
        figures = run_openevolve(settings, loop, server.url, len(stream), folder)
    print("| OpenEvolve, 2 jobs | {:.1f} | {:.1f} | {:.0f} |".format(*figures))


def run_ours(settings, loop, url, calls, jobs, folder):
    command = [sys.executable, "-m", "rtlevolve", "optimize", *settings.files, "--out", folder]
    command += ["--liberty", settings.liberty, "--objective=area", f"--jobs={jobs}", "--time=2h"]
    command += ["--mutator=llm", "--model=recorded", f"--base-url={url}", f"--max-calls={calls}"]
    command += [f"--proof-time={settings.proof_time}"]
    variables = {**os.environ, "RTLEVOLVE_CACHE": f"{folder}.cache", "OPENAI_API_KEY": "none"}
    began = led = time.time()
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=variables, text=True, **pipes) as run:
        for line in run.stderr:
            led = time.time() if re.match(r" *\d+:\d\d +-\d", line) else led
    ended = time.time()
    best = folder / read_result(folder).sources[0].optimized
    return led - began, ended - began, loop.area(best.read_text())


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
    lines = (folder / "areas.txt").read_text().splitlines()
    area, when = min(tuple(map(float, line.split())) for line in lines)
    return when - began, time.time() - began, area


if __name__ == "__main__":
    main()
