"""ABC's property-directed reachability, which finds the invariants that no guess supplied."""

from dataclasses import replace

from rtlevolve.equiv.combinational.aiger import ask_abc
from rtlevolve.equiv.combinational.problem import Holds
from rtlevolve.equiv.product import ProductMachine, Watch, influencing
from rtlevolve.equiv.sequential.induction import Suspect
from rtlevolve.equiv.sequential.invariants import Invariants, registers_of
from rtlevolve.equiv.sequential.relation import Relation
from rtlevolve.equiv.sequential.unrolling import State
from rtlevolve.hdl.logic.graph import FALSE, TRUE
from rtlevolve.hdl.logic.substitution import Substitution

_MOST_CONTROL = 48


def by_reachability(
    product: ProductMachine,
    relation: Relation,
    reduced: State,
    seconds: float,
    wrong: int | None = None,
) -> Holds | Suspect | None:
    """`reduced` is what each state variable is proved to equal after reset.

    With `wrong`, the question is whether that is ever true after reset, and not about outputs.
    """
    graph = product.graph
    # ABC's state starts false, so a chain of flags marks power-up and the steps of reset.
    passed = graph.variables(max(1, product.reset_steps))
    state = dict(zip(passed, (TRUE, *passed), strict=False))
    after_reset = passed[-1] if product.reset_steps else TRUE
    unrelated = graph.support(relation.start.values())
    power_up = graph.variables(len(unrelated))
    at_start = Substitution(graph, dict(zip(unrelated, power_up, strict=True)))
    now = {
        bit: graph.mux(passed[0], at_start.bit(start), graph.mux(after_reset, bit, reduced[bit]))
        for bit, start in relation.start.items()
    }
    now |= {bit: graph.mux(after_reset, value, bit) for bit, value in product.during_reset.items()}
    frame = Substitution(graph, now)
    state.update(zip(product.following, frame.word(product.following.values()), strict=True))
    mismatch = product.any_mismatch(after_reset, tuple(Watch))
    bad = frame.bit(mismatch if wrong is None else graph.and_(after_reset, wrong))
    if bad == FALSE:
        return Holds()
    inputs = (*product.inputs, *power_up)
    state = {bit: state[bit] for bit in influencing(graph, state, [bad])}
    # pdr leaves a constant miter undecided, so dprove goes first; it also merges equal signals.
    for commands, share in (("dprove -j -r -f", 0.3), ("pdr", 0.7)):
        answer = ask_abc(
            f"read miter.aig; {commands}", graph, inputs, state, [bad], share * seconds
        )
        if isinstance(answer, list):
            pairs = zip(unrelated, power_up, strict=True)
            return Suspect(frozenset(own for own, copy in pairs if copy in answer[0]), answer)
        if answer:
            return Holds(frozenset({f"ABC {commands.split()[0]}"}))
    return None


def with_proved_control(
    product: ProductMachine,
    relation: Relation,
    matched: Invariants,
    proved: Invariants,
    reduced: State,
    seconds: float,
) -> Invariants | None:
    """Matches that induction gave up, but that few flops decide, as where a counter is recoded.

    ABC proves those apart from the datapath, in which it would get lost.
    """
    graph, pairs = product.graph, {}
    for _, word in registers_of(product):
        guesses = {s: matched.equalities[s][0] for s in word if s in matched.equalities}
        lost = {
            s: value
            for s, (value, guards) in guesses.items()
            if guards == (TRUE,) and value in product.following and s not in proved.equalities
        }
        wrong = graph.differ(tuple(lost), tuple(lost.values()))
        if lost and len(influencing(graph, product.following, [wrong])) <= _MOST_CONTROL:
            pairs.update(lost)
    wrong = graph.differ(tuple(pairs), tuple(pairs.values()))
    if not pairs or not isinstance(
        by_reachability(product, relation, reduced, seconds, wrong), Holds
    ):
        return None
    return replace(matched.copy(), given=frozenset(pairs))
