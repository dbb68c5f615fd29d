"""`diff`: what moves between two policies, or between two targets."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, get_args

from iree_heur.drivers.kernels.items import Item, heuristics
from iree_heur.heuristics.rules import SizeClass
from iree_heur.lab.report import columns
from iree_heur.lab.report.columns import Columns
from iree_heur.lab.report.forms import Report, Table
from iree_heur.lab.report.plots import roofline
from iree_heur.policy.policy import Policy

_OF_BASELINE = ("class", "config", "lowering_config", "translation_info", "reason", "may_spill")


class Side(NamedTuple):
    label: str
    items: Sequence[Item]
    policy: Policy


def report(before: Side, after: Side) -> Report:
    old, new = heuristics(before.items, before.policy), heuristics(after.items, after.policy)
    rows = []
    for first, second in zip(before.items, after.items, strict=True):
        was, now = first.decide(old[first.machine]), second.decide(new[second.machine])
        step, earlier = was.parting_step(now), columns.outcome(was)
        rows.append(
            columns.identity(second)
            | {"policy": after.policy.name, "moved": step is not None, "step": step}
            | columns.outcome(now)
            | {"baseline_target": first.machine.name, "baseline_policy": before.policy.name}
            | {f"baseline_{key}": earlier[key] for key in _OF_BASELINE}
        )
    moved = [row for row in rows if row["moved"]]
    summary = f"{len(moved)} of {len(rows)} problems move from {before.label} to {after.label}."
    if risky := sum(map(_newly_risky, moved)):
        summary += f" Warning: {risky} may now spill registers; `iree-heur check` will tell."
    parts = [_moves(moved, before.label, after.label), _totals(rows), summary]
    plot = partial(roofline, after.items, after.policy, rows)
    return Report(f"diff from {before.label} to {after.label}", rows, parts, plot)  # type: ignore[arg-type]


def _newly_risky(row: Columns) -> bool:
    return bool(row["may_spill"] and not row["baseline_may_spill"])


def _class(row: Columns) -> str:
    names = dict.fromkeys(row[key] or "declined" for key in ("baseline_class", "class"))
    return " -> ".join(names)


def _moves(rows: list[Columns], before: str, after: str) -> Table:
    cells = [
        [
            row["name"],
            row["problem"],
            row["target"] if row["target"] == row["baseline_target"] else None,
            _class(row),
            row["baseline_config"] or "declined",
            row["config"] or "declined",
            row["step"],
            columns.registers_cell(row) if row["may_spill"] else None,
        ]
        for row in rows
    ]
    return Table(
        ["name", "problem", "target", "class", before, after, "parts at", "warning"],
        cells,
        (before, after, "warning"),
    )


def _totals(rows: list[Columns]) -> Table:
    counts = Counter((row["baseline_class"] or "declined", row["moved"]) for row in rows)
    cells = [
        [name, total, counts[name, True]]
        for name in (*get_args(SizeClass), "declined")
        if (total := counts[name, True] + counts[name, False])
    ]
    return Table(["class", "problems", "moved"], cells)
