"""Our own rules for the tile of an attention with MMA. `upstream` has them all off."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import NamedTuple

from iree_heur.heuristics.mma.schedule import Schedule
from iree_heur.heuristics.occupancy import register_budget
from iree_heur.heuristics.strategy import NotApplicable
from iree_heur.heuristics.vector_distribute.attention import copies, tile
from iree_heur.heuristics.vector_distribute.attention.case import Attention
from iree_heur.heuristics.vector_distribute.attention.rules import MmaRules
from iree_heur.heuristics.vector_distribute.attention.tile import Plan
from iree_heur.model.target import Intrinsic

_REGISTER_BITS = 32
_MARGIN = 0.7  # a plan that changes anyway goes well clear of the budget
_GROWTH = (1, 2, 4)
_SCALING_BF16 = 1.5  # such queries are scaled by way of f32, and many are wide at once


class Held(NamedTuple):
    """Registers of one thread."""

    queries: int  # for the whole kernel
    result: int  # likewise
    keys: int  # of one step, as are the rest
    scores: int
    copies: int  # K and V, on their way to shared memory
    budget: int

    @property
    def in_a_step(self) -> int:
        return self.queries + self.result + self.keys + self.scores


def held(case: Attention, plan: Plan) -> Held:
    (qk, pv), schedule = plan
    (m, n, k2), k1 = schedule.tile, prod(case.sizes(case.static.k1))
    rows, threads = m // schedule.subgroups, schedule.subgroups * case.target.subgroup_size
    return Held(
        queries=rows * k1 // (qk.m * qk.k) * _fragment(qk, 0, case.query.bits),
        result=rows * n // (pv.m * pv.n) * _fragment(pv, 2, _REGISTER_BITS),
        keys=k2 * k1 // (qk.n * qk.k) * _fragment(qk, 1, case.key.bits),
        scores=rows * k2 // (qk.m * qk.n) * _fragment(qk, 2, _REGISTER_BITS),
        copies=k2 * (k1 * case.key.bits + n * case.value.bits) // (_REGISTER_BITS * threads),
        budget=register_budget(case.target, case.setting.rules.register_file, threads),
    )


def _fragment(intrinsic: Intrinsic, operand: int, bits: int) -> int:
    return max(intrinsic.layouts[operand].per_lane * bits // _REGISTER_BITS, 1)


def mended(case: Attention, rules: MmaRules, plan: Plan) -> Plan:
    return _evenly_copied(case, rules, _within_registers(case, rules, plan))


def _evenly_copied(case: Attention, rules: MmaRules, plan: Plan) -> Plan:
    if not (rules.even_copies and (why := copies.uneven(case, plan))):
        return plan
    for each in _grown(plan):
        is_flawed = tile.violation(case, each) or copies.uneven(case, each)
        if not is_flawed and _is_clear(case, rules, each):
            case.trace.mend("even_copies", f"{why}, so the tile is {each.describe()}")
            return each
    raise NotApplicable(why, rule="even_copies")


def _grown(plan: Plan) -> Iterator[Plan]:
    """More queries or more keys on the same threads, the least first."""
    schedule = plan.schedule
    (*outer_m, m), (*outer_k, k) = schedule.m_tiles, schedule.k_tiles
    for rows, keys in sorted(product(_GROWTH, repeat=2), key=prod):
        grown = schedule._replace(m_tiles=(*outer_m, m * rows), k_tiles=(*outer_k, k * keys))
        yield plan._replace(schedule=grown)


def _within_registers(case: Attention, rules: MmaRules, plan: Plan) -> Plan:
    uses = held(case, plan)
    queries = round(uses.queries * (_SCALING_BF16 if case.query.element == "bf16" else 1))
    if rules.query_registers and queries > rules.query_registers * uses.budget:
        why = f"its queries alone take {queries} of a thread's {uses.budget} registers"
        raise NotApplicable(why, rule="query_registers")
    if rules.query_registers and min(uses.queries, uses.copies) * 2 >= uses.budget:
        why = f"its queries take half of {uses.budget} registers, and a step's copies the rest"
        raise NotApplicable(why, rule="query_registers")
    if not (found := _objection(case, rules, plan)):
        return plan
    smaller = [each for each in _lighter(plan) if not tile.misfit(case, each)]
    if not smaller:
        return plan
    plan = next((each for each in smaller if _is_clear(case, rules, each)), smaller[-1])
    case.trace.mend(found[0], f"{found[1]}, so the tile is {plan.describe()}")
    return plan


def _is_clear(case: Attention, rules: MmaRules, plan: Plan) -> bool:
    uses = held(case, plan)
    return uses.in_a_step <= _MARGIN * uses.budget and not _objection(case, rules, plan)


def _objection(case: Attention, rules: MmaRules, plan: Plan) -> tuple[str, str] | None:
    """The rule, and its reason. With one step there is no loop, and nothing waits in registers."""
    if plan.schedule.tile[2] == prod(case.sizes(case.loops.k2)):
        return None
    uses, crowded = held(case, plan), rules.crowded
    of = f"of a thread's {uses.budget} registers"
    if rules.score_registers and uses.scores > rules.score_registers * uses.budget:
        return "score_registers", f"the scores of a step take {uses.scores} {of}"
    if rules.copy_registers and uses.copies > rules.copy_registers * uses.budget:
        return "copy_registers", f"copying a step's keys and values takes {uses.copies} {of}"
    applies = case.key.element in crowded.types and (crowded.masked or not case.mask)
    applies &= crowded.cross or prod(case.sizes(case.loops.m)) == prod(case.sizes(case.loops.k2))
    if applies and 0 < crowded.share * uses.budget < uses.in_a_step <= uses.budget:
        return "crowded", f"LLVM loads a whole step at once, into {uses.in_a_step} {of}"
    return None


def _lighter(plan: Plan) -> Iterator[Plan]:
    """Fewer queries, then fewer keys. Fewer columns would compute the scores more often."""
    schedule: Schedule = plan.schedule
    for field in ("m_tiles", "k_tiles"):
        for at, start in enumerate(getattr(schedule, field)):
            for count in range(start - 1, 0, -1):
                counts = getattr(schedule, field)
                fewer = (*counts[:at], count, *counts[at + 1 :])
                schedule = schedule._replace(**{field: fewer})  # type: ignore[arg-type]
                yield plan._replace(schedule=schedule)
