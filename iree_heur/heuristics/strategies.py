"""The strategies, in the order in which IREE tries them."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from iree_heur.heuristics.setting import Namespace
from iree_heur.heuristics.strategy import Strategy

# By name, so that a module loads only when a dispatch gets as far as it.
_ORDER = (
    "simt.untiled.SingleWorkgroup",
    "simt.untiled.NoRoot",
    "data_tiled.strategy.DataTiled",
    "tile_and_fuse.matmul.Matmul",
    "tile_and_fuse.direct_conv.DirectConvolution",
    "tile_and_fuse.igemm.ImplicitGemm",
    "simt.untiled.CustomOp",  # only those above may look inside it
    "tile_and_fuse.elementwise.strategy.Forced",
    "vector_distribute.gemm.strategy.DistributedGemm",
    "vector_distribute.attention.mma.AttentionWithMma",
    "vector_distribute.attention.reduction.AttentionByReduction",
    "simt.matmul.Matmul",
    "tile_and_fuse.elementwise.strategy.OuterReduction",
    "vector_distribute.reduction.strategy.Reduction",
    "simt.convolution.OnTileAndFuse",
    "simt.convolution.Convolution",
    "simt.transpose.Transpose",
    "tile_and_fuse.elementwise.strategy.Generic",
    "simt.fft.Fft",
    "simt.sort.Sort",
    "tile_and_fuse.elementwise.strategy.ArgCompare",
    "simt.winograd.Winograd",
    "simt.scatter.Scatter",
    "tile_and_fuse.elementwise.strategy.Other",
    "simt.catch_all.CatchAll",
)


@cache
def _load(path: str) -> Strategy[Any, Any, Any]:
    module, _, name = path.rpartition(".")
    strategy: Strategy[Any, Any, Any] = getattr(import_module(f"{__package__}.{module}"), name)()
    return strategy


def strategies() -> Iterator[Strategy[Any, Any, Any]]:
    return map(_load, _ORDER)


@cache
def namespaces() -> dict[str, Namespace[Any, Any]]:
    return {each.namespace.name: each.namespace for each in strategies() if each.namespace}
