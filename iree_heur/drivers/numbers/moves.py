"""The references for ops that only move elements: packs, pads, slices and `map_store`."""

from collections.abc import Callable
from functools import reduce
from math import prod
from typing import Any, NamedTuple, Protocol

import numpy as np
from iree.compiler import ir

from iree_heur.drivers.numbers.interface import window_steps
from iree_heur.drivers.numbers.loops import Formula, constant, flat, reshaped, unflat
from iree_heur.drivers.numbers.sizes import Sizer, Slice, integers, nested
from iree_heur.emulator.errors import NotRun
from iree_heur.emulator.formats import Array
from iree_heur.ir.read import walk
from iree_heur.model.problem import Sizes

_SPLITS = {"affine.delinearize_index": True, "affine.linearize_index": False}
_OF_THE_MASK = ("arith.cmpi", "arith.andi")
_zero = constant(0)


class Reader(Protocol):
    """What the reference of one op needs of the dispatch around it."""

    sizer: Sizer
    doubts: set[str]  # why the made-up inputs may not suit the dispatch, found as formulas run

    def of(self, value: ir.Value) -> Formula: ...

    def body(self, op: ir.Operation) -> Formula:
        """What the op's region yields, as a function of the list of its arguments."""

    def destination(self, op: ir.Operation) -> Formula:
        """What the op's result holds where the op leaves it alone."""

    def rounds_each_term(self, element: str) -> bool:
        """Whether a sum of this type is to be taken term by term, as the program spells it."""


def _within(source: Formula, indices: list[Array], shape: Sizes, padding: Array) -> Array:
    inside = np.ones(1, bool)
    for index, size in zip(indices, shape, strict=True):
        inside = inside & (index >= 0) & (index < size)
    nearest = [index.clip(0, size - 1) for index, size in zip(indices, shape, strict=True)]
    return np.where(inside, source(nearest), padding)


def _packing(op: ir.Operation, reader: Reader) -> Formula:
    source, shape = reader.of(op.operands[0]), reader.sizer.shape(op.operands[0])
    axes, (sizes,) = integers(op, "inner_dims_pos"), reader.sizer.mixed(op, "static_inner_tiles")
    tiles = dict(zip(axes, sizes, strict=True))
    rank = len(shape) - (len(tiles) if op.name == "linalg.unpack" else 0)
    order = integers(op, "outer_dims_perm") or tuple(range(rank))
    if op.name == "linalg.unpack":
        return lambda indices: source(
            [indices[axis] // tiles.get(axis, 1) for axis in order]
            + [indices[axis] % size for axis, size in tiles.items()]
        )
    padding = reader.of(op.operands[2]) if len(op.operands) > 2 else _zero

    def packed(indices: list[Array]) -> Array:
        inner = dict(zip(tiles, indices[rank:], strict=True))
        plain = [
            indices[order.index(axis)] * tiles.get(axis, 1) + inner.get(axis, 0)
            for axis in range(rank)
        ]
        return _within(source, plain, shape, padding([]))

    return packed


def _padded(op: ir.Operation, reader: Reader) -> Formula:
    source, shape = reader.of(op.operands[0]), reader.sizer.shape(op.operands[0])
    low, _ = reader.sizer.mixed(op, "static_low", "static_high")
    padding = reader.body(op)

    def padded(indices: list[Array]) -> Array:
        moved = [index - before for index, before in zip(indices, low, strict=True)]
        return _within(source, moved, shape, padding(indices))

    return padded


def inserted(base: Formula, parts: list[tuple[Slice, Formula]]) -> Formula:
    """A tensor with slices replaced. The formula of each part is over its slice's sizes."""

    def formula(indices: list[Array]) -> Array:
        values = base(indices)
        for window, part in parts:
            steps, is_inside = window_steps(window, indices)
            if all(inside.any() for inside in is_inside):
                # An index outside the slice is replaced by one inside, so that it costs nothing.
                within = [
                    step[inside].reshape(*[1] * step.ndim)
                    if inside.sum() == 1
                    else np.where(inside, step, step[inside][0])
                    for step, inside in zip(steps, is_inside, strict=True)
                ]
                is_replaced = reduce(np.logical_and, is_inside, np.ones(1, bool))
                values = np.where(is_replaced, part(within), values)
        return values

    return formula


def _insertion(op: ir.Operation, reader: Reader) -> Formula:
    return inserted(reader.of(op.operands[1]), [slice_to_insert(op, reader)])


def slice_to_insert(op: ir.Operation, reader: Reader) -> tuple[Slice, Formula]:
    window, source = reader.sizer.slice(op), op.operands[0]
    return window, reshaped(reader.of(source), reader.sizer.shape(source), window.sizes)


class _Split(NamedTuple):
    """An index and its digits, by their numbers among the values of a body."""

    whole: int
    digits: list[int]
    basis: Sizes  # of all digits but the first
    gives_digits: bool

    def undo(self, known: dict[int, Array]) -> None:
        if self.gives_digits:
            digits = [known.get(digit, _zero([])) for digit in self.digits]
            known[self.whole] = flat(digits, (1, *self.basis))
        else:
            first, rest = np.divmod(known[self.whole], prod(self.basis))
            known.update(zip(self.digits, [first, *unflat(rest, self.basis)], strict=True))


def _splits(body: list[ir.Operation], numbers: dict[Any, int]) -> list[_Split]:
    splits = []
    for op in body:
        if op.name in _OF_THE_MASK:  # which only keeps the stores inside the result
            continue
        if op.name not in _SPLITS:
            raise NotRun(f"no reference for a map_store with {op.name}")
        basis = integers(op, "static_basis")
        indices = list(op.operands)[: len(op.operands) - sum(size < 0 for size in basis)]
        sides = (indices, op.results) if _SPLITS[op.name] else (op.results, indices)
        (whole,), digits = ([numbers.setdefault(v, len(numbers)) for v in side] for side in sides)
        lower_digits = basis[len(basis) - len(digits) + 1 :]
        if min(lower_digits, default=1) < 1:
            raise NotRun("no reference for a map_store that splits an index by a dynamic size")
        splits.append(_Split(whole, digits, lower_digits, _SPLITS[op.name]))
    return splits


def _map_store(op: ir.Operation, reader: Reader) -> Formula:
    """Runs the body backwards. Loops beside the op store the padding, if there is any."""
    source, shape = reader.of(op.operands[0]), reader.sizer.shape(op.operands[0])
    *body, last = walk.children(op)
    numbers = {index: axis for axis, index in enumerate(op.regions[0].blocks[0].arguments)}
    splits = _splits(body, numbers)
    yielded = [numbers.setdefault(index, len(numbers)) for index in list(last.operands)[:-1]]
    pads = {other.operands[0] for other in nested(op.parent) if other.name == "memref.store"}
    fills = prod(shape) >= prod(reader.sizer.shape(op.operands[1]))
    if len(pads) > 1 or not (pads or fills):
        raise NotRun("no reference for a map_store that fills only a part of its result")
    padding = reader.of(pads.pop()) if pads else _zero

    def stored(indices: list[Array]) -> Array:
        known = dict(zip(yielded, indices, strict=True))
        for split in reversed(splits):
            split.undo(known)
        plain = [known.get(axis, _zero([])) for axis in range(len(shape))]
        return _within(source, plain, shape, padding([]))

    return stored


FORMULAS: dict[str, Callable[[ir.Operation, Reader], Formula]] = {
    "linalg.pack": _packing,
    "linalg.unpack": _packing,
    "tensor.pad": _padded,
    "tensor.insert_slice": _insertion,
    "iree_linalg_ext.map_store": _map_store,
}
