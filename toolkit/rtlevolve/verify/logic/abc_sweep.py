"""ABC's SAT sweeping, for bit-level logic with many inner points in common."""

from rtlevolve.design.graph import FALSE
from rtlevolve.verify.logic.aiger import ask_abc
from rtlevolve.verify.logic.problem import Answer, Fails, Holds, Problem


def by_abc(problem: Problem, share: float = 0.6) -> Answer:
    """Takes at most `share` of the time that is left."""
    graph = problem.graph
    applies = graph.all(problem.assumed)
    pairs = zip(problem.left, problem.right, strict=True)
    outputs = [bad for a, b in pairs if (bad := graph.and_(applies, graph.xor(a, b))) != FALSE]
    if not outputs:
        return Holds()
    inputs = graph.support(outputs)
    seconds = share * problem.space.seconds_left()
    answer = ask_abc("&r miter.aig; &cec -m", graph, inputs, {}, outputs, seconds)
    if isinstance(answer, list):
        return Fails(answer[0])
    return Holds(frozenset({"ABC &cec"})) if answer else None
