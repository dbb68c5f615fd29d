"""What attention, matmuls and convolutions share when they use MMA on this pipeline."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from math import log2, prod
from typing import Annotated, NamedTuple

from iree_heur.heuristics.mma.schedule import Schedule
from iree_heur.heuristics.rules import Range
from iree_heur.heuristics.setting import Setting
from iree_heur.heuristics.strategy import NotApplicable
from iree_heur.model.lowering import Value
from iree_heur.model.problem import Sizes
from iree_heur.model.trace import Event

_POWERS = (1, 2, 4, 8, 16)


class TileSeeds(NamedTuple):
    subgroups: Annotated[int, Range(1, 64)]
    mn_tiles: Annotated[int, Range(1, 256)]
    k_tiles: Annotated[int, Range(1, 256)]


def require_pipeline(setting: Setting) -> None:
    if not setting.options.use_vector_distribution:
        raise NotApplicable("--iree-codegen-llvmgpu-use-vector-distribution=false")


def seed_grid() -> Iterator[TileSeeds]:
    return (TileSeeds(*counts) for counts in product(_POWERS, repeat=3))


def distance(a: Schedule, b: Schedule) -> float:
    """In doublings of the tile's sides and of its subgroups. Another intrinsic counts as one."""
    pairs = zip((*a.tile, a.subgroups), (*b.tile, b.subgroups), strict=True)
    return sum(abs(log2(x / y)) for x, y in pairs) + (a.intrinsic != b.intrinsic)


def holds_more(a: Schedule, b: Schedule) -> bool:
    """Whether a subgroup of `a` has more intrinsic tiles than one of `b`, along any side."""
    pairs = ((a.m_tiles, b.m_tiles), (a.n_tiles, b.n_tiles), (a.k_tiles, b.k_tiles))
    return any(prod(ours) > prod(theirs) for ours, theirs in pairs)


def by_loop(rank: int, *parts: tuple[Sizes, Sequence[int]], default: int = 0) -> Sizes:
    """A number for each loop, from pairs of loops and their numbers. A later pair wins."""
    numbers = [default] * rank
    for loops, values in parts:
        for loop, value in zip(loops, values, strict=True):
            numbers[loop] = value
    return tuple(numbers)


def ones(loops: Sizes) -> tuple[Sizes, Sizes]:
    return loops, (1,) * len(loops)


def promotion(*operands: int) -> Mapping[str, Value]:
    copies = ["#iree_gpu.derived_thread_config"] * len(operands)
    return {"promote_operands": operands, "promotion_types": copies}


def seeds_text(
    setting: Setting, chosen: NamedTuple, listed: NamedTuple, *table: str
) -> Callable[[], list[str]]:
    """Each seed with the file and table that gave it."""

    def say() -> list[str]:
        by_origin: dict[str | None, list[str]] = {}
        for key, value in chosen._asdict().items():
            origin = setting.origin(*table, key)
            if value != getattr(listed, key):
                origin = f"the seeds step of {setting.policy.name}"
            by_origin.setdefault(origin, []).append(f"{key} = {value}")
        return [f"{', '.join(values)} from {origin}" for origin, values in by_origin.items()]

    return say


def shared_event(setting: Setting, used: int) -> Event:
    return Event("shared", f"{used:,} of {setting.target.shared_bytes:,} B", {"shared_bytes": used})
