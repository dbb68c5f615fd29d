"""What `explain` says of a reduction."""

from collections.abc import Iterator
from math import prod

from iree_heur.heuristics.stock.explain import key_with_origin
from iree_heur.heuristics.stock.reduction import sizing
from iree_heur.heuristics.stock.reduction.case import ReductionCase
from iree_heur.heuristics.stock.reduction.config import ReductionConfig
from iree_heur.model.problem import DYNAMIC, Sizes, extent
from iree_heur.model.trace import Event


def _count(size: int) -> str:
    return "?" if size == DYNAMIC else f"{size:,}"


def _by_policy(case: ReductionCase, what: str) -> str:
    return f"{what}, by a step of {case.context.policy.name}"


def _key(case: ReductionCase, key: str) -> str:
    return key_with_origin(case.context, "reduction", case.rules, key)


def shape(case: ReductionCase) -> str:
    length = extent(case.root.bounds, case.root.reductions)
    text = f"{_count(case.rows)} x {_count(length)} (rows x reduced length)"
    if case.length != length:
        text += f", sized for a length of {case.length:,}"
    return text


def loads(case: ReductionCase, chosen: int) -> str:
    text = f"{chosen} x {case.bits} bits a thread"
    if chosen != sizing.thread_loads(case):
        return _by_policy(case, text)
    if chosen * case.bits == case.load_bits:
        return f"{text}: a whole load"
    return f"{text}: a load has {case.load_bits}, but more would not divide among whole subgroups"


def threads(case: ReductionCase, loads: int, chosen: int) -> str:
    if chosen != sizing.workgroup_size(case, loads):
        return _by_policy(case, str(chosen))
    if chosen * loads >= case.length:
        return f"{chosen}: one load each covers a row"
    if case.rows > sizing.saturating_rows(case):
        return f"{chosen}: the rows alone fill the chip ({_key(case, 'saturating_rows')})"
    one_row = case._replace(rules=case.rules._replace(many_rows=max(case.rows, 0)))
    if chosen != sizing.workgroup_size(one_row, loads):
        keys = f"{_key(case, 'many_rows')}; {_key(case, 'loads_per_thread')}"
        return f"{chosen}: halved, so that each has more loads ({keys})"
    return f"{chosen}: the most that divide both a row and the largest workgroup"


def rows(case: ReductionCase, threads: int, tile: Sizes) -> str:
    count = prod(filter(None, tile))
    text = f"{count} a workgroup"
    if tile != sizing.workgroup_tile(case, threads):
        return _by_policy(case, text)
    if not sizing.tiled_rows(case):
        return f"{text}: only a matvec of static shape takes more"
    if case.target.is_nvidia and not case.rules.tile_rows_on_nvidia:
        return f"{text} ({_key(case, 'tile_rows_on_nvidia')})"
    return f"{text}: the most that divide the first loop ({_key(case, 'threads_per_row')})"


def steps(case: ReductionCase, config: ReductionConfig) -> Iterator[Event]:
    tilings = {tiling.position: tiling for tiling in (config.root, *config.others)}
    for member in case.members:
        tiling = tilings[member.position]
        spread, length = tiling.spread, member.op.bounds[tiling.loop]
        masked = ", masked" if case.or_assumed(length) % spread.step else ""
        yield Event(
            "step",
            f"{member.op.describe()}: {spread.step:,} of {_count(length)}{masked} "
            f"({spread.subgroups} subgroups x {spread.lanes} lanes x {spread.loads} elements)",
        )
