"""A selection as a plain value, which can leave its process."""

from iree_heur.compiler.job import Dispatch
from iree_heur.ir import structure, walk
from iree_heur.ir.selector import Selection, Selector


def describe(selection: Selection, selector: Selector) -> Dispatch:
    function, decision = selection.function, selection.decision
    heuristic, problem = selection.heuristic, selection.problem
    root = selection.body.root or walk.scan(function).root
    return Dispatch(
        walk.symbol_name(function),
        problem,
        selector.surroundings(function).target,
        decision.config,
        heuristic.stock.decide(problem).config if heuristic and problem else None,
        decision.reason,
        is_contraction=bool(problem or (root and structure.operation_of(root))),
    )
