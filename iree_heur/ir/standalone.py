"""One dispatch as a module of its own, to compile with any config."""

from threading import Lock

from iree.compiler import ir

from iree_heur.core.config import Config
from iree_heur.ir import walk
from iree_heur.ir.bindings import session
from iree_heur.ir.writer import Writer

_CONTEXT = Lock()


def of(function: ir.Operation) -> str:
    """The function's executable with only its own variant, and public, so that it is kept."""
    _, _, variant, executable, *_ = walk.ancestors(function)
    body = variant.get_asm(use_local_scope=True, assume_verified=True)
    return f"hal.executable public {ir.FlatSymbolRefAttr.get(walk.symbol_name(executable), function.context)} {{\n{body}\n}}\n"


def configured(executable: str, name: str, config: Config) -> str:
    with _CONTEXT:
        module = ir.Module.parse(executable, session().context)
        for function in walk.functions(module.operation):
            if walk.symbol_name(function) == name:
                Writer().write(function, walk.scan(function), config)
        return str(module.operation.get_asm(assume_verified=True))
