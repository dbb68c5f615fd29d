"""Writes selections as a tuning spec for stock iree-compile.

An entry checks the target, and as much of the dispatch as its config depends on. It checks the
dispatch's name only where nothing else tells it from one that needs another config.
"""

from collections import defaultdict
from collections.abc import Container, Hashable, Sequence
from typing import NamedTuple

from iree.compiler import ir

from iree_heur.drivers.compile import epilogues, matchers
from iree_heur.drivers.compile.arguments import spec_flag
from iree_heur.drivers.compile.matchers import OP, READS, Checks
from iree_heur.ir.configurer import Selection
from iree_heur.model.lowering import attributes, tile_sizes_config

_ROOT = "its root op, with any elementwise ops around it"
_SHORT = "its root op, with a short epilogue or none"
_WHOLE = "all its ops"
_NAME = "all its ops and its name, since one like it needs another config"


class _Entry(NamedTuple):
    comment: str
    target: str
    lines: tuple[str, ...]


def write(selections: list[Selection], source: str, anywhere: Container[object] = ()) -> str:
    """The config of a dispatch whose key is in `anywhere` is its root op's, whatever is fused."""
    entries = _entries([each for each in selections if each.dispatch], anywhere)
    targets = list(dict.fromkeys(each.target for each in entries))
    is_cuda = any(each.heuristic and each.heuristic.target.is_nvidia for each in selections)
    lines = [
        f"// The dispatches on which {source} differs from stock IREE: "
        f"{sum(map(_differs, selections))}.",
        f"// For iree-compile {spec_flag('FILE', is_cuda)}, with the same flags.",
        "module @iree_heur attributes {transform.with_named_sequence} {",
    ]
    for number, entry in enumerate(entries):
        on_target = _include(f"is_target_{targets.index(entry.target)}", "%function")
        lines.append(_sequence(entry.comment, f"entry_{number}", [on_target, *entry.lines]))
    for number, target in enumerate(targets):
        (checks := Checks()).target(target)
        lines.append(_sequence("Fails for any other target.", f"is_target_{number}", checks.lines))
    lines += [
        matchers.IS_MAP,
        _sequence("An action that changes nothing.", "keep", ()),
        f"  transform.named_sequence @configure(%function: {OP} {{transform.consumed}}) -> {OP}",
        "      attributes {iree_codegen.tuning_spec_entrypoint} {",
        f"    transform.sequence %function : {OP} failures(suppress) {{",
        f"    ^bb0(%each: {OP}):",
        *(f"      {_include(f'entry_{number}', '%each')}" for number in range(len(entries))),
        "    }",
        "    // IREE links specs only if all consume their argument, as its default specs do.",
        f"    %same = transform.foreach_match in %function @is_map -> @keep : ({OP}) -> {OP}",
        f"    transform.yield %same : {OP}",
        "  }",
        "}",
    ]
    return "\n".join(lines) + "\n"


def _entries(selections: Sequence[Selection], anywhere: Container[object]) -> list[_Entry]:
    """Each dispatch gets the widest checks that pass none with another config."""
    ways = [_ways(each) for each in selections]
    outcomes: dict[Hashable, set[Hashable]] = defaultdict(set)
    for selection, by_extent in zip(selections, ways, strict=True):
        config = selection.decision.config
        for checks in by_extent.values():
            outcomes[_target(selection), *checks.lines].add(config and attributes(config))
    entries: dict[Hashable, _Entry] = {}
    for selection, by_extent in zip(selections, ways, strict=True):
        dispatch, config = selection.dispatch, selection.decision.config
        if dispatch is None or config is None or not _differs(selection):
            continue
        if _ROOT in by_extent and not (
            dispatch.key in anywhere or epilogues.holds_with_any(selection)
        ):
            del by_extent[_ROOT]
            if _SHORT in by_extent and not epilogues.holds_with_short(selection):
                del by_extent[_SHORT]
        target = _target(selection)
        agreed = (key for key, each in by_extent.items() if len(outcomes[target, *each.lines]) == 1)
        extent = next(agreed, _NAME)
        lines = (*by_extent[extent].lines, *_annotations(selection, by_extent[extent].handles))
        comment = f"{dispatch.describe()}: {config.describe()}. Known by {extent}."
        entries.setdefault((target, lines), _Entry(comment, target, lines))
    return list(entries.values())


def _ways(selection: Selection) -> dict[str, Checks]:
    """To recognise the dispatch, the widest first."""
    body, ways = selection.body, defaultdict[str, Checks](Checks)
    if matchers.leads_maps(body, selection.dispatch and selection.dispatch.problem):
        ways[_ROOT].root_alone(body.root)
        if matchers.has_short_epilogue(body):
            ways[_SHORT].root_and_short_epilogue(body.root)
    ways[_WHOLE].whole(body)
    ways[_NAME].find(1, f"attributes {{sym_name = {selection.function.attributes['sym_name']}}}")
    ways[_NAME].whole(body)
    return ways


def _differs(selection: Selection) -> bool:
    crashes = any(fault.kind == "crashes" for fault in selection.decision.faults())
    return crashes or selection.differs_from_stock


def _target(selection: Selection) -> str:
    return str(selection.function.parent.parent.attributes["target"])


def _annotations(selection: Selection, handles: dict[ir.Operation, str]) -> list[str]:
    """What `compile` would write, unless something has configured the dispatch already."""
    body, config = selection.body, selection.decision.config
    assert config is not None
    root_config, translation = config.lowering_config(), config.translation_info()
    written = [(handles[body.ops[at]], name, text) for at, name, text in config.other_attributes()]
    if root_config and body.custom_op is None:
        both = f"lowering_config = {root_config},\n        translation_info = {translation}"
        info = f"#iree_codegen.compilation_info<\n        {both}>"
        written.append((handles[body.root], "compilation_info", info))
    else:
        written.append(("%function", "translation_info", translation))
        if root_config:
            written.append((handles[body.root], "lowering_config", root_config))
        if root_config and (tile := getattr(config, "workgroup", None)):
            written.append((handles[body.custom_op], "lowering_config", tile_sizes_config(tile)))
    lines = [
        f"%ops = transform.structured.match interface{{TilingInterface}} in %function "
        f": ({OP}) -> {OP}",
        f"transform.foreach %ops : {OP} {{",
        f"^bb0(%op: {OP}):",
        f"  transform.iree.match.has_no_lowering_config %op : {OP}",
        "}",
    ]
    for number, (handle, name, text) in enumerate(written):
        lines += [
            f"%config{number} = transform.param.constant {text} -> !transform.any_param",
            f'transform.annotate {handle} "{name}" = %config{number} : {OP}, !transform.any_param',
        ]
    return lines


def _include(name: str, handle: str) -> str:
    return f"transform.include @{name} failures(propagate) ({handle}) : ({OP}) -> ()"


def _sequence(comment: str, name: str, body: Sequence[str]) -> str:
    lines = [f"// {comment}", f"transform.named_sequence @{name}(%function: {READS}) {{"]
    lines += [f"  {line}" for line in (*body, "transform.yield")]
    return "".join(f"  {line}\n" for line in (*lines, "}"))
