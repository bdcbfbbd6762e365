"""Runs rules on a snippet of Verilog."""

import itertools

from rtlevolve.core.edit import Edit
from rtlevolve.design.clocking import find_clocking
from rtlevolve.design.design import Design
from rtlevolve.rewrite.mutator import find_chances, proposals
from rtlevolve.rewrite.view.elaborate import elaborate
from rtlevolve.rewrite.writing.draft import Draft
from rtlevolve.rewrite.writing.tidy import tidied
from rtlevolve.rewrite.writing.writer import Writer
from rtlevolve.verify.gate import check
from rtlevolve.verify.verdict import Proved


def view(text):
    return elaborate(Design.from_text(text))[0]


def rewrites(text, *rules, most=None):
    """The text after each proposal of these rules for module `top`, the most promising first."""
    design = Design.from_text(text)
    results = []
    for proposal in itertools.islice(proposals(design, find_chances(design, only=rules)), most):
        texts = design.texts
        for edit in proposal:
            texts = edit.apply(texts)
        results.append(texts["top.v"])
    return results


def verdict(before, after, **parameters):
    """What the gate says of two texts of module `top`."""
    values = {name: str(value) for name, value in parameters.items()}
    gold, gate = (Design.from_text(text).with_parameters(values) for text in (before, after))
    return check(gold, gate, find_clocking(gold), seconds=120)


def is_proved(before, after, **parameters):
    return isinstance(verdict(before, after, **parameters), Proved)


def written(text, write, comment=""):
    """The text after `write(writer)`, which is given a writer for module `top`."""
    design = Design.from_text(text)
    draft = Draft(view(text))
    writer = Writer(draft, comment)
    write(writer)
    writer.commit()
    edited = design.with_texts(Edit(draft.finish()[0], "").apply(design.texts))
    return tidied(design, edited).texts["top.v"]


def value_of(module, name):
    """The expression that drives a signal."""
    return next(signal for signal in module.signals if signal.name == name).drivers[0].value
