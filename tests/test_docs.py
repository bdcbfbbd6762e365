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

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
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
    first, *rest = blocks("docs/getting-started.md", "sh")[1].splitlines()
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


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_its_heading(page):
    links = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)", re.sub(r"`[^`\n]*`", "", prose(page)))
    for name, anchor in links:
        target = page.parent / (name or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    index = (ROOT / "README.md").read_text().partition("## Documentation")[2]
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in index
    ] == []


def test_the_pages_that_the_package_names_exist():
    sources = "".join(path.read_text() for path in ROOT.glob("toolkit/**/*.py"))
    named = set(re.findall(r"docs/[\w-]+\.md", sources))
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def flags_of(command):
    flags = {flag for option in command.params for flag in option.opts if flag.startswith("-")}
    return flags.union(*map(flags_of, getattr(command, "commands", {}).values()))


def test_the_manual_names_every_flag():
    text = "".join(page.read_text() for page in PAGES)
    named = set(re.findall(r"-[\w-]+", text))
    commands = (main.get_command(click.Context(main), name) for name in COMMANDS)
    assert set().union(*map(flags_of, commands)) - named == set()


def test_the_reference_names_every_command_and_key():
    text = (ROOT / "docs/reference.md").read_text()
    assert [name for name in (*COMMANDS, *KEYS) if f"`{name}`" not in text] == []
