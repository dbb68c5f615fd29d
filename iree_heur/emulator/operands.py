"""Turns an instruction's operands into functions that read and write them.

A vector reads as [wave, lane], a scalar as [wave, 1] and a constant as [1, 1]. A 16-bit float
reads as float32 and is rounded when written. The kind `mask` is one bool for each lane.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from iree_heur.emulator import formats
from iree_heur.emulator.assembly import Instruction
from iree_heur.emulator.errors import NotRun
from iree_heur.emulator.formats import DTYPES, Array, size_of
from iree_heur.emulator.waves import AGPRS, EXEC, FLAT_SCRATCH, M0, NULL, TTMP, VCC, Waves, unpacked

Reader = Callable[[], Array]
Writer = Callable[[Array], object]

_REGISTER = re.compile(r"(v|a|s|ttmp)(?:(\d+)|\[(\d+):(\d+)\])(?:\.([lh]))?")
_FLOAT_MODIFIER = re.compile(r"(neg|abs)\((.*)\)|\|(.*)\||-([^\d].*)")
_PAIRS = {"vcc": VCC, "exec": EXEC, "flat_scratch": FLAT_SCRATCH}
_NAMED = {"m0": (M0, 1)} | {
    name + suffix: (first + skip, count)
    for name, first in _PAIRS.items()
    for suffix, skip, count in (("", 0, 2), ("_lo", 0, 1), ("_hi", 1, 1))
}


class Register(NamedTuple):
    is_vector: bool
    first: int
    length: int
    half: int | None = None


class Form:
    """An instruction being decoded. A modifier that nothing takes is one that is not known."""

    def __init__(self, instruction: Instruction, waves: Waves) -> None:
        self.mnemonic, self.operands = instruction.mnemonic, instruction.operands
        self.line, self.waves = instruction.line, waves
        self.left = dict(instruction.modifiers)

    def flag(self, name: str) -> bool:
        return self.left.pop(name, None) is not None

    def number(self, name: str, default: int = 0) -> int:
        return int(self.left.pop(name), 0) if name in self.left else default

    def numbers(self, name: str, default: int = 0) -> list[int]:
        """A list such as `op_sel:[1,0]`, made long enough for any instruction."""
        given = re.findall(r"\d+", self.left.pop(name, ""))
        return [*map(int, given), *[default] * 4]

    def finish(self) -> None:
        if self.left:
            raise NotRun(f"unknown modifier {min(self.left)} of {self.mnemonic}")


@cache
def register(text: str) -> Register | None:
    if text in _NAMED:
        return Register(False, *_NAMED[text])
    match = _REGISTER.fullmatch(text)
    if match is None:
        return None
    first, last = int(match[2] or match[3]), int(match[2] or match[4])
    start = {"a": AGPRS, "ttmp": TTMP}.get(match[1], 0)
    half = "lh".index(match[5]) if match[5] else None
    return Register(match[1] in "va", start + first, last - first + 1, half)


def vectors(waves: Waves, text: str) -> Array:
    """A view of a run of vector registers: [register, wave, lane]."""
    found = register(text)
    if found is None or not found.is_vector:
        raise NotRun(f"unknown vector operand {text}")
    return waves.vectors[found.first : found.first + found.length]


def scalars(waves: Waves, text: str) -> Array:
    """A view of a run of scalar registers: [wave, register]."""
    found = register(text)
    if found is None or found.is_vector:
        raise NotRun(f"unknown scalar operand {text}")
    return waves.scalars[:, found.first : found.first + found.length]


@cache
def constant(text: str, kind: str) -> Array:
    size = size_of(kind)
    if re.fullmatch(r"-?\d+\.\d+", text):
        as_float = kind if kind == "bf16" else f"f{8 * size}"
        return formats.viewed(np.full((1, 1), float(text), DTYPES[as_float]), kind)
    if not re.fullmatch(r"-?(0x[\da-f]+|\d+)|null|off", text):
        raise NotRun(f"unknown operand {text}")
    value = 0 if text in ("null", "off") else int(text, 0)
    if kind == "f64" and text.startswith("0x") and value < 2**32:
        value <<= 32  # a literal is a double's high half
    return formats.viewed(np.full((1, 1), value % 256**size, f"u{size}"), kind)


def float_modifiers(text: str) -> tuple[str, bool, bool]:
    """The bare operand, whether its absolute value is taken, and whether that is negated."""
    absolute = negated = False
    while match := _FLOAT_MODIFIER.fullmatch(text):
        absolute |= match[1] == "abs" or match[3] is not None
        negated |= match[1] == "neg" or match[4] is not None
        text = match[2] or match[3] or match[4]
    return text, absolute, negated


def with_signs(read: Reader, absolute: bool, negated: bool) -> Reader:
    """These act on the sign bit, whatever the type."""
    if not (absolute or negated):
        return read

    def signed() -> Array:
        value = read()
        raw = value.view(f"u{value.itemsize}")
        sign = raw.dtype.type(1 << (8 * value.itemsize - 1))
        if absolute:
            raw = raw & ~sign
        return (raw ^ sign if negated else raw).view(value.dtype)

    return signed


def reader(waves: Waves, text: str, kind: str, half: int = 0) -> Reader:
    if kind == "mask":
        return _mask_reader(waves, text)
    bare, absolute, negated = float_modifiers(text)
    if kind in ("f16", "bf16"):
        codes, table = _plain_reader(waves, bare, kind, half), formats.values(kind)
        return with_signs(lambda: table.take(codes().view(np.uint16)), absolute, negated)
    return with_signs(_plain_reader(waves, bare, kind, half), absolute, negated)


def _plain_reader(waves: Waves, text: str, kind: str, half: int) -> Reader:
    found = register(text)
    if found is None:
        value = constant(text, "u32").view(DTYPES[kind])[:, 1:] if half else constant(text, kind)
        return lambda: value
    if found.is_vector and size_of(kind) == 8:
        low, high = waves.vectors[found.first : found.first + 2]
        return lambda: (high.astype(np.uint64) << np.uint64(32) | low).view(DTYPES[kind])
    view = _view(waves, found, kind, half)
    return lambda: view


def _view(waves: Waves, found: Register, kind: str, half: int) -> Array:
    if found.is_vector:
        words = waves.vectors[found.first]
    else:
        words = waves.scalars[:, found.first : found.first + max(size_of(kind) // 4, 1)]
    typed: Array = words.view(DTYPES[kind])
    if size_of(kind) == 2:
        return typed[:, half if found.half is None else found.half :: 2]
    return typed


def _mask_reader(waves: Waves, text: str) -> Reader:
    found = register(text)
    if found is None:
        raw = constant(text, f"u{waves.width}").view(np.uint8)
    else:
        raw = waves.mask_bytes(found.first)
    return lambda: unpacked(raw)


def writer(waves: Waves, text: str, kind: str, half: int = 0) -> Writer:
    """Writes the lanes that are on; or, of a scalar register, the waves that are running."""
    found = Register(False, NULL, 2) if text == "null" else register(text)
    if found is None:
        raise NotRun(f"unknown operand {text}")
    if not found.is_vector:
        return _scalar_writer(waves, found, kind)
    if size_of(kind) == 8:
        low, high = waves.vectors[found.first : found.first + 2]

        def write_pair(value: Array) -> None:
            raw = value.astype(DTYPES[kind]).view(np.uint64)
            np.copyto(low, raw, "unsafe", waves.where_on)
            np.copyto(high, raw >> np.uint64(32), "unsafe", waves.where_on)

        return write_pair
    view = _view(waves, found, kind, half)
    return lambda value: np.copyto(view, value, "unsafe", waves.where_on)


def _scalar_writer(waves: Waves, found: Register, kind: str) -> Writer:
    view = waves.mask_bytes(found.first) if kind == "mask" else _view(waves, found, kind, 0)
    is_exec = found.first in (EXEC, EXEC + 1)

    def write(value: Array) -> None:
        if kind == "mask":  # lanes that are off give 0
            value = np.packbits(value & waves.lanes, axis=1, bitorder="little")
        np.copyto(view, value, "unsafe", waves.where_running)
        if is_exec:
            waves.exec_changed()

    return write
