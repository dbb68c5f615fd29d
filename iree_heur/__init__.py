"""IREE's GPU tile heuristics as a Python MLIR pass. `__all__` is the public API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from iree_heur.api import candidates, compile_model, write_spec
    from iree_heur.ir.passes.select_lowering_strategy import SelectLoweringStrategy
    from iree_heur.policy.loading import load_policy
    from iree_heur.support.errors import Declined, HeurError, PolicyError

# Loaded on first use, so that `import iree_heur` does not load MLIR.
_HOMES = {
    "Declined": "support.errors",
    "HeurError": "support.errors",
    "PolicyError": "support.errors",
    "SelectLoweringStrategy": "ir.passes.select_lowering_strategy",
    "candidates": "api",
    "compile_model": "api",
    "load_policy": "policy.loading",
    "write_spec": "api",
}
__all__ = [
    "Declined",
    "HeurError",
    "PolicyError",
    "SelectLoweringStrategy",
    "candidates",
    "compile_model",
    "load_policy",
    "write_spec",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'iree_heur' has no attribute '{name}'")
    return getattr(import_module(f"iree_heur.{_HOMES[name]}"), name)
