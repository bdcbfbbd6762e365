"""What the benchmarks with an outside judge share: units, their runs, the judge and the table.

JUDGE.py runs LibreLane's synthesis script and OpenSTA. It defines:

    synthesise(files, top, strategy, include_dirs, defines, parameters, **settings)
                        (area, delay), or None if the flow fails
    longest_path(folder, top)   that delay, from the folder in which LibreLane ran
    script()            installs what it needs
    trimmed_liberty()   the file of the cells that synthesis may choose
    LIBERTY             the whole library, gzipped
"""

import argparse
import csv
import gzip
import hashlib
import importlib.util
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

DEFAULT_STRATEGY = "AREA 0"
CLOCK_GATE = "SYNTH_CLOCKGATE_POSEDGE_ICG"
_CONFIG = "librelane.json"


class NotJudgedError(Exception):
    """The unit stays in the means, with no gain."""


class LeftOutError(Exception):
    """The unit is not part of the means."""


@dataclass(frozen=True)
class Unit:
    name: str
    top: str
    files: list[Path]
    include_dirs: list[Path] = field(default_factory=list)
    defines: list[str] = field(default_factory=list)
    parameters: dict[str, object] = field(default_factory=dict)

    @property
    def arguments(self):
        flags = [f"-I{folder}" for folder in self.include_dirs] + [f"-D{d}" for d in self.defines]
        flags += [f"-G{name}={value}" for name, value in self.parameters.items()]
        return [*map(str, self.files), "--top", self.top, *flags]


@dataclass(frozen=True)
class Version:
    """A unit as it came, or with its patches."""

    unit: Unit
    texts: dict[str, Path] = field(default_factory=dict)
    """The file to take in place of each source."""
    settings: dict[str, object] = field(default_factory=dict)
    """LibreLane's variables that are not at their defaults."""

    def under(self, **settings):
        return replace(self, settings=self.settings | settings)


@dataclass(frozen=True)
class Run:
    result: dict
    before: Version
    after: Version

    @classmethod
    def read(cls, unit, out):
        result = json.loads((out / "result.json").read_text())
        old = {source["path"]: source["path"] for source in result["sources"]}
        if not result["patches"]:
            return cls(result, Version(unit, old), Version(unit, old))
        new = {source["path"]: out / source["optimized"] for source in result["sources"]}
        settings = {
            name: value
            for config in (out / "optimized").rglob(_CONFIG)
            for name, value in json.loads(config.read_text()).items()
            if name.startswith("SYNTH_")
        }
        return cls(result, Version(unit, old), Version(unit, new, settings))

    @property
    def effort(self):
        patches = self.result["patches"]
        return {
            "patches": len(patches),
            "lines_changed": sum(patch["added"] + patch["removed"] for patch in patches),
            "candidates": self.result["candidates"],
            "seconds": round(self.result["seconds"]),
            "settings": " ".join(name.removeprefix("SYNTH_") for name in self.after.settings),
        }

    def claim(self, metric):
        """In the flow that does as the judge does."""
        alike = self.result["flows"][-1]
        return alike["after"][metric] / alike["before"][metric]


class Judge:
    """Its answers are kept in `cache`. With a `liberty`, it maps to those cells, not to its own."""

    def __init__(self, script, cache, liberty=None):
        self._script, self._cache, self._liberty = script, cache.resolve(), liberty
        self._own = self._load()
        self._own.script()
        self.liberty = liberty or self._own.trimmed_liberty()
        self._writing = threading.Lock()
        cache.mkdir(parents=True, exist_ok=True)

    def on(self, text):
        """The same judge, with the cells of that Liberty text."""
        path = self._cache / f"{_digest(text)}.lib"
        with self._writing:
            if not path.exists():
                _write(path, text)
        return Judge(self._script, self._cache, path)

    def of(self, run):
        """The judge of the patched version. Its own library lacks the clock gates."""
        if CLOCK_GATE not in run.after.settings:
            return self
        name = run.after.settings[CLOCK_GATE].partition("/")[0]
        whole = unzipped(self._own.LIBERTY).rstrip().removesuffix("}")
        cells = re.split(r"(?m)^(?=[ \t]*cell ?\()", whole)
        (gate,) = (cell for cell in cells if re.match(rf'\s*cell ?\("?{name}"?\)', cell))
        wider = self.on(f"{self.liberty.read_text().rstrip().removesuffix('}')}{gate}}}\n")
        if wider.figures(run.before) != self.figures(run.before):
            raise NotJudgedError(f"{name} in the library changes the original's figures")
        return wider

    def figures(self, version):
        """Area and delay."""
        return self._stored(version, ".json")

    def netlist(self, version):
        """The top module, in Yosys's JSON."""
        return self._stored(version, ".netlist.json")

    def _stored(self, version, suffix):
        settings = dict(version.settings)
        strategy = settings.pop("SYNTH_STRATEGY", DEFAULT_STRATEGY)
        contents = [(path, Path(copy).read_bytes()) for path, copy in version.texts.items()]
        others = filter(None, [settings, self._liberty and self._liberty.name])
        key = _digest(repr((self._script.read_bytes(), version.unit, contents, strategy, *others)))
        if not (self._cache / f"{key}{suffix}").exists():
            # A failure may be the time limit on a busy machine, so it is not kept.
            if not (found := self._synthesise(version, strategy, settings)):
                raise NotJudgedError(f"the judge's flow fails under {strategy}")
            area, (delay, netlist) = found
            _write(self._cache / f"{key}.netlist.json", json.dumps(netlist))
            _write(self._cache / f"{key}.json", json.dumps([area, delay]))
        return json.loads((self._cache / f"{key}{suffix}").read_text())

    def _synthesise(self, version, strategy, settings):
        judge, unit = self._load(), version.unit
        longest_path = judge.longest_path

        def with_netlist(folder, top):
            # The judge removes the folder before it returns.
            module = json.loads((folder / "net.v.json").read_text())["modules"][top]
            return longest_path(folder, top), {key: module[key] for key in ("ports", "cells")}

        judge.trimmed_liberty, judge.longest_path = lambda: self.liberty, with_netlist
        with tempfile.TemporaryDirectory() as folder:

            def moved(path):
                return Path(folder, *Path(path).resolve().parts[1:])

            for path, copy in [*((path, path) for path in unit.files), *version.texts.items()]:
                moved(path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(copy, moved(path))
            files = list(map(moved, unit.files))
            folders = [*filter(Path.is_dir, map(moved, unit.include_dirs)), *unit.include_dirs]
            return judge.synthesise(
                files, unit.top, strategy, folders, unit.defines, unit.parameters, **settings
            )

    def _load(self):
        spec = importlib.util.spec_from_file_location("judge", self._script)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


def argument_parser(description):
    parser = argparse.ArgumentParser(
        description=description,
        epilog="Other flags go to `rtlevolve optimize`. Nothing that OUT holds is run again.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("judge", type=Path, help="see judged_runs.py")
    parser.add_argument("out", type=Path, help="the judge's answers are kept beside it, in judged/")
    parser.add_argument("--designs", type=Path, help="a folder that holds NAME/design.v")
    parser.add_argument(
        "--units",
        type=Path,
        help="a JSON list, each with name, top, files, include_dirs, defines and parameters",
    )
    parser.add_argument("--root", type=Path, default=Path(), help="where its paths start")
    parser.add_argument("--only", action="append", help="these units, in this order")
    parser.add_argument(
        "--with-config",
        action="store_true",
        help="give each unit a LibreLane config, with no clock period, that the run may patch",
    )
    parser.add_argument("--side-by-side", type=int, default=1, metavar="N", help="units at once")
    parser.add_argument("--report", action="store_true", help="optimize nothing new")
    return parser


def optimized(unit, options, flags):
    """The run that OUT holds, or else a new one."""
    out = options.out / unit.name
    if not _is_finished(out):
        if options.report:
            raise LeftOutError("not run")
        if options.with_config:
            flags = [*flags, "--flow-config", str(_config(unit, options.out))]
        command = [sys.executable, "-m", "rtlevolve", "optimize", *unit.arguments, "--out", out]
        ran = subprocess.run([*command, *flags], capture_output=True, text=True, check=False)
        if not _is_finished(out):
            said = " ".join(ran.stderr.rpartition("error:")[2].split())
            raise NotJudgedError(f"exit {ran.returncode}: {said[:160]}")
    return Run.read(unit, out)


def given_folder(unit, out):
    """For what the benchmark gives a run, besides the sources."""
    folder = out.resolve() / "given" / unit.name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def tabulate(options, measure, ratios, others, name):
    """Prints a row of `measure(unit)` for each unit, and the means; and writes OUT/`name`.

    The columns in `ratios` are of after to before. Returns the rows that have figures.
    """

    def row_of(unit):
        try:
            return {"unit": unit.name, **measure(unit)}
        except (NotJudgedError, LeftOutError) as error:
            return {"unit": unit.name, "failure": error}

    def shown(row, form):
        return {key: form(value) if key in ratios else str(value) for key, value in row.items()}

    units = {unit.name: unit for unit in _listed(options)}
    columns, rows = ["unit", *ratios, *others, "failure"], []
    print(f"| {' | '.join(columns).replace('_', ' ')} |\n|{'---|' * len(columns)}")
    with ThreadPoolExecutor(options.side_by_side) as pool:
        for row in pool.map(row_of, [units[name] for name in options.only or units]):
            cells = shown(row, percent)
            print(f"| {' | '.join(cells.get(column, '') for column in columns)} |", flush=True)
            rows.append(row)
    options.out.mkdir(parents=True, exist_ok=True)
    with (options.out / name).open("w", newline="") as stream:
        writer = csv.DictWriter(stream, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(shown(row, "{:.4f}".format) for row in rows)
    counted = [row for row in rows if not isinstance(row.get("failure"), LeftOutError)]
    judged = [row for row in counted if "failure" not in row]
    patched = [row for row in judged if row["patches"]]
    print(f"\n{len(judged)} of {len(rows)} units were judged, and {len(patched)} got a patch.")
    for what, some in (("with failures as no gain", counted), ("with a patch", patched)):
        if some:
            means = {c: statistics.geometric_mean(row.get(c, 1.0) for row in some) for c in ratios}
            told = ", ".join(f"{c.replace('_', ' ')} {percent(mean)}" for c, mean in means.items())
            print(f"Geometric means over {len(some)}, {what}: {told}.")
    return judged


def percent(ratio):
    return f"{ratio - 1:+.1%}"


def unzipped(path):
    return (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()


def _listed(options):
    for path in sorted(options.designs.glob("*/design.v")) if options.designs else ():
        yield Unit(path.parent.name, path.parent.name, [path.resolve()])
    for entry in json.loads(options.units.read_text()) if options.units else ():
        files, folders = (
            [(options.root / path).resolve() for path in entry[key]]
            for key in ("files", "include_dirs")
        )
        yield Unit(
            entry["name"], entry["top"], files, folders, entry["defines"], entry["parameters"]
        )


def _is_finished(out):
    result = out / "result.json"
    return result.exists() and json.loads(result.read_text())["stopped"] != "interrupted"


def _config(unit, out):
    """It names the reader that the judge takes, and leaves the rest at LibreLane's defaults."""
    needs_slang = bool(unit.parameters) or any(path.suffix == ".sv" for path in unit.files)
    path = given_folder(unit, out) / _CONFIG
    values = {"DESIGN_NAME": unit.top, "USE_SLANG": needs_slang}
    path.write_text(json.dumps(values, indent=2) + "\n")
    return path


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def _write(path, text):
    """Whole or not at all, as a benchmark may be stopped, or run beside another."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
    Path(file.name).replace(path)
