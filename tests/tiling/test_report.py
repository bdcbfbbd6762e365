from dataclasses import replace

from rtlevolve.search.result import SearchResult
from rtlevolve.tiling import comparison
from rtlevolve.tiling.accelerator import Accelerator
from rtlevolve.tiling.idioms import default_heuristic
from rtlevolve.tiling.legality import Shape, Tiling
from rtlevolve.tiling.problem import TilingProblem
from rtlevolve.tiling.report import TilingRun
from rtlevolve.tiling.workload import Product


def test_both_reports_pass_on_what_went_wrong_in_the_search():
    chip, product = Accelerator(), Product(Shape(1, 1, 1))
    problem = TilingProblem(chip, (product,), (product,), default_heuristic(chip))
    timed = comparison.Timed(Tiling(1, 1, 1, "mnk"), 1)
    half = comparison.HeuristicComparison((comparison.ShapeRow(product, timed, timed),))
    search = replace(SearchResult.replayed(None, None, 0, 0), notices=("the model sent no reply",))
    files = TilingRun(problem, 0, search, problem.start, half, half, ()).files()
    assert all("sent no reply" in files[name] for name in ("report.md", "report.html"))
