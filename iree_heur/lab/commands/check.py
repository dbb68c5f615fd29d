"""`check`: compiles each problem, and reads what its kernel uses."""

from collections.abc import Sequence
from functools import partial

from iree_heur.drivers.kernels.builder import Builder
from iree_heur.drivers.kernels.items import Item, decisions
from iree_heur.heuristics.occupancy import occupancy
from iree_heur.heuristics.select import Decision
from iree_heur.lab.report import columns
from iree_heur.lab.report.columns import Columns
from iree_heur.lab.report.forms import Report, Table
from iree_heur.lab.report.plots import roofline
from iree_heur.policy.policy import Policy
from iree_heur.toolchain.kernels import Kernel, tally

_RESOURCES = ("vgprs", "agprs", "spills", "scratch", "lds", "occupancy")


def report(
    items: Sequence[Item],
    policy: Policy,
    baseline: Policy | None,
    builder: Builder,
    run: bool = False,
) -> Report:
    items = _data_tiled(items, builder)
    decided = decisions(items, policy)
    earlier = decisions(items, baseline) if baseline else []
    wanted = [
        at for at, now in enumerate(decided) if not earlier or earlier[at].config != now.config
    ]
    requests = [
        (items[at], side[at].config) for side in (decided, earlier) if side for at in wanted
    ]
    built = builder.kernels(requests, run)
    kernels = dict(zip(wanted, built, strict=False))
    references = dict(zip(wanted, built[len(wanted) :], strict=False))
    rows = []
    for at, (item, decision) in enumerate(zip(items, decided, strict=True)):
        row = columns.identity(item) | {"policy": policy.name} | columns.outcome(decision)
        row |= _measured(item, policy, kernels.get(at))
        if run:
            row |= _numbers(row, kernels.get(at))
        if baseline:
            row |= _against(kernels.get(at), references.get(at), earlier[at])
        rows.append(row)
    found = [row for row in rows if row["finding"]]
    if baseline:
        summary = f"{len(wanted)} of {len(rows)} moved from {baseline.name}; {len(found)} got worse"
    else:
        summary = f"{len(found)} of {len(rows)} have findings"
    if run:
        summary += f"; {tally(each.verdict for each in kernels.values() if each.verdict)}"
    summary += f" ({builder.compiled} compiled, {builder.reused} from the cache)."
    notes = dict.fromkeys(row["note"] for row in rows if row["note"])
    parts = [_table(found if baseline else rows, run), *notes, summary]
    plot = partial(roofline, items, policy, rows)
    return Report(f"check under {policy.name}", rows, parts, plot, status=int(bool(found)))


def _data_tiled(items: Sequence[Item], builder: Builder) -> list[Item]:
    """A shape that is to be data-tiled becomes another problem, which the compiler must form."""
    shapes = [item for item in items if item.shape and item.machine.tiling]
    formed = dict(zip(shapes, builder.dispatches(shapes), strict=True))
    return [
        item._replace(dispatch=found.dispatch, reason=found.reason)
        if (found := formed.get(item)) and not isinstance(found, Kernel)
        else item
        for item in items
    ]


def _measured(item: Item, policy: Policy, kernel: Kernel | None) -> Columns:
    if kernel is None:
        return {"status": "unchanged"} | dict.fromkeys((*_RESOURCES, "seconds", "finding", "note"))
    waves, target = None, item.machine.target
    if kernel.vgprs is not None and kernel.threads:
        file = policy.rules(target).register_file
        waves = occupancy(target, file, kernel.threads, kernel.vgprs, kernel.lds or 0)
    return {
        "status": kernel.status,
        **{name: getattr(kernel, name) for name in _RESOURCES[:-1]},
        "occupancy": waves,
        "seconds": round(kernel.seconds, 2),
        "finding": kernel.finding() or None,
        "note": f"{item.machine.name}: {kernel.detail}"
        if kernel.is_healthy and kernel.detail
        else None,
    }


def _numbers(row: Columns, kernel: Kernel | None) -> Columns:
    verdict = kernel.verdict if kernel else None
    if verdict is None:
        return {
            "numbers": None,
            "ran": None,
            "compared": None,
            "note": "Those that have not moved are not run.",
        }
    result: Columns = {"numbers": verdict.numbers, "ran": verdict.scope or None, "compared": None}
    if verdict.numbers == "right":
        result["compared"] = verdict.detail
    elif verdict.numbers is None:
        result["note"] = f"{row['name'] or row['problem']} on {row['target']}: {verdict.describe()}"
    return result


def _is_worse(kernel: Kernel, reference: Kernel) -> bool:
    if kernel.is_wrong and not reference.is_wrong:
        return True
    return reference.status == "ok" and (
        kernel.status != "ok"
        or (kernel.spills or 0) > (reference.spills or 0)
        or (kernel.scratch or 0) > (reference.scratch or 0)
    )


def _against(kernel: Kernel | None, reference: Kernel | None, was: Decision) -> Columns:
    row: Columns = {"moved": kernel is not None, "finding": None}
    row["baseline_lowering_config"] = was.config and was.config.lowering_config()
    row |= {
        f"baseline_{key}": reference and getattr(reference, key)
        for key in ("status", "spills", "scratch")
    }
    if kernel and reference and _is_worse(kernel, reference):
        row["finding"] = f"{kernel.finding()} (was {reference.finding() or 'clean'})"
    return row


def _table(rows: list[Columns], run: bool) -> Table:
    cells = [
        [
            *(row[key] for key in ("name", "problem", "target")),
            row["config"] or "left to stock",
            *(
                "?" if row[key] is None and row["status"] == "ok" else row[key]
                for key in _RESOURCES
            ),
            *((row["numbers"] or "not run", row["ran"]) if run else ()),
            row["finding"],
        ]
        for row in rows
    ]
    ran = ("numbers", "ran") if run else ()
    return Table(["name", "problem", "target", "config", *_RESOURCES, *ran, "finding"], cells)
