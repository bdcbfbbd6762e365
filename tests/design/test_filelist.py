import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.design.filelist import read_file_lists
from rtlevolve.design.sources import Sources, load_design


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())

    return write


def test_nested_lists_with_libraries_and_variables_give_the_whole_design(write, monkeypatch):
    monkeypatch.setenv("IP", "ip")
    write(
        {
            "all.f": "// top\r\n+define+W=4+FAST\r\n-timescale 1ns/1ps +v2k\r\n-F ${IP}/ip.f\r\n",
            "ip/ip.f": "+incdir+inc\ntop.v # it\n/* -v old.v\n*/ -y lib +libext+.vl\n-v cells.v\n"
            "-v unused.v\n",
            "ip/inc/w.vh": "localparam N = `W;",
            "ip/top.v": 'module top(input a); `include "w.vh"\nu x(a); c y(a); endmodule',
            "ip/lib/u.vl": "module u(input a); endmodule",
            "ip/cells.v": "module other; endmodule module c(input a); endmodule",
            "ip/unused.v": "module unused; endmodule",
        }
    )
    design = load_design(Sources(file_lists=["all.f"], defines=["W=6"]), "top")
    assert set(design.texts) == {"ip/top.v", "ip/inc/w.vh", "ip/lib/u.vl", "ip/cells.v"}
    assert dict(design.defines) == {"W": "6", "FAST": "1"}


@pytest.mark.parametrize(
    "line", ["my rtl/a.v", '"my rtl/a.v"', "'my rtl/a.v' \\", "my rtl\\a.v", '"my rtl/*.v"']
)
def test_a_path_with_a_space_is_found_however_it_is_typed(write, line):
    write({"my rtl/a.v": "", "x.f": f"\ufeff  {line}  "})
    assert read_file_lists(["x.f"]).files == ["my rtl/a.v"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n$NO_SUCH_ROOT/a.v", "x.f:2: the variable NO_SUCH_ROOT is not set"),
        ("\n\ngone.v", "x.f:3: there is no file 'gone.v'"),
        ("-f x.f", "includes itself"),
        ("-y", "x.f:1: -y needs a value"),
    ],
)
def test_a_broken_list_is_refused_with_the_line(write, text, message):
    write({"x.f": text})
    with pytest.raises(InputError, match=message):
        read_file_lists(["x.f"])


def test_the_top_and_its_parameters_are_read_in_each_simulators_spelling(tmp_path):
    (path := tmp_path / "rtl.f").write_text(
        "--top-module=mac\n-pvalue+mac.W=8\n-pvalue+K=1 -GN=2\n"
    )
    listed = read_file_lists([str(path)])
    assert (listed.top, listed.parameters) == ("mac", ["W=8", "K=1", "N=2"])
    path.write_text("\n-pvalue+mac.cell.W=8\n")
    with pytest.raises(InputError, match=r"rtl\.f:2: .* sets no parameter of the top"):
        read_file_lists([str(path)])
