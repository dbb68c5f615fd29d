"""What is wrong with the elements that a kernel stored, or left unstored."""

from collections.abc import Sequence
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from iree_heur.drivers.numbers import elements
from iree_heur.drivers.numbers.interface import Output, flat, unflat
from iree_heur.drivers.numbers.loops import Formula, in_a_box
from iree_heur.drivers.numbers.tolerance import Tolerance
from iree_heur.emulator.errors import Fault, NotRun
from iree_heur.emulator.formats import Array
from iree_heur.emulator.memory import Buffer
from iree_heur.model.problem import Sizes

_MOST_STORED = 2**22  # which keeps a run under 1 GiB


class Stored(NamedTuple):
    places: Array  # in the output's window, in order
    workgroups: Array
    values: Array


def _name(place: int, shape: Sizes) -> str:
    return str([int(each) for each in np.unravel_index(place, shape)])


def stored(buffer: Buffer, outputs: Sequence[Output]) -> list[Stored]:
    """Of each of the outputs that share the buffer."""
    sizes = (-(-elements.width(each.tensor.element) // 8) for each in outputs)
    offsets, workgroups = buffer.stored(gcd(4, *sizes, *(each.tensor.offset for each in outputs)))
    if len(offsets) > _MOST_STORED:
        raise NotRun(f"the workgroups that ran store more than {_MOST_STORED:,} elements")
    claimed, found = np.zeros(len(offsets), bool), []
    for tensor, window, _ in outputs:
        bits = elements.width(tensor.element)
        (chosen,) = np.nonzero((offsets >= tensor.offset) & (offsets < tensor.end))
        places = np.add.outer(
            (offsets[chosen] - tensor.offset) * 8 // bits, np.arange(-(-8 // bits))
        )
        places, first, byte = np.unique(places, return_index=True, return_inverse=True)
        inside, indices = places < prod(window.frame), []
        for index, offset, size, stride in zip(
            unflat(places, window.frame), *window[1:], strict=True
        ):
            steps, rest = np.divmod(index - offset, stride)
            inside &= (steps >= 0) & (steps < size) & (rest == 0)
            indices.append(steps)
        claimed[chosen] |= inside[byte.reshape(len(chosen), -(-8 // bits))].any(axis=1)
        found.append(
            Stored(
                places=np.broadcast_to(flat(indices, window.sizes), places.shape)[inside],
                workgroups=workgroups[chosen[first // -(-8 // bits)]][inside],
                values=tensor.read(places[inside], buffer.words),
            )
        )
    if not claimed.all():
        raise Fault(f"stores at byte {offsets[~claimed][0]:,} of {buffer.name}, outside its result")
    return found


def require_right(
    found: Stored, output: Output, formula: Formula, tolerance: Tolerance, is_whole: bool
) -> None:
    if not len(found.places):
        return
    shape = output.window.sizes
    groups = np.zeros_like(found.workgroups) if is_whole else found.workgroups
    right = np.empty_like(found.values)
    for group in np.unique(groups):
        right[groups == group] = in_a_box(formula, unflat(found.places[groups == group], shape))
    right = elements.rounded(right, output.tensor.element)
    (wrong,) = np.nonzero(~tolerance.allows(found.values, right))
    if len(wrong):
        at = wrong[0]
        raise Fault(
            f"element {_name(found.places[at], shape)} is {found.values[at]:.9g}, not "
            f"{right[at]:.9g} ({len(wrong):,} of {len(right):,} differ)"
        )
    if not np.isfinite(right).any():
        raise NotRun("the made-up inputs give no finite result")


def require_whole(found: Stored, output: Output) -> None:
    shape, count = output.window.sizes, len(found.places)
    if count < prod(shape):
        first = np.argmax(np.append(found.places != np.arange(count), True))
        raise Fault(
            f"element {_name(int(first), shape)} is never stored "
            f"({prod(shape) - count:,} of {prod(shape):,} are not)"
        )


def require_tiles(found: Stored, output: Output, sample: Sequence[int], grid: int) -> None:
    """The grid must cover the result with tiles like the first, and each must be full."""
    shape = output.window.sizes
    shares = [found.places[found.workgroups == each] for each in sample]
    largest = max(map(len, shares))
    if largest * grid < prod(shape):
        raise Fault(
            f"some elements are never stored: {grid:,} workgroups store at most {largest:,} each, "
            f"of {prod(shape):,}"
        )
    if output.is_reshaped:
        return
    # Workgroup 0's, unless another has stored over it.
    first = next((each for each in shares if len(each) and each[0] == 0), None)
    if first is None:
        raise Fault(f"the first workgroup does not store element {_name(0, shape)}")
    tile = [int(index.max()) + 1 for index in unflat(first, shape)]
    if prod(tile) > 4 * largest:  # its elements are spread out
        return
    tiles = prod(-(-size // step) for size, step in zip(shape, tile, strict=True))
    if tiles > grid:
        raise Fault(f"some elements are never stored: {grid:,} tiles of {tile} do not cover it")
    # Each of IREE's orders ends at the last tile. A wrong one can give a right tile elsewhere.
    if tiles == grid and found.places[-1] != (last := prod(shape) - 1):
        raise Fault(f"the last workgroup does not store element {_name(last, shape)}")
    for workgroup, share in zip(sample, shares, strict=True):
        if not len(share):
            if tiles == grid:
                raise Fault(f"workgroup {workgroup} stores nothing")
            continue
        corner = (
            int(index[0]) // step * step
            for index, step in zip(unflat(share, shape), tile, strict=True)
        )
        spans = (
            np.arange(at, min(at + step, size))
            for at, step, size in zip(corner, tile, shape, strict=True)
        )
        missing = np.setdiff1d(flat(list(np.ix_(*spans)), shape), found.places)
        if len(missing):
            element = _name(missing[0], shape)
            raise Fault(f"element {element} of workgroup {workgroup}'s tile is never stored")
