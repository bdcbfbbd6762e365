import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.core.fence import Fence, marked_blocks

MARKED = "head\r\n  // EVOLVE-BLOCK-START\r\nbody\r\n  /* EVOLVE-BLOCK-END */\r\ntail"
TEXTS = {"a": MARKED, "b": "plain\n"}


def test_marked_text_may_change():
    assert Fence().breach(TEXTS, {**TEXTS, "a": MARKED.replace("body", "x\ny")}) is None


@pytest.mark.parametrize(
    "change",
    [
        {"a": MARKED.replace("head", "x")},
        {"a": MARKED + "x"},
        {"a": MARKED.replace("  /* EVOLVE-BLOCK-END */\r\n", "")},
        {"a": MARKED.replace("body", "// EVOLVE-BLOCK-END\nx\n// EVOLVE-BLOCK-START")},
        {"b": "other\n"},
    ],
)
def test_nothing_else_may_change_once_there_are_markers(change):
    assert Fence().breach(TEXTS, {**TEXTS, **change}).stage == "fence"


def test_prose_about_markers_is_no_marker():
    assert marked_blocks("a", "# Edit between EVOLVE-BLOCK-START and the end\n") == []


def test_an_unpaired_marker_is_refused_with_its_line():
    with pytest.raises(InputError, match="a:2: this EVOLVE-BLOCK-START has no EVOLVE-BLOCK-END"):
        marked_blocks("a", "x\n# EVOLVE-BLOCK-START\n")


def test_protected_text_stays_while_the_rest_changes():
    fence = Fence(("head",), lambda name, texts: [text.split()[0] for text in texts.values()])
    assert fence.breach({"a": "x\ny"}, {"a": "x\nz"}) is None
    assert "'head' is on the do-not-touch" in fence.breach({"a": "x\ny"}, {"a": "z\ny"}).reason
