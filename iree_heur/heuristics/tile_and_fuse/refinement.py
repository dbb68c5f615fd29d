"""The `refine` step: a model may take another plan, and then the policy's rules mend it."""

from collections.abc import Iterator

from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.tile_and_fuse import legality, mend, neighbours
from iree_heur.heuristics.tile_and_fuse.plan import Plan, assemble, describe_tile


def refine(case: Case, plan: Plan) -> Plan:
    if case.is_searching:
        return plan
    if case.rules.cost.choose:
        return mend.mended(case, _cheapest(case, plan), fills_chip=False)
    fastest = _fastest(case, plan) if case.rules.latency.choose else None
    return mend.mended(case, fastest or plan, fills_chip=fastest is not None)


def _is_legal(case: Case, plan: Plan) -> bool:
    return not legality.violation(case, assemble(case, plan))


def _cheapest(case: Case, plan: Plan) -> Plan:
    offers = (plan, *mend.safe_alternatives(case, plan))
    ranked = sorted(offers, key=lambda each: neighbours.rank(case, each))
    best = next((each for each in ranked if _is_legal(case, each)), plan)
    if best != plan:
        old, new = describe_tile(case, plan.schedule), describe_tile(case, best.schedule)
        why = "the cost model ranks it first"
        case.trace.mend("cost", why if old == new else f"{old} becomes {new}: {why}")
    return best


def _fastest(case: Case, plan: Plan) -> Plan | None:
    """None where the latency model does not apply."""
    if not case.rules.latency.calibrated:
        return None
    from iree_heur.heuristics.tile_and_fuse.latency import choice

    if why := choice.obstacle(case, plan):
        case.trace.note("model", f"does not choose: {why}")
        return None

    def others() -> Iterator[Plan]:
        yield from (mend.made_safe(case, each) for each in neighbours.further(case, plan))

    def is_sound(other: Plan) -> bool:
        return not mend.holds_too_much(case, other) and _is_legal(case, other)

    return choice.choose(case, plan, others(), is_sound)
