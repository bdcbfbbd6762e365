"""Flags that several commands share. Each is named as its key in rtlevolve.toml.

None has a default of its own, so that `Settings.load(**flags)` can tell which were given.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])
_Decorator = Callable[[_Command], _Command]

# A path type gives shell completion; the loaders check the path, and word the error.
PATH = click.Path(readable=False)


def _together(*decorators: _Decorator[Any]) -> _Decorator[Any]:
    def decorate(command: _Command) -> _Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _one(flag: str, metavar: str, text: str, **details: Any) -> _Decorator[Any]:
    return click.option(flag, metavar=metavar, help=text, **details)


def _many(flag: str, key: str, metavar: str, text: str, **details: Any) -> _Decorator[Any]:
    return click.option(*flag.split(), key, metavar=metavar, help=text, multiple=True, **details)


config = _one("--config", "FILE", "Settings to start from. [./rtlevolve.toml]", type=PATH)

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

elaboration = _together(
    _one("--top", "MODULE", "The top module. [the one that nothing instantiates]"),
    _many("-I", "include_dirs", "DIR", "Search here for `include files.", type=PATH),
    _many("-y", "library_dirs", "DIR", "Search here for modules, by file name.", type=PATH),
    _many("-D", "defines", "NAME[=VALUE]", "Define a macro."),
    _many("-G", "parameters", "NAME=VALUE", "Set a parameter of the top."),
    _many("--blackbox", "blackboxes", "MODULE", "Keep this module as it is, defined or not."),
)

design = _together(
    click.argument("files", nargs=-1, type=PATH, metavar="[FILE]..."),
    _many("-f", "file_lists", "LIST", "Read a simulator's file list.", type=PATH),
    elaboration,
)

sources = _together(design, config)

clocking = _together(
    _many("--clock", "clocks", "PORT", "A clock. [found in the design]"),
    _many("--reset", "resets", "PORT[=0|1]", "A reset and its active level. [found in the design]"),
    _one("--reset-cycles", "N", "How long reset is held before outputs are compared."),
)

proof_time = _one("--proof-time", "TIME", "The limit for one proof. [30s]")

proof = _together(
    _many("--parameter-set", "parameter_sets", "A=1,B=2", "Prove at these values as well."),
    _many("--assume", "assumptions", "EXPR", "A promise about the inputs, as in 'shift < 32'."),
    proof_time,
)

testing = _together(
    _one("--testbench", "FILE.py", "Your cocotb tests. [a generated comparison]", type=PATH),
    _one("--harness", "FILE.v", "A wrapper of the top, if the tests drive one.", type=PATH),
    _one("--testbench-python", "FILE", "The Python whose cocotb runs them. [the project's]"),
    _one("--simulator", "auto|icarus|verilator|none", "What cocotb runs on. [auto]"),
)

objective = _one("--objective", "area|power|both|delay", "What to make smaller. [both]")

measuring = _together(
    _many("--liberty", "liberty", "FILE", "Your cells, also .gz; repeatable. [bundled]", type=PATH),
    _many("--dont-use", "dont_use", "PATTERN", "Cells to leave out, as in '*_dly*'; repeatable."),
    _one("--max-delay", "+5%|2ns|none", "The longest path that is allowed."),
    _one("--waveform", "FILE", "Take activity for power from a VCD or FST file.", type=PATH),
    _one("--waveform-scope", "PATH", "The top's instance in it, as in tb.dut. [the one that fits]"),
    _one("--waveform-window", "FROM:TO", "The part of it to use, as in 2us:10us. [all]"),
)

scoring = _together(
    measuring,
    _one("--clock-period", "TIME", "Compare at this clock, as in 2ns or 500MHz."),
    _one("--sdc", "FILE", "Compare under these timing constraints.", type=PATH),
    _one("--flow", "librelane|open|portfolio", "Whose synthesis counts. [open and portfolio]"),
    _one("--flow-config", "FILE", "That flow's config.json or config.yaml.", type=PATH),
    _one("--flow-command", "CMD", "Score with a script that writes a netlist or figures."),
    _many("--recipe", "recipes", "FILE", "Score with your own Yosys scripts.", type=PATH),
)

out = _one("--out", "DIR", "The run folder. [rtlevolve-out]", type=PATH)

_jobs = _one("--jobs", "N", "Worker processes. [all cores]")

_do_not_touch = _many(
    "--do-not-touch", "do_not_touch", "NAME", "A file, module or signal to leave as it is."
)

workbench = _together(
    sources, out, objective, scoring, clocking, proof, testing, _do_not_touch, _jobs
)

budget = _together(
    out,
    _one("--time", "TIME", "Stop after this long, as in 90s or 2h."),
    _one("--candidates", "N", "Stop after this many; a seeded run then repeats exactly."),
    _one("--seed", "N", "Seeds every random choice. [0]"),
    _jobs,
    _one("--scheduler", "ADDRESS", "Do the work on this Dask cluster."),
    click.option("--resume", is_flag=True, help="Go on with the run in --out."),
)

search = _together(
    budget, _one("--method", "climb|islands", "How to search. [climb; islands with a model]")
)

mutators = _together(
    _many("--mutator", "mutators", "rules|llm|command", "Who proposes edits; repeatable."),
    _many("--model", "models", "NAME[,weight=W,price=IN/OUT]", "A model to ask; repeatable."),
    _one("--base-url", "URL", "Any OpenAI-compatible endpoint. Key: OPENAI_API_KEY."),
    _one("--mutator-command", "CMD", "A program that reads a prompt and prints a reply."),
    _do_not_touch,
    _one("--max-calls", "N", "A cap on calls to the models."),
    _one("--max-tokens", "N", "A cap on their tokens, prompts included."),
    _one("--max-cost", "AMOUNT", "A cap on their cost, at the prices given with --model."),
    _one("--model-time", "TIME", "The limit for one reply. [10m]"),
    _one("--model-jobs", "N", "Calls under way at once. [2]"),
    _one("--prompts", "DIR", "Templates that replace the bundled ones.", type=PATH),
    _one("--replay", "DIR", "Take the replies of this earlier run, and ask no model.", type=PATH),
    click.option("--dry-run", is_flag=True, help="Print a prompt and send nothing."),
)
