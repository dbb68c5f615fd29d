"""What the GPU offers, as read from `#iree_gpu.target`."""

import re
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

from iree_heur.model.problem import Sizes

# The compiler can look a name up but cannot list them. Only the names are kept here.
_FAMILY_PATTERNS = {
    "cdna1": "gfx908",
    "cdna2": "gfx90a",
    "cdna3": "gfx94.",
    "cdna4": "gfx95.",
    "rdna3": "gfx11..",
    "rdna4": "gfx120.",
    "ampere": "sm_8[067]",
    "ada": "sm_89",
}
FAMILIES = tuple(_FAMILY_PATTERNS)
NVIDIA = "nvidia"  # the scope of all of that vendor's targets
ARCHITECTURES = (
    *("gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1101", "gfx1103", "gfx1150"),
    *("gfx1151", "gfx1200", "gfx1201", "gfx1250", "sm_80", "sm_86", "sm_87", "sm_89"),
    *("sm_120", "sm_121"),
)
SKUS = (
    *("mi100", "mi210", "mi250", "mi250x", "mi300a", "mi300x", "mi308x", "mi325x", "mi350x"),
    *("mi355x", "mi455x", "rx7700xt", "rx7800xt", "rx7900xt", "rx7900xtx", "v710", "w7700"),
    *("w7800", "w7900", "phoenix", "strix-point", "strix-halo", "r9700", "rx9060xt", "rx9070"),
    *("rx9070xt", "a100", "rtx3070", "rtx3070ti", "rtx3080", "rtx3080ti", "rtx3090"),
    *("rtx3090ti", "rtx4060", "rtx4070", "rtx4080", "rtx4090"),
)


class ThreadLayout(NamedTuple):
    """How one operand of an intrinsic lies over the lanes: axis = outer x thread x element."""

    outer: Sizes
    thread: Sizes
    strides: Sizes  # of the lane number, along each axis
    element: Sizes

    @property
    def shape(self) -> Sizes:
        return tuple(map(prod, zip(self.outer, self.thread, self.element, strict=True)))

    @property
    def per_lane(self) -> int:
        return prod(self.outer) * prod(self.element)

    @property
    def size(self) -> int:
        return self.per_lane * prod(self.thread)


@dataclass(frozen=True, eq=False, slots=True)
class Intrinsic:
    """One matrix instruction. Two are equal if they spell the same attribute."""

    name: str
    attribute: str
    m: int
    n: int
    k: int  # for a scaled intrinsic, in scale blocks
    types: tuple[str, str, str]
    subgroup_size: int
    layouts: tuple[ThreadLayout, ...]  # in operand order; the accumulator is last
    k_block: int = 0  # elements that share a scale
    batch: int = 0  # independent blocks of a block intrinsic
    sparse_unroll: int = 0  # K unrolling of a skinny intrinsic built on the sparse unit

    @property
    def k_elements(self) -> int:
        return self.k * (self.k_block or 1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Intrinsic) and self.attribute == other.attribute

    def __hash__(self) -> int:
        return hash(self.attribute)

    def __repr__(self) -> str:
        return self.name


class Chip(NamedTuple):
    compute_units: int
    bandwidth_tbps: float = 0.0
    tflops: tuple[tuple[str, float], ...] = ()  # by IREE's type names: fp16, int8, ...


@dataclass(frozen=True, eq=False)
class Target:
    arch: str
    sku: str
    chip: Chip | None
    subgroup_size: int
    max_threads: int
    shared_bytes: int
    intrinsics: tuple[Intrinsic, ...]  # in the compiler's order, which breaks ties
    scaled_intrinsics: tuple[Intrinsic, ...]
    with_virtual_intrinsics: tuple[Intrinsic, ...]  # `intrinsics`, and pairs of them along K
    dma_bits: Sizes
    shared_banks: int
    load_bits: int
    simds: int
    register_bits: int  # of one lane
    subgroup_sizes: Sizes  # all the choices, in the compiler's order
    max_workgroup_sizes: Sizes
    release: str  # of the IREE that describes it, such as 3.14

    @property
    def name(self) -> str:
        return self.sku or self.arch

    @property
    def is_nvidia(self) -> bool:
        return self.arch.startswith("sm_")

    @cached_property
    def family(self) -> str:
        matches = (f for f, arch in _FAMILY_PATTERNS.items() if re.fullmatch(arch, self.arch))
        return next(matches, self.arch)

    @cached_property
    def offered(self) -> frozenset[Intrinsic]:
        return frozenset(self.intrinsics + self.scaled_intrinsics)

    @cached_property
    def scopes(self) -> tuple[str, ...]:
        """The policy scopes that apply, from the weakest to the strongest."""
        vendor = NVIDIA if self.is_nvidia else ""
        names = ("default", vendor, self.family, self.arch, self.sku)
        return tuple(dict.fromkeys(filter(None, names)))

    @property
    def has_dma(self) -> bool:
        return self.arch.startswith("gfx95")

    def __repr__(self) -> str:
        return f"Target({self.name})"
