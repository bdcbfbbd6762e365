"""Runs what the README and the manual tell a newcomer to type."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from rtlevolve.cli import COMMANDS, main
from rtlevolve.config import KEYS, Settings
from support.commands import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MAC = """module mac #(parameter W = 4) (input [7:0] a, input [W-1:0] b, output [11:0] y);
  assign y = a < 8'd4 ? a * b : 12'd0;
endmodule
"""


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Runs a script in an empty project, with `rtlevolve` on PATH."""
    program = tmp_path / "bin" / "rtlevolve"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m rtlevolve "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "toolkit"))
    monkeypatch.delenv("PDK_ROOT", raising=False)
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")

    def shell(script, answers=""):
        ran = subprocess.run(["sh", "-ec", script], input=answers, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    return shell


def test_the_walk_through_ends_with_the_patch_in_the_users_file(shell):
    Path("mac.v").write_text(MAC)
    first, *rest = blocks("docs/your-design.md", "sh")[0].splitlines()
    shell(first)
    with Path("rtlevolve.toml").open("a") as config:
        config.write('candidates = 1\nrecipes = "logic"\nmax_delay = "none"\nobjective = "area"\n')
    shell("\n".join(rest), answers="q\n")
    assert Path("mac.v").read_text() == Path("rtlevolve-out/optimized/mac.v").read_text() != MAC


def test_the_examples_of_the_reference_run(shell):
    Path("old.v").write_text(MAC.replace("W = 4", "W = 1"))
    Path("new.v").write_text(MAC.replace("W = 4", "W = 1").replace("a * b", "b * a"))
    assert '"verdict": "equivalent"' in shell(blocks("docs/reference.md", "sh")[0])
    Path("example.py").write_text(blocks("docs/reference.md", "python")[0])
    assert "equivalent: proved" in shell(f"{shlex.quote(sys.executable)} example.py")
    Path("rtl").mkdir()
    Path("old.v").rename("rtl/mac.v")
    Path("rtlevolve.toml").write_text(blocks("docs/reference.md", "toml")[0])
    assert Settings.load().design().parameters == (("W", "8"),)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_shown_takes_its_flags(page):
    scripts = "".join(blocks(page, "sh")).replace("\\\n", " ")
    for line in re.findall(r"(?m)^rtlevolve ([^|>\n]*)", scripts):
        name, *arguments = shlex.split(line, comments=True)
        context = click.Context(main)
        command = main.get_command(context, name)
        assert command is not None, line
        command.make_parser(context).parse_args(arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_every_command_and_key():
    text = (ROOT / "docs/reference.md").read_text()
    assert [name for name in (*COMMANDS, *KEYS) if f"`{name}`" not in text] == []
