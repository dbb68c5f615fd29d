"""Rules against long sums in 16 bits, in which rounding errors add up.

A running sum of n like terms can be off by about n/8 units of its last place. Up to 128 terms that
is within the 16 units that `check --run` allows.
"""

from collections.abc import Iterable, Iterator

from iree_heur.heuristics.rules.elementwise import HasGraph, can_share_rows, share_rows
from iree_heur.heuristics.rules.rule import Change, Rule
from iree_heur.heuristics.stock.reduction.case import ReductionCase, ReductionPlan
from iree_heur.heuristics.stock.reduction.steps import NAMESPACE
from iree_heur.model.graph import Op
from iree_heur.model.problem import DYNAMIC, ceil_div, extent

_MOST_TERMS = 128
_ELEMENTS_IN_A_TERM = 4  # those of a load are added one by one, and so many stay within the limit
_MOST_RUNNING_SUMS = 16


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
    """The terms of a running sum. It gets a load in each step, and a wide one counts as more."""
    spread_of = case.context.steps(NAMESPACE).spread

    def lengths() -> Iterable[int]:
        for member in case.members_under(plan):
            if _is_narrow_sum(member.op):
                spread = spread_of(case, plan, member)
                steps = ceil_div(member.length, spread.step * plan.running_sums)
                others = (loop for loop in member.op.reductions if loop != member.shared_loop)
                outer = extent(member.op.bounds, tuple(others))
                yield outer * steps * ceil_div(spread.loads, _ELEMENTS_IN_A_TERM)

    return max(lengths(), default=0)


def _with_more_sums(case: ReductionCase, plan: ReductionPlan) -> Iterator[ReductionPlan]:
    """More threads come first, as they cost no registers."""
    if plan.threads * 2 <= case.target.max_threads:
        yield plan._replace(threads=plan.threads * 2, masked=True)
    loads = min(plan.loads, _ELEMENTS_IN_A_TERM)
    sums = plan.running_sums * plan.loads // loads
    if sums == plan.running_sums:
        sums *= 2
    if sums <= _MOST_RUNNING_SUMS:
        yield plan._replace(loads=loads, running_sums=sums, masked=True)


def _shortened(case: ReductionCase, plan: ReductionPlan) -> ReductionPlan:
    """Until the sums are short enough, or nothing makes them shorter."""
    while (terms := _longest_sum(case, plan)) > _MOST_TERMS:
        shorter = (one for one in _with_more_sums(case, plan) if _longest_sum(case, one) < terms)
        if (chosen := next(shorter, None)) is None:
            break
        plan = chosen
    return plan


def _too_few_sums(case: ReductionCase, plan: ReductionPlan) -> str | None:
    if not (case.is_static and plan.threads) or (terms := _longest_sum(case, plan)) <= _MOST_TERMS:
        return None
    if _longest_sum(case, _shortened(case, plan)) > max(ceil_div(terms, 2), _MOST_TERMS):
        return None  # only a wider type would help
    return f"rounding errors would add up in each lane's 16-bit sum of {terms:,} terms"


def _take_more_sums(case: ReductionCase, plan: ReductionPlan, why: str) -> Change[ReductionPlan]:
    wider = _shortened(case, plan)
    sums = f", and each keeps {wider.running_sums} sums" * (wider.running_sums > 1)
    return Change(wider, f"{why}, so {wider.threads} threads share a row{sums}")


SHORT_SUMS = Rule(
    key="reduction.short_sums",
    harm="wrong",
    kinds=("reduction",),
    detect=_too_few_sums,
    fix=_take_more_sums,
    symptom="Threads share a 16-bit sum of static length, but they are so few that each lane still "
    "adds up over 128 terms.",
    remedy="More threads share each row, and then each keeps up to 16 running sums, if that halves "
    "the sums or makes them short enough. A row of over 8 million terms needs a wider type.",
    example=("rules/short_sums.mlir", "mi300x"),
)

RULES = (NARROW_SUMS, SHORT_SUMS)
