"""The fastest schedules of an aligned matmul, found without weighing them all.

What a K step of a schedule costs does not depend on the problem's sizes. So each workgroup tile
keeps the few schedules that no other of its own beats, and a bound that spares most tiles a look.
"""

from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from iree_heur.heuristics.mma.case import Case
from iree_heur.heuristics.mma.intrinsics import order_intrinsics
from iree_heur.heuristics.mma.schedule import Schedule
from iree_heur.heuristics.tile_and_fuse import aligned
from iree_heur.heuristics.tile_and_fuse.latency import counts, terms
from iree_heur.heuristics.tile_and_fuse.latency.scope import ALIGNMENT
from iree_heur.model.problem import bit_width
from iree_heur.model.target import Intrinsic

_STEP_BYTES = (32, 64, 128, 256, 512)
_MOST_SUBGROUPS = 10  # that were timed
_ANY_ROOM = 2**16


class _Rates(NamedTuple):
    """A schedule's times for each element of K."""

    busy: float
    waiting: float
    room: int
    k: int = 1

    def beats(self, other: "_Rates") -> bool:
        """On every problem that the other's K step divides."""
        is_faster = self.busy <= other.busy and self.waiting <= other.waiting
        return is_faster and self.room >= other.room and other.k % self.k == 0


class _Tile:
    def __init__(self, case: Case, m: int, n: int) -> None:
        self.m, self.n = m, n
        least = terms.step(case.rules.latency, counts.least_usage(case, m, n))
        self.bound = _Rates(busy=least.busy, waiting=0, room=_ANY_ROOM)
        self._unbeaten: list[tuple[_Rates, Schedule]] | None = None

    def unbeaten(self, case: Case, intrinsics: list[Intrinsic]) -> list[tuple[_Rates, Schedule]]:
        if self._unbeaten is None:
            self._unbeaten = []
            for rates, schedule in sorted(
                self._regular(case, intrinsics), key=lambda each: each[0]
            ):
                if not any(other.beats(rates) for other, _ in self._unbeaten):
                    self._unbeaten.append((rates, schedule))
            if self._unbeaten:
                busy, waiting, room, _ = zip(*(each for each, _ in self._unbeaten), strict=True)
                self.bound = _Rates(busy=min(busy), waiting=min(waiting), room=max(room))
        return self._unbeaten

    def _regular(
        self, case: Case, intrinsics: list[Intrinsic]
    ) -> Iterator[tuple[_Rates, Schedule]]:
        for step_bytes in _STEP_BYTES:
            k = step_bytes * 8 // bit_width(case.types.lhs)
            if (self.m + self.n) * step_bytes >= case.target.shared_bytes:
                return
            deepest = {each.m: each for each in intrinsics if k % each.k == 0}
            for intrinsic in deepest.values():
                for schedule in aligned.grids(intrinsic, (self.m, self.n, k), _MOST_SUBGROUPS):
                    usage = counts.usage(case, schedule)
                    if usage.is_regular:
                        step = terms.step(case.rules.latency, usage)
                        yield _Rates(step.busy / k, step.waiting / k, usage.room, k), schedule


_TILES: dict[object, dict[tuple[int, int], _Tile]] = {}


def schedules(case: Case) -> Iterator[tuple[float, Schedule]]:
    """With their predicted times, the fastest first."""
    constants, size = case.rules.latency, counts.size(case)
    m, n, k = case.sizes(case.static.m + case.static.n + case.static.k)
    intrinsics = aligned.dense(order_intrinsics(case, case.size_class))
    intrinsics.sort(key=lambda each: (each.k, each.m))
    key = case.target, constants, case.rules.register_file, *intrinsics
    known = _TILES.setdefault(key, {})

    def time(tile: _Tile, rates: _Rates) -> float:
        grid = size.grid(k, (m // tile.m) * (n // tile.n), rates.room)
        return terms.total(constants, rates.busy, rates.waiting, grid)

    # A tile waits under its bound, and is replaced by its schedules when its turn comes.
    queue: list[tuple[float, int, int, int]] = []
    for rows in aligned.sides(m, ALIGNMENT):
        for columns in aligned.sides(n, ALIGNMENT):
            if (tile := known.get((rows, columns))) is None:
                tile = known[rows, columns] = _Tile(case, rows, columns)
            queue.append((time(tile, tile.bound), rows, columns, -1))
    heapify(queue)
    while queue:
        predicted, rows, columns, position = heappop(queue)
        tile = known[rows, columns]
        unbeaten = tile.unbeaten(case, intrinsics)
        if position >= 0:
            yield predicted, unbeaten[position][1]
            continue
        for position, (rates, _) in enumerate(unbeaten):
            if k % rates.k == 0:
                heappush(queue, (time(tile, rates), rows, columns, position))
