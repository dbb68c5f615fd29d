"""Finds LDS races. Waves run in lockstep here, which would otherwise hide a missing barrier."""

from typing import NamedTuple

import numpy as np

from iree_heur.emulator.errors import Fault
from iree_heur.emulator.formats import Array

_NOBODY, _SEVERAL = -1, -2


class Access(NamedTuple):
    """One instruction's reads or writes, by lane."""

    places: Array  # in the LDS of all the workgroups, laid end to end, less `start`
    waves: Array
    start: int
    size: int
    line: int
    data: Array | None  # the bytes written

    def spread(self) -> tuple[Array, Array]:
        """The place of each byte, and its wave."""
        places = self.places[:, None] + np.arange(self.start, self.start + self.size)
        return places.ravel(), np.repeat(self.waves, self.size)


def check(accesses: list[Access], total: int, stride: int) -> None:
    """The accesses between two barriers, in order. Waves may all write the same value."""
    writes = [(each, *each.spread()) for each in accesses if each.data is not None]
    writer, lines = np.full(total, _NOBODY, np.int16), np.zeros(total, np.int32)
    value = np.zeros(total, np.uint8)
    for access, places, waves in writes:
        writer[places], lines[places] = waves, access.line
        value[places] = np.asarray(access.data)
    shared = []
    for access, places, waves in writes:
        others = writer[places] != waves
        if others.any():
            _refuse(
                places[others & (value[places] != access.data)], "writes", access, lines, stride
            )
            shared.append(places[others])
    for places in shared:
        writer[places] = _SEVERAL
    earlier = 0
    for access in accesses:
        if access.data is not None:
            earlier += 1
            continue
        places, waves = access.spread()
        owners = writer[places]
        suspect = (owners != _NOBODY) & (owners != waves)
        if suspect.any():
            places, waves = places[suspect], waves[suspect]
            own = [at << 16 | by for _, at, by in writes[:earlier]] or [places[:0]]
            unordered = ~np.isin(places << 16 | waves, np.concatenate(own))
            _refuse(places[unordered], "reads", access, lines, stride)


def _refuse(places: Array, verb: str, access: Access, lines: Array, stride: int) -> None:
    if len(places):
        raise Fault(
            f"LDS race: one wave {verb} byte {places[0] % stride:,} at line {access.line} and "
            f"another writes it at line {lines[places[0]]}, with no barrier between"
        )
