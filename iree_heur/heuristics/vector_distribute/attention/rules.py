"""The tables `[attention]` and `[attention_reduction]`. `upstream.toml` documents each key."""

from typing import Annotated, NamedTuple

from iree_heur.heuristics.rules import CountOrOff, Fraction, Range, TypeName
from iree_heur.heuristics.vector_distribute.tiling import TileSeeds


class Crowded(NamedTuple):
    share: Fraction
    types: tuple[TypeName, ...]
    masked: bool
    cross: bool


class MmaRules(NamedTuple):
    seeds: TileSeeds
    skinny: CountOrOff
    virtual: bool
    sparse: bool
    even_copies: bool
    query_registers: Fraction
    score_registers: Fraction
    copy_registers: Fraction
    crowded: Crowded


class ReductionSeeds(NamedTuple):
    subgroups: Annotated[int, Range(1, 64)]
    key_vectors: Annotated[int, Range(1, 256)]
    value_vectors: Annotated[int, Range(1, 256)]
    load_bits: Annotated[int, Range(8, 1024)]


class ReductionRules(NamedTuple):
    seeds: ReductionSeeds
    lane_for_each_subgroup: bool
    whole_steps: bool
    whole_columns: bool
