"""Configs to try in place of a policy's choice: to time them, or to find a healthy one."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.select import Decision, Heuristic
from iree_heur.heuristics.tile_and_fuse import mend, neighbours
from iree_heur.heuristics.tile_and_fuse.config import Config
from iree_heur.heuristics.tile_and_fuse.legality import violation
from iree_heur.heuristics.tile_and_fuse.plan import Plan


class Candidate(NamedTuple):
    config: Config
    plan: Plan


def ranked(heuristic: Heuristic, decision: Decision) -> list[Candidate]:
    """The policy's choice, then every other legal config by its cost model."""
    case, plan = decision.case, decision.plan
    if case is None or plan is None or decision.config is None:
        return []
    others = sorted(
        mend.safe_alternatives(case, plan), key=lambda each: neighbours.rank(case, each)
    )
    return [Candidate(decision.config, plan), *_legal(heuristic, case, others, decision.config)]


def fallbacks(heuristic: Heuristic, decision: Decision) -> Iterator[Config]:
    """The least change first: the same tile made safe, then ever smaller ones."""
    case, plan = decision.case, decision.plan
    if case is None or plan is None or decision.config is None:
        return iter(())
    return (each.config for each in _legal(heuristic, case, _retreat(case, plan), decision.config))


def _retreat(case: Case, plan: Plan) -> Iterator[Plan]:
    current: Plan | None = plan
    while current:
        safe = mend.made_safe(case, current)
        yield safe
        plain = safe._replace(
            pad_conv=False,
            dma=False,
            convert_acc_gemm=safe.convert_acc_gemm or case.problem.accumulates,
        )
        yield plain
        yield plain._replace(promote_result=True)
        current = mend.lighter(case, current)


def _legal(
    heuristic: Heuristic, case: Case, offered: Iterable[Plan], chosen: Config
) -> Iterator[Candidate]:
    seen = {chosen}
    for plan in offered:
        config = heuristic.policy.steps.assemble(case, plan)
        if config not in seen and not violation(case, config):
            seen.add(config)
            yield Candidate(config, plan)
