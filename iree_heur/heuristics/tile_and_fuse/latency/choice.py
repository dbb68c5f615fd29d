"""Takes the plan that the latency model predicts to be fastest, where that can be trusted."""

from collections.abc import Callable, Iterable, Iterator

from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.tile_and_fuse.latency import counts, fastest, scope
from iree_heur.heuristics.tile_and_fuse.plan import Plan

_SIZING_TABLES = ("cutoffs", "padding", "distribution")


def obstacle(case: Case, plan: Plan) -> str | None:
    """Why the model does not choose here; None if it does."""
    if case.setting.policy.replaces_steps(""):
        return "the policy's Python steps come first"
    own = [("seeds", case.problem.operation, case.size_class)]
    for keys in (*own, *((table,) for table in _SIZING_TABLES)):
        if author := case.setting.policy.author(case.target, *keys):
            return f"the {keys[0]} of {author} come first"
    if not scope.is_countable(case, plan):
        return "it has no terms for such a kernel"
    if not case.rules.latency.extrapolate and (what := scope.untimed(case, plan)):
        return f"no time was measured for {what}; latency.extrapolate would use it anyway"
    return None


def choose(
    case: Case, plan: Plan, others: Iterable[Plan], is_sound: Callable[[Plan], bool]
) -> Plan:
    """`others` is read only to extrapolate."""
    untimed = scope.untimed(case, plan)
    offers = _weighed(case, others) if untimed else _as_timed(case, plan)
    time, best = next((each for each in offers if is_sound(each[1])), (0.0, None))
    if best is None:
        case.trace.note("model", "the seeds' config stays: no other is sound")
        return plan
    before, error = counts.predicted(case, plan), case.rules.latency.error
    basis = f", extrapolated to {untimed}" if untimed else ""
    if before <= time * (1 + error):
        case.trace.note(
            "model",
            f"the seeds' config stays: it predicts {before:.1f} us for that and {time:.1f} us for "
            f"the best other{basis}, and its error is {error:.0%}",
        )
        return plan
    change = f"{plan.schedule.describe()} becomes {best.schedule.describe()}"
    case.trace.mend("latency", f"{change}: predicted {before:.1f} us and {time:.1f} us{basis}")
    return best


def _as_timed(case: Case, plan: Plan) -> Iterator[tuple[float, Plan]]:
    waves = case.rules.latency.waves_per_eu
    for time, schedule in fastest.schedules(case):
        yield time, plan._replace(schedule=schedule, padded=False, waves_per_eu=waves)


def _weighed(case: Case, plans: Iterable[Plan]) -> Iterator[tuple[float, Plan]]:
    waves = case.rules.latency.waves_per_eu
    timed = [
        (counts.predicted(case, each), each._replace(waves_per_eu=waves))
        for each in plans
        if counts.counted(case, each)[0].is_regular
    ]
    return iter(sorted(timed, key=lambda each: each[0]))
