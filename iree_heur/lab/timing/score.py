"""`score`: judges a policy by a timing table."""

from collections.abc import Sequence
from functools import partial
from math import isfinite
from statistics import geometric_mean
from typing import NamedTuple

from iree_heur.drivers.kernels.items import Item, heuristics, machine
from iree_heur.heuristics.select import Decision
from iree_heur.lab.inputs.typed import of_shape
from iree_heur.lab.report import columns, plots
from iree_heur.lab.report.columns import Columns
from iree_heur.lab.report.forms import Report, Table
from iree_heur.lab.timing.table import ConfigTimes, Record, by_problem
from iree_heur.policy.policy import Policy
from iree_heur.support.errors import HeurError
from iree_heur.toolchain import native

CPU_WARNING = (
    "These are the times of a CPU stand-in: they test the harness, and say nothing of a config."
)
_SYNTHETIC_WARNING = "This table is synthetic: its times were computed, not measured."
_WORST = 5


class TableEntry(NamedTuple):
    item: Item
    times: ConfigTimes

    def time(self, decision: Decision) -> float | None:
        """Infinite if it failed; None if the table lacks it."""
        return (
            self.times.of(decision.config, decision.plan)
            if decision.config and decision.plan
            else None
        )


def problems(
    records: Sequence[Record], policy: Policy, flags: Sequence[str] = ()
) -> list[TableEntry]:
    machines = {chip: machine(chip, policy, flags) for chip in {each.chip for each in records}}
    found = [
        TableEntry(of_shape(shape, machines[chip], times.name), times)
        for (chip, shape), times in by_problem(records).items()
    ]
    if not any(each.times.known for each in found):
        raise HeurError("the table holds no times")
    return found


def caveats(records: Sequence[Record]) -> list[str]:
    devices = {each.device for each in records}
    others = {each.compiler for each in records} - {"", native.compiler_version()}
    return [
        *[CPU_WARNING] * any(device.startswith("local") for device in devices),
        *[_SYNTHETIC_WARNING] * ("synthetic" in devices),
        *[f"The table was timed with IREE {', '.join(sorted(others))}, not this one."]
        * bool(others),
    ]


def rows_for(timed: Sequence[TableEntry], policy: Policy) -> list[Columns]:
    bound, rows = heuristics([each.item for each in timed], policy), []
    for each in timed:
        heuristic = bound[each.item.machine]
        decision, stock = each.item.decide(heuristic), each.item.decide(heuristic.stock)
        stock_us = each.time(stock) or each.times.stock_us
        time = stock_us if decision.config in (stock.config, None) else each.time(decision)
        status = "missing" if time is None else "timed" if isfinite(time) else "failed"
        time, stock_us = (us if us and isfinite(us) else None for us in (time, stock_us))
        best, worst = min(each.times.known, default=None), max(each.times.known, default=None)
        rows.append(
            columns.identity(each.item)
            | {"policy": policy.name}
            | columns.of_config(decision.config)
            | {
                "status": status,
                "time_us": time,
                "stock_us": stock_us,
                "best_us": best,
                "worst_us": worst,
            }
            | {
                "speedup": time and stock_us and stock_us / time,
                "share_of_best": time and best and best / time,
            }
        )
    return rows


def summary(rows: Sequence[Columns]) -> str:
    speedups = [row["speedup"] for row in rows if row["speedup"]]
    shares = [row["share_of_best"] for row in rows if row["share_of_best"]]
    missing, failed = (sum(row["status"] == kind for row in rows) for kind in ("missing", "failed"))
    lines = [
        f"{len(rows)} problems; the table lacks {missing} of the choices, and {failed} failed."
    ]
    if speedups:
        lines.append(
            f"{geometric_mean(speedups):.3f}x stock in geomean, "
            f"over the {len(speedups)} where both have a time."
        )
    if shares:
        lines.append(
            f"{geometric_mean(shares):.1%} of the best known speed in geomean, over {len(shares)}."
        )
    compared = [row for row in rows if row["stock_us"]]
    if len(compared) > len(speedups):
        floor = geometric_mean(
            row["stock_us"] / (row["time_us"] or row["worst_us"]) for row in compared
        )
        lines.append(
            f"{floor:.3f}x stock if each choice with no time is as slow as the slowest known."
        )
    return " ".join(lines)


def report(timed: Sequence[TableEntry], policy: Policy, notes: list[str]) -> Report:
    rows = rows_for(timed, policy)
    slower = sorted(
        (row for row in rows if (row["speedup"] or 1) < 1), key=lambda row: row["speedup"]
    )
    headers = ["name", "problem", "target", "config", "status", "time_us", "stock_us", "speedup"]
    parts: list[Table | str] = []
    for title, some in (
        ("The worst regressions:", slower[:_WORST]),
        (
            "Choices with no time (`tune` with this policy adds them):",
            [row for row in rows if not row["time_us"]],
        ),
    ):
        parts += (
            [title, Table(headers, [[row[key] for key in headers] for row in some])] if some else []
        )
    return Report(
        f"score of {policy.name}",
        rows,
        [*parts, summary(rows), *notes],
        partial(plots.speedups, rows),
    )
