"""The one place that reaches into private modules of IREE's bindings.

The public `dialects.linalg` and `dialects.iree_gpu` re-export these functions, but take as long to
import as `iree-opt` takes to run.
"""

from functools import cache
from typing import Any

from iree.compiler._mlir_libs import _ireeCompilerDialects, _mlir, _mlirDialectsLinalg
from iree.compiler.api import Session

linalg: Any = _mlirDialectsLinalg
codegen: Any = _ireeCompilerDialects.iree_codegen
gpu: Any = _ireeCompilerDialects.iree_gpu


@cache
def session() -> Any:
    """Its context knows every dialect that the tools know; a plain `Context` does not."""
    return Session()


def skip_op_classes() -> None:
    """Stops the bindings from importing a dialect's Python classes. Not for a user's process."""
    _mlir.globals.dialect_search_modules = []
