"""One dispatch as a module of its own, to compile with any config."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from iree.compiler import ir

from iree_heur.ir.private import session
from iree_heur.ir.read import structure, walk
from iree_heur.ir.write import Writer
from iree_heur.model.lowering import Lowering
from iree_heur.support.errors import HeurError

_CONTEXT = Lock()


def of(function: ir.Operation) -> str:
    """The function's executable with only its own variant, and public, so that it is kept."""
    _, _, variant, executable, *_ = walk.ancestors(function)
    body = variant.get_asm(use_local_scope=True, assume_verified=True)
    name = ir.FlatSymbolRefAttr.get(walk.symbol_name(executable), function.context)
    return f"hal.executable public {name} {{\n{body}\n}}\n"


def parse(content: bytes, path: str) -> ir.Module:
    try:
        with _CONTEXT:
            return ir.Module.parse(content, session().context)
    except ir.MLIRError as error:
        first = error.error_diagnostics[0]
        place = "".join(re.findall(r":\d+:\d+", str(first.location))[:1])
        raise HeurError(f"{path}{place}: {first.message}") from None


def configured(executable: str, name: str, config: Lowering) -> str:
    with _CONTEXT:
        module = ir.Module.parse(executable, session().context)
        function = _function(module, name)
        Writer().write(function, walk.scan(function), config)
        return str(module.operation.get_asm(assume_verified=True))


def root_indices(executable: str, name: str) -> tuple[tuple[structure.Terms, ...], ...]:
    with _CONTEXT:
        module = ir.Module.parse(executable, session().context)
        return structure.indices(walk.scan(_function(module, name)).root)


@contextmanager
def opened(executable: str, name: str) -> Iterator[ir.Operation]:
    """A copy of the function, to read or to change. No other thread uses MLIR meanwhile."""
    with _CONTEXT:
        module = ir.Module.parse(executable, session().context)
        yield _function(module, name)


def _function(module: ir.Module, name: str) -> ir.Operation:
    return next(f for f in walk.functions(module.operation) if walk.symbol_name(f) == name)
