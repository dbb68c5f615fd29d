"""Which chip a problem is sized for, so that a SKU and its architecture agree where they should."""

from math import prod

from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.rules import SizeClass
from iree_heur.heuristics.tile_and_fuse import cost
from iree_heur.heuristics.tile_and_fuse.plan import Plan
from iree_heur.heuristics.tile_and_fuse.sizing import classify, cutoffs_for, intensity
from iree_heur.model.problem import bit_width
from iree_heur.model.target import Chip

_CUTOFF_BITS = 16  # an architecture's cutoffs ignore that narrower types run faster
_INTRINSIC_AREA = 16 * 16  # the intrinsic is not chosen yet


def choose_chip(case: Case) -> Chip | None:
    """None sizes it as for an architecture: fixed cutoffs, and no filling."""
    chip, rules = case.target.chip, case.rules.mend
    if not (chip and case.is_static and rules.architecture_waves):
        return chip
    if bit_width(case.types.lhs) < _CUTOFF_BITS:
        return chip
    value = intensity(case)
    as_architecture = classify(value, cutoffs_for(case, None).cutoffs)
    count = _workgroups(case, as_architecture)
    if (
        as_architecture != "large"
        or count < rules.architecture_waves * chip.compute_units
        or classify(value, cutoffs_for(case, chip).cutoffs) != "medium"
    ):
        return chip
    why = (
        f"medium here but large for {case.target.arch}, whose tile still makes {count:,} workgroups"
    )
    case.trace.mend("architecture_waves", f"{why}; size it as the architecture does")
    return None


def typical_chip(case: Case, plan: Plan) -> tuple[Chip, str] | None:
    """Where only an architecture is named and the plan would idle it: a chip to fill, and why."""
    if case.target.chip or not (case.is_static and case.rules.mend.idle_share):
        return None
    count, units = cost.workgroups(case, plan), cost.compute_units(case)
    if count >= units * case.rules.mend.idle_share:
        return None
    why = f"{count} workgroups would leave most of a typical {case.target.arch} idle"
    return Chip(units), f"{why}; size it for {units} compute units"


def _workgroups(case: Case, size: SizeClass) -> int:
    seeds = case.rules.seeds[case.problem.operation][size]
    outputs = prod(case.batch + case.m + case.n) * case.problem.splits
    return max(outputs // (seeds.subgroups * seeds.mn_tiles * _INTRINSIC_AREA), 1)
