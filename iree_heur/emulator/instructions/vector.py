"""Decodes the vector ALU's encodings: plain, with `op_sel`, SDWA, DPP and dual issue."""

import re
from collections.abc import Callable

import numpy as np

from iree_heur.emulator import formats, operands
from iree_heur.emulator.errors import NotRun
from iree_heur.emulator.formats import DTYPES, Array, size_of
from iree_heur.emulator.instructions import lanes
from iree_heur.emulator.instructions.arithmetic import OPERATIONS, Function, Operation, wide
from iree_heur.emulator.operands import Form, Reader, Writer
from iree_heur.emulator.waves import Step

_ENCODING = re.compile(r"(_e32|_e64)?(_dpp|_sdwa)?$")
# The offset and width in bits of each part of a register that SDWA can name.
_PARTS = {
    "DWORD": (0, 32),
    **{f"WORD_{n}": (16 * n, 16) for n in range(2)},
    **{f"BYTE_{n}": (8 * n, 8) for n in range(4)},
}
_SATURATING = re.compile(r"v_(add|sub|subrev)(_nc)?_[iu](16|32)")


def without_encoding(mnemonic: str) -> str:
    return _ENCODING.sub("", mnemonic, 1)


def _is_half(kind: str) -> bool:
    return kind != "mask" and size_of(kind) == 2


def _sdwa_reader(form: Form, text: str, kind: str, part: str) -> Reader:
    offset, width = _PARTS[part]
    bare, absolute, negated = operands.float_modifiers(text)
    extends = bare.startswith("sext(")
    bare = bare.removeprefix("sext(").removesuffix(")")
    if part == "DWORD":
        return operands.reader(form.waves, bare if extends else text, kind)
    whole = operands.reader(form.waves, bare, "i32" if extends else "u32")

    def read() -> Array:
        value = (whole() << (32 - width - offset) >> (32 - width)).astype(f"u{size_of(kind)}")
        return formats.values(kind).take(value) if "f16" in kind else value.view(DTYPES[kind])

    return operands.with_signs(read, absolute, negated)


def _sdwa_writer(form: Form, text: str, kind: str) -> Writer:
    offset, width = _PARTS[form.left.pop("dst_sel", "DWORD")]
    unused = form.left.pop("dst_unused", "UNUSED_PAD")
    if unused not in ("UNUSED_PAD", "UNUSED_PRESERVE"):
        raise NotRun(f"unknown modifier dst_unused:{unused} of {form.mnemonic}")
    old, write = operands.reader(form.waves, text, "u32"), operands.writer(form.waves, text, "u32")
    part = np.uint32((2**width - 1) << offset)
    if unused == "UNUSED_PAD":
        return lambda value: write(formats.bits(value, kind) << offset & part)
    return lambda value: write(formats.bits(value, kind) << offset & part | old() & ~part)


def _writer(form: Form, text: str, kind: str, half: int, sources: int) -> Writer:
    if kind != "mask" and form.mnemonic.endswith("_sdwa"):
        return _sdwa_writer(form, text, kind)
    # CDNA's older 16-bit instructions clear the other half. The rest keep it.
    is_older = sources < 3 or "legacy" in form.mnemonic
    if _is_half(kind) and form.waves.program.is_cdna and is_older and not half:
        write = operands.writer(form.waves, text, "u32")
        return lambda value: write(formats.bits(value, kind))
    return operands.writer(form.waves, text, kind, half)


def _with_output_modifiers(form: Form, name: str, operation: Operation) -> Function:
    kind, function = operation.results[0], operation.function
    scale, clamps = form.number("mul", 1) / form.number("div", 1), form.flag("clamp")
    if not clamps:
        return function if scale == 1 else lambda *sources: function(*sources) * scale
    if kind[0] == "f":
        return lambda *sources: np.fmin(np.fmax(function(*sources) * scale, 0), 1)
    if not _SATURATING.fullmatch(name):
        raise NotRun(f"unknown modifier clamp of {form.mnemonic}")
    limits = np.iinfo(DTYPES[kind])
    return lambda *sources: np.clip(function(*map(wide, sources)), limits.min, limits.max)


def _parts(form: Form, operation: Operation) -> tuple[Function, list[Reader], list[Writer]]:
    name, (results, kinds, _) = without_encoding(form.mnemonic), operation
    texts = list(form.operands)
    if name.startswith("v_cmpx") and len(texts) == len(kinds):
        texts.insert(0, "null")
    if name == "v_dual_cndmask_b32":
        texts.append("vcc")
    targets, sources = texts[: len(results)], texts[len(results) :]
    if len(sources) == len(kinds) - 1:
        sources.append(targets[0])
    halves = form.numbers("op_sel") if any(map(_is_half, results + kinds)) else [0] * 4
    readers = []
    for at, (text, kind) in enumerate(zip(sources, kinds, strict=True)):
        if form.mnemonic.endswith("_sdwa") and at < 2:
            readers.append(_sdwa_reader(form, text, kind, form.left.pop(f"src{at}_sel", "DWORD")))
        else:
            readers.append(operands.reader(form.waves, text, kind, halves[at]))
    writers = [
        _writer(form, text, kind, halves[len(kinds)], len(kinds))
        for text, kind in zip(targets, results, strict=True)
    ]
    if name.startswith("v_cmpx"):
        named, mask = writers[0], operands.writer(form.waves, "exec", "mask")
        writers = [lambda value: (named(value), mask(value))]
    return _with_output_modifiers(form, name, operation), readers, writers


def _step(function: Function, readers: list[Reader], writers: list[Writer]) -> Step:
    write = writers[0]
    if len(writers) == 2:

        def step() -> None:
            result, carry = function(*[read() for read in readers])
            write(result)
            writers[1](carry)

        return step
    if len(readers) == 2:
        a, b = readers
        return lambda: write(function(a(), b()))
    return lambda: write(function(*[read() for read in readers]))


def decode_as(form: Form, operation: Operation) -> Step:
    function, readers, writers = _parts(form, operation)
    if form.mnemonic.endswith("_dpp"):
        return lanes.with_dpp(
            form, readers[0], lambda a: _step(function, [a, *readers[1:]], writers)
        )
    return _step(function, readers, writers)


def dual(first: Form, second: Form) -> Step:
    """Both halves read before either writes."""
    halves = []
    for form in (first, second):
        operation = OPERATIONS.get(form.mnemonic.replace("v_dual_", "v_"))
        if operation is None:
            raise NotRun(f"unknown instruction {form.mnemonic}")
        halves.append(_parts(form, operation))
        form.finish()
    (function, readers, (write,)), other = halves[0], _step(*halves[1])

    def step() -> None:
        result = function(*[read() for read in readers]).copy()
        other()
        write(result)

    return step


def _truth_table(form: Form) -> Step:
    table, kind = form.number("bitop3"), "u16" if "b16" in form.mnemonic else "u32"

    def function(a: Array, b: Array, c: Array) -> Array:
        result = np.zeros_like(a)
        for row in range(8):
            if table >> row & 1:
                result = result | (a if row & 4 else ~a) & (b if row & 2 else ~b) & (
                    c if row & 1 else ~c
                )
        return result

    return decode_as(form, Operation((kind,), (kind,) * 3, function))


def _mixed_sign_dot(form: Form) -> Step:
    kinds = [np.int8 if signed else np.uint8 for signed in form.numbers("neg_lo")]

    def function(a: Array, b: Array, c: Array) -> Array:
        left, right = (
            wide(x.copy()[..., None].view(t)) for x, t in zip((a, b), kinds, strict=False)
        )
        return np.asarray((left * right).sum(-1) + c)

    return decode_as(form, Operation(("i32",), ("u32", "u32", "i32"), function))


def _swap(form: Form) -> Step:
    kind = "u16" if "b16" in form.mnemonic else "u32"
    a, b = (operands.reader(form.waves, text, kind) for text in form.operands)
    write_a, write_b = (operands.writer(form.waves, text, kind) for text in form.operands)

    def step() -> None:
        old = a().copy()
        write_a(b())
        write_b(old)

    return step


DECODERS: dict[str, Callable[[Form], Step]] = {
    **dict.fromkeys(
        OPERATIONS, lambda form: decode_as(form, OPERATIONS[without_encoding(form.mnemonic)])
    ),
    "v_bitop3_b16": _truth_table,
    "v_bitop3_b32": _truth_table,
    "v_dot4_i32_iu8": _mixed_sign_dot,
    "v_swap_b16": _swap,
    "v_swap_b32": _swap,
}
