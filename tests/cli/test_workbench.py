import json
import os
import shutil
import sqlite3
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from support.commands import ROOT, invoke
from support.model_server import block

TWO = "  assign y = s ? a * b : a * c;"
ONE = "  wire [3:0] other = s ? b : c;\n  assign y = a * other;"
SOURCE = f"""\
module mac (input s, input [3:0] a, b, c, output [7:0] y);
{TWO}
endmodule
"""
SHARED = SOURCE.replace(TWO, ONE)
FLAGS = ("--recipe", "stock", "--simulator", "none", "--objective", "area", "--jobs", "1")


def workbench(*arguments, code=0, **options):
    ran = invoke("workbench", *arguments, **options)
    assert ran.exit_code == code, ran.output
    return ran.output


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mac.v").write_text(SOURCE)


@pytest.fixture
def started(project):
    workbench("start", "mac.v", *FLAGS, "--max-delay", "none")


def test_an_edited_copy_goes_from_inspect_to_an_applied_patch(started):
    shown = workbench("inspect")
    assert all(part in shown for part in (TWO, "# The contract", "Never needed at once", "mac.v:2"))
    workbench("copy", "scratch")
    Path("scratch/mac.v").write_text(SHARED)
    tried = workbench("try", "scratch", "--title", "Share the multiplier")
    assert "kept as version 1" in tried
    assert "the best so far" in tried
    assert "would be replaced" in workbench("copy", "scratch", "--version", "0", code=2)
    result = json.loads(workbench("finish", "--json"))
    assert [patch["title"] for patch in result["patches"]] == ["Share the multiplier"]
    assert result["after"]["area"] < 0.8 * result["before"]["area"]
    assert Path("mac.v").read_text() == SOURCE
    assert invoke("apply").exit_code == 0
    assert Path("mac.v").read_text() == SHARED


def test_only_the_copies_of_a_folder_are_read_whatever_their_suffix(project):
    Path("mac.v").rename("mac.rtl")
    workbench("start", "mac.rtl", *FLAGS, "--max-delay", "none")
    workbench("copy", "scratch")
    workbench("copy", "scratch/old")
    Path("scratch/mac.rtl").write_text(SHARED)
    Path("scratch/.mac.v.swp").write_bytes(bytes(range(256)))
    assert "the best so far" in workbench("try", "scratch")


def test_a_wrong_step_is_answered_with_a_counterexample_and_spares_those_before(started):
    chain = block(TWO, ONE, "Share") + "THEN: Guess\n" + block("s ? b : c", "b")
    tried = workbench("try", input=chain, code=1)
    assert "kept as version 1" in tried
    assert "'Guess' on version 1: not kept" in tried
    assert "s=" in tried.replace(" ", "")
    assert "- Guess:" in workbench("inspect")
    assert "The current version is 0" in workbench("back")
    shown = workbench("inspect")
    assert TWO in shown
    assert "Guess" not in shown
    workbench("finish")
    assert ONE in Path("rtlevolve-out/optimized/mac.v").read_text()


def test_each_step_that_pays_is_a_patch_and_one_that_prepares_joins_the_next(project):
    second = TWO.replace(" y ", " z ").replace("a *", "d *")
    source = SOURCE.replace("c, output [7:0] y", "c, d, output [7:0] y, z")
    Path("mac.v").write_text(source.replace("endmodule", f"{second}\nendmodule"))
    workbench("start", "mac.v", *FLAGS, "--max-delay", "none")
    assert "no figure differs" in workbench("try", input=block("mac (input s", "mac (input wire s"))
    steps = [
        block(TWO, TWO.replace("a * b", "(a * b)"), "Prepare"),
        block(TWO.replace("a * b", "(a * b)"), ONE, "Share for y"),
        block(second, "  assign z = d * other;", "Share for z"),
    ]
    chain = steps[0] + "".join(step.replace("EDIT", "THEN") for step in steps[1:])
    assert "kept as version 4" in workbench("try", "--title", "Pick one", input=chain)
    first, last = json.loads(workbench("finish", "--json"))["patches"]
    assert (first["title"], last["title"]) == ("Pick one; share for y", "Share for z")
    assert "wire s" not in Path("rtlevolve-out/changes.patch").read_text()
    assert first["before"]["area"] > first["after"]["area"] > last["after"]["area"]


def test_a_near_miss_names_its_path_and_is_kept_but_not_delivered(project):
    late = SOURCE.replace("input s,", "input [7:0] m, n,").replace("s ?", "m < n ?")
    Path("mac.v").write_text(late)
    workbench("start", "mac.v", *FLAGS, "--max-delay", "+1%")
    tried = workbench("try", input=block(TWO, ONE).replace("s ?", "m < n ?"))
    assert "A near miss" in tried
    assert "misses timing by" in tried
    assert "mac.v:3: assign y" in tried
    assert "cannot be delivered" in workbench("finish", "1", code=2)
    assert json.loads(workbench("finish", "--json"))["patches"] == []


def test_the_work_goes_on_from_another_folder_and_without_the_cache(started, monkeypatch):
    monkeypatch.setenv("RTLEVOLVE_CACHE", str(Path("cache").resolve()))
    Path("mine.v").write_text(SHARED)
    workbench("try", "mine.v")
    shutil.rmtree(os.environ["RTLEVOLVE_CACHE"])
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert "wire [3:0] other" in workbench("inspect", "--out", "../rtlevolve-out")
    shutil.rmtree(os.environ["RTLEVOLVE_CACHE"])
    with sqlite3.connect("../rtlevolve-out/run.sqlite") as store:
        named = "json_set(value, '$.settings.testbench', 'theirs.py')"
        store.execute(f"UPDATE settings SET value = {named} WHERE name = 'workbench'")
    assert "no script is run" in workbench("inspect", "--out", "../rtlevolve-out", code=2)


def test_a_search_goes_on_from_the_workbench_and_a_new_start_keeps_its_work(started):
    workbench("try", input=block(TWO, ONE, "Share by hand"))
    flags = (*FLAGS, "--max-delay", "none", "--candidates", "1", "--resume", "--json")
    result = json.loads(invoke("optimize", "mac.v", *flags).stdout)
    assert [patch["title"] for patch in result["patches"]] == ["Share by hand"]
    assert "earlier work is kept" in workbench("start", "mac.v", *FLAGS)
    assert Path("rtlevolve-out/earlier/1/run.sqlite").is_file()


def test_what_may_not_change_is_refused(project):
    workbench("start", "mac.v", *FLAGS, "--do-not-touch", "mac")
    assert "do-not-touch" in workbench("try", input=block(TWO, ONE), code=2)


def test_bad_input_gets_one_message(started):
    assert "no workbench" in workbench("inspect", "--out", "nowhere", code=2)
    assert "no module 'mak'" in workbench("inspect", "mak", code=2)
    assert "no version 3" in workbench("back", "3", code=2)
    assert "nothing differs" in workbench("try", "mac.v", code=2)
    assert "the nearest is" in workbench("try", input=block("assign y = s ? a : c;", ""), code=2)
    with sqlite3.connect("rtlevolve-out/run.sqlite") as store:
        store.execute("""UPDATE settings SET value = '{"format": 9}' WHERE name = 'workbench'""")
    assert "upgrade rtlevolve" in workbench("inspect", code=2)


def test_an_mcp_client_goes_from_inspect_to_an_applied_patch(project):
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "rtlevolve", "mcp", "mac.v", *FLAGS, "--max-delay", "none"],
        env={**os.environ, "PYTHONPATH": str(ROOT / "toolkit")},
    )

    async def work():
        async with Client(server) as client:

            async def call(name, fails=False, **arguments):
                answer = await client.call_tool(name, arguments)
                assert answer.is_error == fails, answer.content[0].text
                return answer.content[0].text

            def step(new):
                return [{"title": "Share", "edits": [{"search": TWO, "replace": new}]}]

            listed = {tool.name for tool in (await client.list_tools()).tools}
            assert listed >= {"inspect", "try", "back", "finish"}
            assert TWO in await call("inspect")
            assert "steps" in await call("try", fails=True, edits=[])
            assert "not kept" in await call("try", steps=step("assign y = a * b;"))
            assert "the best so far" in await call("try", steps=step(ONE))
            assert "Share" in await call("finish")
            assert Path("mac.v").read_text() == SOURCE
            await call("apply")

    anyio.run(work)
    assert Path("mac.v").read_text() == SOURCE.replace(TWO, ONE)
