"""Puts a config that the user gave in place of the policy's choice, or says why it cannot be."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import chain
from typing import Any

from iree_heur.heuristics.select import Decision, Heuristic
from iree_heur.heuristics.strategies import strategies
from iree_heur.heuristics.strategy import NotApplicable
from iree_heur.heuristics.tile_and_fuse import given as with_mma
from iree_heur.heuristics.tile_and_fuse.plan import plan_of
from iree_heur.heuristics.tile_and_fuse.strategy import WithMma
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.given import Given
from iree_heur.model.lowering import Lowering, OpAttributes
from iree_heur.model.problem import Problem
from iree_heur.model.trace import Event, Trace, columns_of
from iree_heur.support.errors import Declined, HeurError

_MOST_SHOWN = 10
_REFUSAL = "config_refused"
# What a trace says of the problem. The rest tells how the policy came to its own config.
_OF_THE_PROBLEM = ("intensity", "class")


def decided(heuristic: Heuristic, dispatch: Dispatch, own: Decision, given: Given) -> Decision:
    """`own` is the policy's. It stays, with the reason, where the config is illegal."""
    try:
        return _with_config(heuristic, dispatch, own, given)
    except (NotApplicable, Declined) as why:
        text = f"--config is not used: {why}"
        own.trace.note("warning", text, **{"warning": text, _REFUSAL: str(why)})
        return own


def refusal(decision: Decision) -> str | None:
    return columns_of(decision.trace.events).get(_REFUSAL)


def shortfall(refusals: Sequence[tuple[str, str | None]], all_must: bool) -> str | None:
    """Of dispatches by name, each with its refusal: raises, or says that some keep their own."""
    refused = [f"{name}: {why}" for name, why in refusals if why]
    if refused and (all_must or len(refused) == len(refusals)):
        more = [f"and {len(refused) - _MOST_SHOWN} more"] if len(refused) > _MOST_SHOWN else []
        joint = "\n  " if len(refused) > 1 else " "
        raise HeurError(joint.join(["--config is illegal for", *refused[:_MOST_SHOWN], *more]))
    if not refused:
        return None
    took = [name for name, why in refusals if not why]
    return (
        f"--config fits {len(took)} of {len(refusals)} dispatches ({', '.join(took)}); "
        "the others keep the policy's config, and `explain` says why"
    )


def _with_config(heuristic: Heuristic, dispatch: Dispatch, own: Decision, given: Given) -> Decision:
    ranked = (own._replace(**each._asdict()) for each in heuristic.candidates(own))
    if with_mma.is_meant(given) and isinstance(dispatch.problem, Problem):
        is_own = own.config is not None and given.names(own.config)
        try:
            built = {each.config: each for each in _built(heuristic, dispatch, own, given)}
        except NotApplicable:
            if not is_own:  # IREE's own choice can break a rule
                raise
            built = {}
        if is_own:
            return _told(own, own, len({own.config, *built}))
        among = (each for each in ranked if each.config and given.names(each.config))
        best = next(chain(among if len(built) > 1 else (), built.values()))
        return _told(best, own, len(built))
    offered = [(each.config, each) for each in ranked if each.config]
    if fitting := [each for config, each in offered if given.names(config)]:
        return _told(fitting[0], own, len(fitting))
    if given.short:
        raise NotApplicable(_unlike(given, own, [config for config, _ in offered]))
    return _told(_as_spelled(own, given), own, 1)


def _built(
    heuristic: Heuristic, dispatch: Dispatch, own: Decision, given: Given
) -> Iterator[Decision]:
    """A matmul takes any legal tile with an intrinsic, even if the policy gives it none."""
    strategy, case, trace = own.strategy, own.case, own.trace
    if not isinstance(strategy, WithMma):
        trace = Trace()
        strategy, case = _mma_case(heuristic, dispatch, trace)
    for config in with_mma.configs(case, given):
        if given.names(config):
            yield Decision(config, "", trace, strategy, case, plan_of(case, config))
        else:  # legal in all that we know, and with more besides
            translation = given.translation or config.translation_info()
            summary = f"{config.describe()} as given"
            yield Decision(OpAttributes(summary, translation, given.root_config), trace=trace)


def _mma_case(heuristic: Heuristic, dispatch: Dispatch, trace: Trace) -> tuple[WithMma, Any]:
    for strategy in strategies():
        if isinstance(strategy, WithMma) and (
            case := strategy.match(dispatch, heuristic.setting, trace)
        ):
            assert strategy.namespace is not None
            case.steps = heuristic.setting.steps(strategy.namespace)
            return strategy, case
    raise NotApplicable("TileAndFuse with an intrinsic does not take this op")


def _unlike(given: Given, own: Decision, offered: list[Lowering]) -> str:
    known = list(dict.fromkeys(each.describe() for each in offered))
    if not known:
        return "the policy leaves this to stock; give a lowering_config and its translation_info"
    if isinstance(own.strategy, WithMma):
        return f"'{given.short}' is not in the form of '{known[0]}'"
    nearest = get_close_matches(given.short, known, n=3, cutoff=0)
    return (
        f"'{given.short}' is not among the {len(known)} legal configs that the search knows here; "
        f"the nearest are: {'; '.join(nearest)}"
    )


def _as_spelled(own: Decision, given: Given) -> Decision:
    """An attribute that no strategy can read is passed on, if it can be meant for this op."""
    unknown = "it is not among the legal configs that the search knows here"
    if own.config and own.config.other_attributes():
        raise NotApplicable(f"{unknown}, and the dispatch needs configs on other ops too")
    loops, wanted = (
        _loops(own.config.lowering_config() if own.config else ""),
        _loops(given.root_config),
    )
    if loops and wanted and loops != wanted:
        raise NotApplicable(f"it tiles {wanted} loops, and the op has {loops}")
    if not given.translation:
        raise NotApplicable(f"{unknown}; give its translation_info too, to pass both on unchecked")
    config = OpAttributes("as given", given.translation, given.root_config)
    return Decision(config, trace=Trace())


def _loops(root_config: str) -> int:
    tile = re.search(r"\bworkgroup = \[([^]]*)", root_config)
    return len(tile[1].split(",")) if tile else 0


def _told(decision: Decision, own: Decision, count: int) -> Decision:
    """The trace says where the config came from, in place of the steps that did not make it."""
    trace = decision.trace
    if decision.config != own.config:
        labels = [event.label for event in trace.events]
        kept = [each for each in trace.events if each.label in (*labels[:1], *_OF_THE_PROBLEM)]
        trace.events[:] = [each for each in kept if "mends" not in each.columns]
        trace.outcomes = {("--config", ""): decision.config}
        if isinstance(decision.strategy, WithMma):
            with_mma.record(decision.case, decision.plan)
    was = own.config.describe() if own.config else "stock's choice"
    source = "the policy's own choice" if decision.config == own.config else f"in place of {was}"
    trace.note("given", f"by --config, {source}", configs_fitting=count)
    if decision.strategy is None:
        _warn(trace, "--config is passed on unchecked in part or whole; `check` compiles it")
    elif count > 1:
        _warn(trace, f"--config fits {count} legal configs; this is the best-ranked")
    return decision


def _warn(trace: Trace, text: str) -> None:
    trace.events.append(Event("warning", text, {"warning": text}))
