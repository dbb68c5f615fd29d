"""Rules against long sums in 16 bits, in which rounding errors add up.

A running sum of n like terms can be off by about n/8 units of its last place. Up to 128 terms that
is within the 16 units that `check --run` allows.
"""

from collections.abc import Iterable

from iree_heur.heuristics.rules.elementwise import HasGraph, can_share_rows, share_rows
from iree_heur.heuristics.rules.rule import Change, Rule
from iree_heur.heuristics.stock.reduction.case import ReductionCase, ReductionPlan
from iree_heur.heuristics.stock.reduction.steps import NAMESPACE
from iree_heur.model.graph import Op
from iree_heur.model.problem import DYNAMIC, ceil_div, extent

_MOST_TERMS = 128


def _is_narrow_sum(op: Op) -> bool:
    """A contraction is left out: it names its accumulator's type, and sharing it is far slower."""
    if not (op.reductions and op.is_linalg) or op.contraction:
        return False
    is_narrow = op.inits[0].element in ("f16", "bf16")
    return is_narrow and any(statement.name == "arith.addf" for statement in op.body)


def _summed_by_one_thread(case: HasGraph, plan: object) -> str | None:
    for op in filter(_is_narrow_sum, case.graph.ops):
        length = extent(op.bounds, op.reductions)
        if (length == DYNAMIC or length > _MOST_TERMS) and can_share_rows(case):
            terms = "any number of" if length == DYNAMIC else f"{length:,}"
            element = op.inits[0].element
            return f"rounding errors would add up in one thread's {element} sum of {terms} terms"
    return None


NARROW_SUMS = Rule(
    key="elementwise.narrow_sums",
    harm="wrong",
    kinds=("elementwise", "catch_all"),
    detect=_summed_by_one_thread,
    fix=share_rows,
    symptom="One thread adds up over 128 terms in `f16` or `bf16`. Each term loses its low bits, "
    "and past 2,048 or 256 terms the sum stops growing. A `bf16` softmax over 1,001 elements is "
    "20% off. A matmul's own accumulator does not count.",
    remedy="Threads share each row, so that their sums stay short. A program that sums in `f32` "
    "does not meet this rule.",
    example=("rules/narrow_sums.mlir", "mi300x"),
)


def _longest_sum(case: ReductionCase, plan: ReductionPlan) -> int:
    """The terms of a lane's running sum: it gets one in each step."""
    spread = case.context.steps(NAMESPACE).spread

    def lengths() -> Iterable[int]:
        for member in case.members:
            if _is_narrow_sum(member.op):
                outer = extent(member.op.bounds, member.op.reductions[:-1])
                yield outer * ceil_div(member.length, spread(case, plan, member).step)

    return max(lengths(), default=0)


def _on_more_threads(case: ReductionCase, plan: ReductionPlan) -> ReductionPlan:
    """The fewest that make the sums short enough, or else the most that there can be."""
    while _longest_sum(case, plan) > _MOST_TERMS and plan.threads * 2 <= case.target.max_threads:
        plan = plan._replace(threads=plan.threads * 2, masked=True)
    return plan


def _too_few_threads(case: ReductionCase, plan: ReductionPlan) -> str | None:
    if not (case.is_static and plan.threads) or (terms := _longest_sum(case, plan)) <= _MOST_TERMS:
        return None
    if _longest_sum(case, _on_more_threads(case, plan)) > max(ceil_div(terms, 2), _MOST_TERMS):
        return None  # only a wider type would help
    return f"rounding errors would add up in each lane's 16-bit sum of {terms:,} terms"


def _take_more_threads(case: ReductionCase, plan: ReductionPlan, why: str) -> Change[ReductionPlan]:
    wider = _on_more_threads(case, plan)
    return Change(wider, f"{why}, so {wider.threads} threads share a row")


SHORT_SUMS = Rule(
    key="reduction.short_sums",
    harm="wrong",
    kinds=("reduction",),
    detect=_too_few_threads,
    fix=_take_more_threads,
    symptom="Threads share a 16-bit sum of static length, but they are so few that each lane still "
    "adds up over 128 terms.",
    remedy="More threads share each row, if that halves their sums or makes them short enough.",
    example=("rules/short_sums.mlir", "mi300x"),
)

RULES = (NARROW_SUMS, SHORT_SUMS)
