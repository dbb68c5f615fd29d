"""Which chip a problem is sized for, so that a SKU and its architecture agree where they should."""

from math import prod

from iree_heur.core.case import Case
from iree_heur.core.rules import SizeClass
from iree_heur.core.sizing import classify, cutoffs_for, intensity
from iree_heur.core.target import Chip

_INTRINSIC_AREA = 16 * 16  # the intrinsic is not chosen yet


def choose_chip(case: Case) -> Chip | None:
    """None sizes it as for an architecture: fixed cutoffs, and no filling."""
    chip, rules = case.target.chip, case.rules.mend
    if not case.is_static or not (rules.architecture_waves if chip else rules.idle_share):
        return chip
    value = intensity(case)
    as_architecture = classify(value, cutoffs_for(case, None).cutoffs)
    count = _workgroups(case, as_architecture)
    if chip is None:
        units = case.rules.cost.compute_units
        if count >= units * rules.idle_share or as_architecture == "small":
            return None
        why = f"about {count} workgroups would leave most of a typical {case.target.arch} idle"
        case.note("mend", rule="idle_share", reason=f"{why}; size it for {units} compute units")
        return Chip(units)
    if (
        as_architecture != "large"
        or count < rules.architecture_waves * chip.compute_units
        or classify(value, cutoffs_for(case, chip).cutoffs) != "medium"
    ):
        return chip
    why = (
        f"medium here but large for {case.target.arch}, whose tile still makes {count:,} workgroups"
    )
    case.note("mend", rule="architecture_waves", reason=f"{why}; size it as the architecture does")
    return None


def _workgroups(case: Case, size: SizeClass) -> int:
    seeds = case.rules.seeds[case.problem.operation][size]
    outputs = prod(case.batch + case.m + case.n) * case.problem.splits
    return max(outputs // (seeds.subgroups * seeds.mn_tiles * _INTRINSIC_AREA), 1)
