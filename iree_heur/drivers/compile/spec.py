"""Writes selections as a tuning spec for stock iree-compile.

An entry names its dispatch, and checks the target, the op and its neighbours too: another program
can have a dispatch of the same name.
"""

from collections import Counter
from collections.abc import Container

from iree.compiler import ir

from iree_heur.drivers.compile.arguments import spec_flag
from iree_heur.ir.configurer import Selection
from iree_heur.ir.read import walk
from iree_heur.model.problem import Problem

_OP = "!transform.any_op"
_SAME = f": ({_OP}) -> {_OP}"
_READS = f"{_OP} {{transform.readonly}}"


def write(selections: list[Selection], source: str, anywhere: Container[object] = ()) -> str:
    """The entry for a dispatch whose key is in `anywhere` serves that op in any program."""
    chosen = [each for each in selections if _differs(each)]
    targets = list(dict.fromkeys(_target(each.function) for each in chosen))
    entries = [
        _entry(number, each, targets.index(_target(each.function)), _key(each) in anywhere)
        for number, each in enumerate(chosen)
    ]
    calls = [
        f"      transform.include @entry_{number} failures(propagate) (%each) : ({_OP}) -> ()"
        for number in range(len(chosen))
    ]
    is_cuda = any(each.heuristic and each.heuristic.target.is_nvidia for each in selections)
    lines = [
        f"// The dispatches on which {source} differs from stock IREE: {len(chosen)}.",
        f"// For iree-compile {spec_flag('FILE', is_cuda)}, with the same flags.",
        "module @iree_heur attributes {transform.with_named_sequence} {",
        *entries,
        *(_target_check(number, target) for number, target in enumerate(targets)),
        f"  transform.named_sequence @configure(%function: {_READS}) -> {_OP}",
        "      attributes {iree_codegen.tuning_spec_entrypoint} {",
        f"    transform.sequence %function : {_OP} failures(suppress) {{",
        f"    ^bb0(%each: {_OP}):",
        *calls,
        "    }",
        f"    transform.yield %function : {_OP}",
        "  }",
        "}",
    ]
    return "\n".join(lines) + "\n"


def _differs(selection: Selection) -> bool:
    crashes = any(fault.kind == "crashes" for fault in selection.decision.faults())
    return crashes or selection.differs_from_stock


def _key(selection: Selection) -> object:
    return selection.dispatch and selection.dispatch.key


def _target(function: ir.Operation) -> str:
    return str(function.parent.parent.attributes["target"])


def _exactly(count: int, name: str, finder: str) -> list[str]:
    """Binds the last of the ops that `finder` gives; any other count of them ends the entry."""
    results = ", ".join([f"%{name}_twin{i}" for i in range(count - 1)] + [f"%{name}"])
    return [
        f"%{name}_matches = transform.{finder} {_SAME}",
        # The generic form reads the same in every supported IREE.
        f'{results} = "transform.split_handle"(%{name}_matches) '
        "<{pass_through_empty_handle = false}> "
        f": ({_OP}) -> ({', '.join([_OP] * count)})",
    ]


def _only(name: str, match: str, count: int = 1) -> list[str]:
    return _exactly(count, name, f"structured.match {match}")


def _sequence(comment: str, name: str, body: list[str]) -> str:
    lines = [f"// {comment}", f"transform.named_sequence @{name}(%function: {_READS}) {{"]
    lines += [f"  {line}" for line in (*body, "transform.yield")]
    return "".join(f"  {line}\n" for line in (*lines, "}"))


def _target_check(number: int, target: str) -> str:
    parent = '"transform.get_parent_op"(%function) <{op_name = "hal.executable.variant"}>'
    body = [f"%around = {parent} {_SAME}"]
    body += _only("variant", f"attributes {{target = {target}}} in %around")
    return _sequence("Fails for any other target.", f"is_target_{number}", body)


def _signature(op: ir.Operation) -> str:
    names = [name for name in ("indexing_maps", "kind") if name in op.attributes]
    attributes = ", ".join(f"{name} = {op.attributes[name]}" for name in names)
    types = ", ".join(str(operand.type) for operand in op.operands)
    return (
        f'ops{{["{op.name}"]}}\n        attributes {{{attributes}}}'
        f"\n        filter_operand_types = [{types}]"
    )


def _neighbours(root: ir.Operation, with_user: bool) -> list[str]:
    """What makes the initial value and what takes the result: they tell += from =."""
    last = len(root.operands) - 1
    users = [use.owner.operation for use in root.results[0].uses]
    lines = []
    for name, op, getter in (
        ("init", walk.producer(root.operands[last]), f"get_producer_of_operand %root[{last}]"),
        (
            "user",
            users[0] if with_user and len(users) == 1 else None,
            "get_consumers_of_result %root[0]",
        ),
    ):
        if op is not None:
            lines += _exactly(1, name, getter)
            lines.append(f'transform.match.operation_name %{name} ["{op.name}"] : {_OP}')
    return lines


def _multiplies_and_adds(root: ir.Operation) -> list[str]:
    """Without the dispatch's name, only the body tells a matmul from another reduction."""
    return [
        line
        for number, (name, count) in enumerate(
            Counter(op.name for op in walk.children(root)).items()
        )
        for line in _only(f"body{number}", f'ops{{["{name}"]}} in %root', count)
    ]


def _entry(number: int, selection: Selection, target: int, anywhere: bool) -> str:
    function, root, config = selection.function, selection.body.root, selection.decision.config
    assert root is not None and config is not None and selection.dispatch is not None
    problem = selection.dispatch.problem
    signature = _signature(root)
    peers = [op for op in walk.children(root.parent) if op.name == root.name]
    twins = sum(_signature(op) == signature for op in peers)
    name = function.attributes["sym_name"]
    which = 'ops{["func.func"]}' if anywhere else f"attributes {{sym_name = {name}}}"
    accumulates = isinstance(problem, Problem) and problem.accumulates
    body = [
        *_only("dispatch", f"{which} in %function"),
        f"transform.include @is_target_{target} failures(propagate) (%dispatch) : ({_OP}) -> ()",
        *_only("root", f"{signature} in %dispatch", twins),
        *_neighbours(root, with_user=accumulates or not anywhere),
        *(_multiplies_and_adds(root) if anywhere else ()),
        f"transform.iree.match.has_no_lowering_config %root : {_OP}",
        "%config = transform.param.constant #iree_codegen.compilation_info<",
        f"    lowering_config = {config.lowering_config()},",
        f"    translation_info = {config.translation_info()}> -> !transform.any_param",
        f'transform.annotate %root "compilation_info" = %config : {_OP}, !transform.any_param',
    ]
    return _sequence(
        f"{selection.dispatch.describe()}: {config.describe()}", f"entry_{number}", body
    )
