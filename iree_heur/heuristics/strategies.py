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
    "simt.fft.Fft",
    "simt.sort.Sort",
    "simt.winograd.Winograd",
    "simt.scatter.Scatter",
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
