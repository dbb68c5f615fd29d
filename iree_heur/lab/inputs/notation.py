"""A shape as one line of text: the inverse of `str(shape)`."""

import re
from functools import lru_cache
from math import prod
from typing import Any

from iree_heur.lab.inputs.contraction import Operand
from iree_heur.lab.inputs.shapes import MAX_SIZE, TYPES, Conv, Einsum, Matmul, Shape, element_type
from iree_heur.model.problem import Sizes
from iree_heur.support.errors import HeurError, suggestion

SIZES = r"\d+(?:\s*[x×X*]\s*\d+)*"
_FORMS = {
    "matmul": re.compile(rf"({SIZES})(?:[x:_,]|\s+|$)(.*)"),
    "conv": re.compile(rf"conv\s+({SIZES})\s+by\s+({SIZES})(.*)"),
    "einsum": re.compile(rf"einsum\s+([\w.,+]+)->([\w.]+)\s+({SIZES})(.*)"),
}
_SWITCHES: dict[str, tuple[str, object]] = {
    "ta": ("transpose_a", True),
    "tb": ("transpose_b", True),
    "+=": ("accumulate", True),
    "accumulate": ("accumulate", True),
    "data-gradient": ("direction", "data"),
    "weights-gradient": ("direction", "weights"),
}
_SPATIAL = {"p": "padding", "s": "stride", "d": "dilation"}


def parse(text: str, dtype: str = "f16") -> Shape:
    """`dtype` serves where the text names none."""
    kind = next((name for name in ("conv", "einsum") if text.strip().startswith(name)), "matmul")
    match = _FORMS[kind].fullmatch(text.strip())
    if match is None:
        raise HeurError(f"'{text.strip()[:80]}' is not a shape such as 4096x1024x512")
    *parts, words = match.groups()
    traits = {"dtype": dtype, **_traits(words)}
    fields = {"matmul": Matmul._fields, "conv": Conv._fields, "einsum": Einsum._fields}[kind]
    if foreign := traits.keys() - set(fields):
        raise HeurError(f"a {kind} has no {min(foreign)}")
    make = _matmul if kind == "matmul" else _conv if kind == "conv" else _einsum
    return make(parts, traits).checked()


def is_trait(word: str) -> bool:
    """Whether the word can follow a matmul's sizes."""
    return word.lower().partition("=")[0] in {*TYPES, *_SWITCHES, "acc", "out", "+"}


def whole(digits: str) -> int:
    if len(digits) > 18:
        raise HeurError(f"a size is past the limit of {MAX_SIZE:,}")
    return int(digits)


def layout(name: str) -> str:
    """`NSC` from `NHWC`. A filter's layout may use F or K for N, and the window's own letters."""
    letters = re.sub("[FKO]", "N", name.upper()).replace("I", "C")
    short = re.sub("D?H?W|Z?Y?X|RS", "S", letters)
    if sorted(short) != ["C", "N", "S"]:
        raise HeurError(f"unknown layout '{name}'; write one such as NHWC, NCHW or HWCF")
    return short


def _sizes(text: str) -> Sizes:
    return tuple(map(whole, re.findall(r"\d+", text)))


@lru_cache(maxsize=256)
def _traits(words: str) -> dict[str, Any]:
    traits: dict[str, Any] = {}
    for word in words.replace(",", " ").split():
        key, _, value = word.lower().partition("=")
        if word.lower() in _SWITCHES:
            traits.update([_SWITCHES[word.lower()]])
        elif key in ("acc", "out"):
            traits["result" if key == "out" else key] = element_type(value)
        elif re.fullmatch(r"g\d+", key):
            traits["groups"] = whole(key[1:])
        elif key in TYPES and not (key == "s8" and "dtype" in traits):
            traits["dtype"] = TYPES[key]
        elif re.fullmatch(rf"[psd]{SIZES}", key):
            traits[_SPATIAL[key[0]]] = _sizes(key)
        elif word.count("/") == 2:
            traits["layouts"] = tuple(map(layout, word.split("/")))
        else:
            raise HeurError(
                f"unknown type or trait '{word}'; {suggestion(word, [*TYPES, *_SWITCHES])}"
            )
    return traits


def _matmul(parts: list[str], traits: dict[str, Any]) -> Matmul:
    sizes = _sizes(parts[0])
    if len(sizes) not in (3, 4):
        raise HeurError(f"'{parts[0][:80]}' is neither MxNxK nor BxMxNxK")
    *batch, m, n, k = sizes
    return Matmul(m, n, k, batch=prod(batch), **traits)


def _conv(parts: list[str], traits: dict[str, Any]) -> Conv:
    data, (filters, *window) = map(_sizes, parts)
    rank = len(window)
    if not 1 <= rank <= 3 or len(data) != rank + 2:
        raise HeurError(
            "a convolution is written as conv NxHxWxC by FxYxX, with 1 to 3 spatial sizes"
        )
    for field, usual in zip(_SPATIAL.values(), (0, 1, 1), strict=True):
        values = traits.get(field, (usual,))
        if len(values) not in (1, rank):
            raise HeurError(f"the {field} needs 1 or {rank} numbers")
        traits[field] = values * (rank // len(values))
    return Conv(data[0], data[-1], data[1:-1], filters, tuple(window), **traits)


def _einsum(parts: list[str], traits: dict[str, Any]) -> Einsum:
    operands = tuple(map(_operand, [*parts[0].split(","), parts[1]]))
    return Einsum(operands, _sizes(parts[2]), **traits)


def _operand(text: str) -> Operand:
    term = r"([1-9]\d{0,5})?([a-z])"
    if not re.fullmatch(rf"{term}([.+]{term})*", text):
        raise HeurError(f"'{text}' is not a list of indices such as a.2b+d.e")
    return tuple(
        tuple((ord(letter) - ord("a"), int(step or 1)) for step, letter in re.findall(term, axis))
        for axis in text.split(".")
    )
