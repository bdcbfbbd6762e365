"""Runs rules on a snippet of Verilog."""

from rtlevolve.design.design import Design
from rtlevolve.rewrite.mutator import find_chances, proposals
from rtlevolve.rewrite.view.elaborate import elaborate


def view(text):
    return elaborate(Design.from_text(text))[0]


def rewrites(text, *rules):
    """The text after each proposal of these rules for module `top`, the most promising first."""
    design = Design.from_text(text)
    results = []
    for proposal in proposals(design, find_chances(design, only=rules)):
        texts = design.texts
        for edit in proposal:
            texts = edit.apply(texts)
        results.append(texts["top.v"])
    return results
