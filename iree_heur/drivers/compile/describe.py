"""A selection as a plain value, which can leave its process."""

from iree_heur.drivers.compile.job import Extracted
from iree_heur.ir.configurer import Configurer, Selection
from iree_heur.ir.read import structure, walk


def describe(selection: Selection, configurer: Configurer) -> Extracted:
    function, decision = selection.function, selection.decision
    heuristic, problem = selection.heuristic, selection.problem
    root = selection.body.root or walk.scan(function).root
    return Extracted(
        walk.symbol_name(function),
        problem,
        configurer.surroundings(function).target,
        decision.config,
        heuristic.stock.decide(problem).config if heuristic and problem else None,
        decision.reason,
        is_contraction=bool(problem or (root and structure.operation_of(root))),
    )
