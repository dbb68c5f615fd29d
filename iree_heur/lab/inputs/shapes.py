"""Matmuls and convolutions as people write them down."""

from math import prod
from string import ascii_lowercase
from typing import Literal, NamedTuple

from iree_heur.lab.inputs.contraction import SCALE, Axis, Contraction, Operand, plain
from iree_heur.model.problem import Problem, Sizes, Types, bit_width
from iree_heur.model.target import Target
from iree_heur.support.errors import HeurError, suggestion

MAX_SIZE = 2**31 - 1
MAX_ELEMENTS = 2**48
SCALE_BLOCK = 32
_SCALED = {"mxfp4": "f4E2M1FN", "mxfp8": "f8E4M3FN"}
_SPELLINGS = {
    "f16": "fp16 half float16 f16_r",
    "bf16": "bfloat16 bfp16 bf16_r",
    "f32": "fp32 float float32 single f32_r",
    "f64": "fp64 double float64 f64_r",
    "i8": "int8 s8 si8 i8_r",
    "i32": "int32 s32 si32 i32_r",
    "f8": "fp8 float8",  # the target's own E4M3
    "f8E4M3FN": "float8_e4m3fn e4m3",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E5M2": "float8_e5m2 e5m2 bf8",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
    "mxfp4": "f4e2m1fn fp4 mxf4",
    "mxfp8": "mxf8",
}
TYPES = {
    word: name for name, others in _SPELLINGS.items() for word in (name.lower(), *others.split())
}


def element_type(word: str) -> str:
    name = TYPES.get(word.strip().lower().removeprefix("torch."))
    if name is None:
        raise HeurError(f"unknown type '{word}'; {suggestion(word, TYPES)}")
    return name


def _types(dtype: str, acc: str, target: Target | None) -> Types:
    if dtype in _SCALED:
        return Types(_SCALED[dtype], _SCALED[dtype], "f32", SCALE, SCALE)
    if dtype == "f8":
        dtype = "f8E4M3FNUZ" if target and target.family == "cdna3" else "f8E4M3FN"
    wide = "i32" if dtype[0] == "i" else "f64" if dtype == "f64" else "f32"
    return Types(dtype, dtype, acc or wide)


def _check(contraction: Contraction, sizes: Sizes) -> None:
    if max(sizes) > MAX_SIZE:
        raise HeurError(f"a size is past the limit of {MAX_SIZE:,}")
    if min(sizes) < 1:
        raise HeurError(f"sizes start at 1, not {min(sizes)}")
    if prod(contraction.bounds) > MAX_ELEMENTS and any(
        prod(contraction.shape(i)) > MAX_ELEMENTS for i in range(len(contraction.operands))
    ):
        raise HeurError(f"an operand is past the limit of {MAX_ELEMENTS:,} elements")
    lhs, acc = contraction.types.lhs, contraction.types.acc
    for narrow in filter(None, (lhs, contraction.result)):
        fits = narrow == acc or bit_width(narrow) < bit_width(acc)
        if not fits or (narrow[0] == "i") != (acc[0] == "i"):
            raise HeurError(f"{narrow} does not go with an accumulator of {acc}")


class Matmul(NamedTuple):
    m: int
    n: int
    k: int
    dtype: str = "f16"
    batch: int = 1
    transpose_a: bool = False  # A is K x M
    transpose_b: bool = False  # B is N x K, as it always is when scaled
    accumulate: bool = False
    acc: str = ""
    result: str = ""

    def __str__(self) -> str:
        sizes = (self.batch,) * (self.batch != 1) + self[:3]
        traits = {"tA": self.transpose_a, "tB": self.transpose_b, "+=": self.accumulate}
        words = ["x".join(map(str, sizes)), self.dtype, *filter(traits.get, traits)]
        return " ".join(words + _type_words(self.acc, self.result))

    def checked(self) -> "Matmul":
        if self.dtype in _SCALED and (self.k % SCALE_BLOCK or self.transpose_a):
            raise HeurError(f"{self.dtype} needs K a multiple of {SCALE_BLOCK}, and A as M x K")
        _check(self.contraction(None), (*self[:3], self.batch))
        return self

    def contraction(self, target: Target | None) -> Contraction:
        types = _types(self.dtype, self.acc, target)
        if types.lhs_scale:
            bounds: Sizes = (self.batch, self.m, self.n, self.k // SCALE_BLOCK, SCALE_BLOCK)
            return Contraction(bounds, _SCALED_OPERANDS, types, self.accumulate, self.result)
        operands = _LHS[self.transpose_a], _RHS[self.transpose_b], _RESULT
        return Contraction((self.batch, *self[:3]), operands, types, self.accumulate, self.result)


_LHS, _RHS, _RESULT = (
    (plain(0, 1, 3), plain(0, 3, 1)),
    (plain(0, 3, 2), plain(0, 2, 3)),
    plain(0, 1, 2),
)
_SCALED_OPERANDS = (plain(0, 1, 3, 4), plain(0, 2, 3, 4), _LHS[0], _RHS[1], _RESULT)


def _type_words(acc: str, result: str) -> list[str]:
    return [f"acc={acc}"] * bool(acc) + [f"out={result}"] * bool(result)


class Conv(NamedTuple):
    """Sizes are those of the forward convolution, whichever way it runs."""

    batch: int
    channels: int
    image: Sizes  # of the input, before padding
    filters: int
    window: Sizes
    padding: Sizes
    stride: Sizes
    dilation: Sizes
    dtype: str = "f16"
    groups: int = 1
    direction: Literal["forward", "data", "weights"] = "forward"
    # Of input, filter and output: N is the batch or the filters, C the channels, S the space.
    layouts: tuple[str, str, str] = ("NSC", "NSC", "NSC")
    accumulate: bool = False
    acc: str = ""
    result: str = ""

    def __str__(self) -> str:
        def sizes(*values: int) -> str:
            return "x".join(map(str, values))

        words = [f"conv {sizes(self.batch, *self.image, self.channels)}"]
        words.append(f"by {sizes(self.filters, *self.window)} {self.dtype}")
        for label, values, usual in zip("psd", self[5:8], (0, 1, 1), strict=True):
            words += [label + sizes(*(values if len(set(values)) > 1 else values[:1]))] * (
                set(values) != {usual}
            )
        words += [f"g{self.groups}"] * (self.groups > 1)
        words += [f"{self.direction}-gradient"] * (self.direction != "forward")
        space = "DHW"[-len(self.image) :]
        words += ["/".join(self.layouts).replace("S", space)] * (set(self.layouts) != {"NSC"})
        return " ".join(words + ["+="] * self.accumulate + _type_words(self.acc, self.result))

    @property
    def output(self) -> Sizes:
        spatial = zip(
            self.image, self.window, self.padding, self.stride, self.dilation, strict=True
        )
        return tuple((i + 2 * p - d * (w - 1) - 1) // s + 1 for i, w, p, s, d in spatial)

    def checked(self) -> "Conv":
        sizes = (self.batch, self.channels, self.filters, self.groups, *self.image, *self.window)
        sizes += (*self.stride, *self.dilation, *(pad + 1 for pad in self.padding))
        if min(sizes) >= 1 and max(sizes) <= MAX_SIZE:
            if self.channels % self.groups or self.filters % self.groups:
                raise HeurError(f"{self.groups} groups do not divide the channels and the filters")
            if min(self.output) < 1:
                raise HeurError("the window is larger than the padded image")
            if self.dtype in _SCALED:
                raise HeurError(f"there is no {self.dtype} convolution")
        _check(self.contraction(None) if min(sizes) >= 1 else _EMPTY, sizes)
        return self

    def contraction(self, target: Target | None) -> Contraction:
        """The convolution itself. Padding, zero insertion and filter flips are other dispatches."""
        space = range(len(self.image))
        outer, inner = [f"o{i}" for i in space], [f"w{i}" for i in space]
        backward = self.direction == "data"
        sizes = {"n": self.batch, "g": self.groups}
        sizes |= {"c": self.channels // self.groups, "f": self.filters // self.groups}
        sizes |= zip(
            outer + inner, (self.image if backward else self.output) + self.window, strict=True
        )
        strides = (1,) * len(space) if backward else self.stride
        sliding = [[(outer[i], strides[i]), (inner[i], self.dilation[i])] for i in space]

        def axes(
            layout: str, n: str, c: str, spatial: list[list[tuple[str, int]]]
        ) -> list[list[tuple[str, int]]]:
            parts = {"N": [[(x, 1)] for x in n], "C": [[(x, 1)] for x in c], "S": spatial}
            return [axis for letter in layout for axis in parts[letter]]

        still = [[(name, 1)] for name in outer]
        x = axes(self.layouts[0], "n", "gc", still if backward else sliding)
        w = axes(self.layouts[1], "gf", "c", [[(name, 1)] for name in inner])
        y = axes(self.layouts[2], "n", "gf", sliding if backward else still)
        named = {"forward": (x, w, y), "data": (y, w, x), "weights": (x, y, w)}[self.direction]
        order = list(dict.fromkeys(axis[0][0] for axis in named[2] + named[1]))

        def numbered(axis: list[tuple[str, int]]) -> Axis:
            return tuple(sorted((order.index(name), step) for name, step in axis))

        operands = tuple(tuple(map(numbered, operand)) for operand in named)
        bounds = tuple(sizes[name] for name in order)
        return Contraction(
            bounds, operands, _types(self.dtype, self.acc, target), self.accumulate, self.result
        )


class Einsum(NamedTuple):
    """Any other contraction, such as a dispatch's root op. Parallel loops come first."""

    operands: tuple[Operand, ...]  # LHS, RHS, their scales if any, and the result
    bounds: Sizes
    dtype: str = "f16"
    accumulate: bool = False
    acc: str = ""
    result: str = ""

    def __str__(self) -> str:
        def index(axis: Axis) -> str:
            return "+".join(f"{step if step > 1 else ''}{ascii_lowercase[at]}" for at, step in axis)

        *inputs, output = (".".join(map(index, operand)) for operand in self.operands)
        words = ["einsum", f"{','.join(inputs)}->{output}", "x".join(map(str, self.bounds))]
        words += [self.dtype, *["+="] * self.accumulate]
        return " ".join(words + _type_words(self.acc, self.result))

    def checked(self) -> "Einsum":
        used = {loop for operand in self.operands[:2] for axis in operand for loop, _ in axis}
        every = {loop for operand in self.operands for axis in operand for loop, _ in axis}
        if not used == every == set(range(len(self.bounds))):
            raise HeurError("the inputs must use one letter for each size, from a on")
        if sorted(self.operands[-1]) != list(plain(*range(len(self.operands[-1])))):
            raise HeurError("the result must be indexed by the first letters, once each")
        if len(self.operands) != (5 if self.dtype in _SCALED else 3):
            raise HeurError(f"{len(self.operands) - 1} inputs do not suit {self.dtype}")
        _check(self.contraction(None), self.bounds)
        return self

    def contraction(self, target: Target | None) -> Contraction:
        types = _types(self.dtype, self.acc, target)
        return Contraction(self.bounds, self.operands, types, self.accumulate, self.result)


def einsum_of(operands: tuple[Operand, ...], problem: Problem) -> Einsum:
    types = problem.types
    scaled = {element: name for name, element in _SCALED.items() if types.lhs_scale}
    dtype = element_type(scaled.get(types.lhs, types.lhs))
    acc = "" if types.acc == _types(dtype, "", None).acc else types.acc
    return Einsum(operands, problem.bounds, dtype, problem.reads_init, acc).checked()


_EMPTY = Contraction((), (), Types("", "", ""))
Shape = Matmul | Conv | Einsum
