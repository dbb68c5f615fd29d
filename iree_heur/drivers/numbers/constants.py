"""Makes up the push constants of a dispatch whose host program is not at hand."""

import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from math import lcm, prod
from typing import NamedTuple

from iree.compiler import ir

from iree_heur.drivers.host.sizes import Assumption, assumption_in
from iree_heur.drivers.numbers import requirements, sizes
from iree_heur.drivers.numbers.sizes import PUSH_CONSTANT, SUBSPAN, Constants, Sizer, Subspan
from iree_heur.emulator.errors import NotRun
from iree_heur.ir.read import walk
from iree_heur.model.graph import WORKLOAD_ORDINAL
from iree_heur.model.problem import bit_width, ceil_div

_DEFAULT_SIZE = 128
_LEAST_WHOLE, _RAGGED_EXTRA = 32, 13
_MOST_REPAIRS = 100
_PROBE = 64  # steps of a size, over which the slope of a requirement is measured
_ALIGNMENT = 64  # of a binding's offset
_ANY = Assumption(0, 2**64, 1)
_ASSEMBLING = ("arith.ori", "arith.extui", "arith.trunci", "arith.index_castui", "arith.index_cast")
# The bits of 0.5, for a float that the host passes.
_HALF = {
    "f16": 0x3800,
    "bf16": 0x3F00,
    "f32": int.from_bytes(struct.pack(">f", 0.5)),
    "f64": int.from_bytes(struct.pack(">d", 0.5)),
}

# A number that the host passes: the ordinal of each of its words, and how far that is shifted.
Words = tuple[tuple[int, int], ...]
Values = dict[Words, int]


class Trial(NamedTuple):
    label: str
    constants: Constants


def default_constants(function: ir.Operation) -> Constants:
    """With each dynamic size as near to 128 as the dispatch allows."""
    return _Chooser(function).choose(lambda words, assumption: _DEFAULT_SIZE)


def constants_to_try(function: ir.Operation, tiles: dict[int, int]) -> list[Trial]:
    """The least sizes, sizes that are no multiple of the tile, and sizes that are.

    `tiles` has the tile of the loops over each size, by the ordinals of its push constants. Trials
    that the dispatch's assumptions make equal are tried once.
    """
    chooser = _Chooser(function)

    def whole(words: Words, assumption: Assumption) -> int:
        tile = lcm(assumption.divisor, tiles.get(words[0][0], 1))
        least = max(_LEAST_WHOLE, assumption.least)
        return min(ceil_div(least, tile), assumption.most // tile or 1) * tile

    def ragged(words: Words, assumption: Assumption) -> int:
        size, extra = whole(words, assumption), _RAGGED_EXTRA * assumption.divisor
        extra = extra if assumption.divisor == 1 else assumption.divisor
        return size + extra if size + extra <= assumption.most else size - assumption.divisor

    targets = {"least": lambda words, assumption: 1, "ragged": ragged, "whole tiles": whole}
    labels: dict[Constants, str] = {}
    for label, target in targets.items():
        labels.setdefault(chooser.choose(target), label)
    return [Trial(label, constants) for constants, label in labels.items()]


def ordinals_behind(value: ir.Value) -> set[int]:
    """Of the push constants that a scalar is computed from."""
    op = walk.producer(value)
    if op is None:
        return set()
    if op.name == PUSH_CONSTANT:
        return {op.attributes["ordinal"].value}
    if op.name == "util.assume.int":
        return ordinals_behind(op.operands[ir.OpResult(value).result_number])
    return {ordinal for operand in op.operands for ordinal in ordinals_behind(operand)}


def _words(value: ir.Value, shift: int = 0) -> Words:
    """None for a value that is not simply put together from push constants."""
    op = walk.producer(value)
    if op and op.name == PUSH_CONSTANT:
        return ((op.attributes["ordinal"].value, shift),)
    if op and op.name == "arith.shli":
        return _words(op.operands[0], shift + (walk.constant(op.operands[1]) or 0))
    if op and op.name in _ASSEMBLING:
        return tuple(word for operand in op.operands for word in _words(operand, shift))
    return ()


def _end(subspan: Subspan) -> int:
    return subspan.offset + ceil_div(prod(subspan.shape) * _bits(subspan.element), 8)


def _bits(element: str) -> int:
    return (
        128 if element.startswith("complex") else 64 if element == "index" else bit_width(element)
    )


class _Chooser:
    def __init__(self, function: ir.Operation) -> None:
        ops = list(sizes.nested(function))
        ordinals = [op.attributes["ordinal"].value for op in ops if op.name == PUSH_CONSTANT]
        self._count = max(ordinals, default=-1) + 1
        self._sizer = Sizer(function, ())
        self._subspans = [op for op in ops if op.name == SUBSPAN]
        self._assumptions: dict[Words, Assumption] = {}
        for op in ops:
            for value, assumption in _assumptions_of(op):
                if words := _words(value):
                    self._assumptions.setdefault(words, assumption)
        size_ordinals = {n for op in ops for size in _sizes_of(op) for n in ordinals_behind(size)}
        self._sizes = [words for words in self._assumptions if words[0][0] in size_ordinals]

    def choose(self, target: Callable[[Words, Assumption], int]) -> Constants:
        values = {words: assumption.nearest(0) for words, assumption in self._assumptions.items()}
        for words in self._sizes:
            values[words] = self._assumptions[words].nearest(
                target(words, self._assumptions[words])
            )
        if self._sizes:
            values = self._with_offsets(self._repaired(values))
        return self._constants(values)

    def _constants(self, values: Values) -> Constants:
        constants = [0] * self._count
        for words, value in values.items():
            for ordinal, shift in words:
                constants[ordinal] = (value >> shift) % 2**32
        return tuple(constants)

    def _requirements(self, values: Values) -> list[requirements.Requirement]:
        return requirements.of_function(self._sizer.at(self._constants(values)))

    def _repaired(self, values: Values) -> Values:
        """Meets one broken requirement at a time, by raising a size where that can do it."""
        for _ in range(_MOST_REPAIRS):
            stated = self._requirements(values)
            broken = next(
                (n for n, requirement in enumerate(stated) if not requirement.holds), None
            )
            if broken is None:
                return values
            repairs = dict(self._repairs(values, broken, stated[broken].excess))
            if not repairs:
                break
            values = repairs[min(repairs)]
        raise NotRun("no sizes were found on which its ops agree; --input can give them")

    def _repairs(
        self, values: Values, broken: int, excess: int
    ) -> Iterator[tuple[tuple[bool, bool, int], Values]]:
        """Each change of one size that goes towards the requirement, after its rank."""
        for words in self._sizes:
            assumption, size = self._assumptions[words], values[words]
            step = _PROBE * assumption.divisor
            slope = self._requirements(values | {words: size + step})[broken].excess - excess
            if not slope:
                continue
            change = ceil_div(abs(excess) * step, abs(slope))
            if (excess > 0) == (slope > 0):
                wanted = (size - change) // assumption.divisor * assumption.divisor
            else:
                wanted = size + change
            if (moved := assumption.nearest(max(wanted, 1))) != size:
                after = self._requirements(values | {words: moved})
                left = sum(not requirement.holds for requirement in after)
                yield (moved < size, not after[broken].holds, left), values | {words: moved}

    def _with_offsets(self, values: Values) -> Values:
        """Puts each tensor whose offset is free after the others of its binding."""
        free: dict[Words, list[ir.Operation]] = {}
        ends: dict[int, int] = {}
        sizer = self._sizer.at(self._constants(values))
        for op in self._subspans:
            subspan = sizer.subspan(op)
            has_offset = op.attributes["operandSegmentSizes"][0]
            ordinals = ordinals_behind(op.operands[0]) if has_offset else set()
            words = next((words for words in self._assumptions if words[0][0] in ordinals), None)
            if words and words not in self._sizes and not _is_fixed(self._assumptions[words]):
                free.setdefault(words, []).append(op)
            else:
                ends[subspan.binding] = max(ends.get(subspan.binding, 0), _end(subspan))
        for words, ops in free.items():
            subspans, assumption = list(map(sizer.subspan, ops)), self._assumptions[words]
            start = max(ends.get(subspan.binding, 0) for subspan in subspans)
            aligned = assumption._replace(divisor=lcm(assumption.divisor, _ALIGNMENT))
            values = values | {words: aligned.nearest(start)}
            for subspan in subspans:
                ends[subspan.binding] = _end(subspan._replace(offset=values[words]))
        return values


def _is_fixed(assumption: Assumption) -> bool:
    return assumption.least == assumption.most


def _assumptions_of(op: ir.Operation) -> Iterator[tuple[ir.Value, Assumption]]:
    if op.name == "util.assume.int":  # it lists what each call passes: take the first call's
        for value, calls in zip(op.operands, op.attributes["assumptions"], strict=True):
            yield value, assumption_in(str(calls[0])) if len(calls) else _ANY
    elif op.name == "arith.bitcast":
        with suppress(KeyError):
            bits = _HALF[str(op.results[0].type)]
            yield op.operands[0], Assumption(bits, bits, 1)
    elif op.name in (SUBSPAN, WORKLOAD_ORDINAL):
        yield from ((operand, _ANY) for operand in op.operands)


def _sizes_of(op: ir.Operation) -> list[ir.Value]:
    if op.name == SUBSPAN:
        return list(op.operands)[op.attributes["operandSegmentSizes"][0] :]
    return list(op.operands) if op.name == WORKLOAD_ORDINAL else []
