"""The references for ops that only move elements: packs, gathers and `map_store`."""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np
from iree.compiler import ir

from iree_heur.drivers.numbers.interface import flat, integers, nested, shape_and_element, unflat
from iree_heur.drivers.numbers.loops import Formula
from iree_heur.emulator.errors import NotRun
from iree_heur.emulator.formats import Array
from iree_heur.ir.read import walk
from iree_heur.model.problem import Sizes

Reader = Callable[[ir.Value], Formula]
_SPLITS = {"affine.delinearize_index": True, "affine.linearize_index": False}
_OF_THE_MASK = ("arith.cmpi", "arith.andi")


def _within(source: Formula, indices: list[Array], shape: Sizes, padding: Formula) -> Array:
    inside = np.ones(1, bool)
    for index, size in zip(indices, shape, strict=True):
        inside = inside & (index < size)
    nearest = [np.minimum(index, size - 1) for index, size in zip(indices, shape, strict=True)]
    return np.where(inside, source(nearest), padding([]))


def _packing(op: ir.Operation, read: Reader) -> Formula:
    source, shape = read(op.operands[0]), shape_and_element(op.operands[0].type)[0]
    axes, sizes = integers(op, "inner_dims_pos"), integers(op, "static_inner_tiles")
    tiles = dict(zip(axes, sizes, strict=True))
    rank = len(shape) - (len(tiles) if op.name == "linalg.unpack" else 0)
    order = integers(op, "outer_dims_perm") or tuple(range(rank))
    if op.name == "linalg.unpack":
        return lambda indices: source(
            [indices[axis] // tiles.get(axis, 1) for axis in order]
            + [indices[axis] % size for axis, size in tiles.items()]
        )
    padding = read(op.operands[2]) if len(op.operands) > 2 else _zero

    def packed(indices: list[Array]) -> Array:
        inner = dict(zip(tiles, indices[rank:], strict=True))
        plain = [
            indices[order.index(axis)] * tiles.get(axis, 1) + inner.get(axis, 0)
            for axis in range(rank)
        ]
        return _within(source, plain, shape, padding)

    return packed


def _zero(indices: list[Array]) -> Array:
    return np.zeros(1, np.int64)


def _gather(op: ir.Operation, read: Reader) -> Formula:
    source, picks = read(op.operands[0]), read(op.operands[1])
    ranks = [len(shape_and_element(each.type)[0]) for each in op.operands]
    axes = integers(op, "dimension_map")
    if len(ranks) > 3 or axes != tuple(range(len(axes))):
        raise NotRun("no reference for this kind of gather")
    batch = ranks[2] - ranks[0] + len(axes)
    parts = [[np.array([at])] * (ranks[1] - batch) for at in range(len(axes))]
    return lambda indices: source(
        [picks(indices[:batch] + part) for part in parts] + indices[batch:]
    )


class _Split(NamedTuple):
    """An index and its digits, by their numbers among the values of a body."""

    whole: int
    digits: list[int]
    basis: Sizes  # of all digits but the first
    gives_digits: bool

    def undo(self, known: dict[int, Array]) -> None:
        if self.gives_digits:
            digits = [known.get(each, _zero([])) for each in self.digits]
            known[self.whole] = flat(digits, (1, *self.basis))
        else:
            first, rest = np.divmod(known[self.whole], prod(self.basis))
            known.update(zip(self.digits, [first, *unflat(rest, self.basis)], strict=True))


def _splits(body: list[ir.Operation], numbers: dict[Any, int]) -> list[_Split]:
    found = []
    for op in body:
        if op.name in _OF_THE_MASK:  # which only keeps the stores inside the result
            continue
        if op.name not in _SPLITS or min(basis := integers(op, "static_basis"), default=1) < 1:
            raise NotRun(f"no reference for a map_store with {op.name}")
        sides = (op.operands, op.results) if _SPLITS[op.name] else (op.results, op.operands)
        (whole,), digits = ([numbers.setdefault(v, len(numbers)) for v in each] for each in sides)
        found.append(_Split(whole, digits, basis[len(basis) - len(digits) + 1 :], _SPLITS[op.name]))
    return found


def _map_store(op: ir.Operation, read: Reader) -> Formula:
    """Runs the body backwards. Loops beside the op store the padding, if there is any."""
    source, shape = read(op.operands[0]), shape_and_element(op.operands[0].type)[0]
    *body, last = walk.children(op)
    numbers = {each: at for at, each in enumerate(op.regions[0].blocks[0].arguments)}
    splits = _splits(body, numbers)
    yielded = [numbers.setdefault(each, len(numbers)) for each in list(last.operands)[:-1]]
    pads = {each.operands[0] for each in nested(op.parent) if each.name == "memref.store"}
    fills = prod(shape) >= prod(shape_and_element(op.operands[1].type)[0])
    if len(pads) > 1 or not (pads or fills):
        raise NotRun("no reference for a map_store that fills only a part of its result")
    padding = read(pads.pop()) if pads else _zero

    def stored(indices: list[Array]) -> Array:
        known = dict(zip(yielded, indices, strict=True))
        for split in reversed(splits):
            split.undo(known)
        plain = [known.get(axis, _zero([])) for axis in range(len(shape))]
        return _within(source, plain, shape, padding)

    return stored


FORMULAS: dict[str, Callable[[ir.Operation, Reader], Formula]] = {
    "linalg.pack": _packing,
    "linalg.unpack": _packing,
    "iree_linalg_ext.gather": _gather,
    "iree_linalg_ext.map_store": _map_store,
}
