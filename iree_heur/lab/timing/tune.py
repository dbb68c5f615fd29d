"""`tune`: times the candidates of each problem, best ranked first, into a timing table."""

import os
from collections.abc import Sequence
from itertools import islice
from math import inf, isfinite
from time import monotonic
from typing import NamedTuple

from iree_heur.drivers import whole_program
from iree_heur.drivers.compile.job import Forced, Job
from iree_heur.drivers.kernels.items import Item, heuristics
from iree_heur.heuristics.select import Heuristic
from iree_heur.lab.report import columns
from iree_heur.lab.report.columns import Columns
from iree_heur.lab.report.forms import Report, Table
from iree_heur.lab.timing import table
from iree_heur.lab.timing.score import CPU_WARNING
from iree_heur.lab.timing.stopwatch import Stopwatch, is_cpu
from iree_heur.model.lowering import Lowering
from iree_heur.policy.policy import Policy, built_in
from iree_heur.support.errors import HeurError

_BATCH = 16  # configs that are timed in turns


class Search(NamedTuple):
    item: Item
    stock: Lowering | None
    configs: list[Lowering]  # the policy's choice, stock's, then the rest by rank
    times: dict[table.Key, float]

    def waiting(self, limit: int) -> list[Lowering]:
        return [each for each in self.configs[:limit] if table.key_of(each) not in self.times]

    def time(self, config: Lowering | None) -> float | None:
        time = self.times.get(table.key_of(config), inf) if config else inf
        return time if isfinite(time) else None

    @property
    def winner(self) -> Lowering | None:
        return min(filter(self.time, self.configs), key=lambda c: self.time(c) or inf, default=None)


def _search(item: Item, heuristic: Heuristic, times: dict[table.Key, float]) -> Search:
    configs = [each.config for each in heuristic.candidates(item.decide(heuristic))]
    stock = item.decide(heuristic.stock).config
    if stock and configs:
        configs = list(dict.fromkeys([configs[0], stock, *configs]))
    return Search(item, stock, configs, times)


def listing(items: Sequence[Item], policy: Policy, limit: int) -> Report:
    bound, rows, declined = heuristics(items, policy), [], []
    for item in items:
        decision = item.decide(bound[item.machine])
        declined += [f"{item.describe()}: {decision.reason}"] * (decision.config is None)
        rows += [
            columns.identity(item) | {"rank": rank} | columns.of_config(each.config)
            for rank, each in enumerate(islice(bound[item.machine].candidates(decision), limit), 1)
        ]
    headers = ["name", "problem", "target", "rank", "config"]
    cells = [[row[key] for key in headers] for row in rows]
    return Report(f"candidates under {policy.name}", rows, [Table(headers, cells), *declined])


def run(
    items: Sequence[Item],
    policy: Policy,
    stopwatch: Stopwatch,
    path: str,
    limit: int,
    seconds: float,
) -> tuple[list[Search], list[str]]:
    """The searches, and notes. Problems take turns, so that a short budget serves them all."""
    deadline, bound = monotonic() + seconds, heuristics(items, policy)
    records = table.read(path) if os.path.isfile(path) and os.path.getsize(path) else []
    if any(is_cpu(each.device) != is_cpu(stopwatch.device) for each in records):
        raise HeurError(f"{path} would mix the times of a CPU and a GPU: name another table")
    known = {
        (chip, str(shape)): times.by_key
        for (chip, shape), times in table.by_problem(records).items()
    }
    searches = [
        _search(
            item,
            bound[item.machine],
            known.setdefault((item.machine.name, str(item.shape)), {}) if item.shape else {},
        )
        for item in items
    ]
    if items:
        table.append(path, items[0], stopwatch.device, [])  # a bad path fails before any work
    notes, queue, timed = [], list(searches), 0
    while queue and monotonic() < deadline:
        search = queue.pop(0)
        if batch := search.waiting(limit)[:_BATCH]:
            timings = stopwatch.time(search.item, batch)
            if timings[0].status == "skipped":
                notes.append(f"{search.item.describe()}: {timings[0].detail}")
                continue
            table.append(
                path, search.item, stopwatch.device, list(zip(batch, timings, strict=True))
            )
            search.times.update(
                {table.key_of(c): t.time_us or inf for c, t in zip(batch, timings, strict=True)}
            )
            timed += len(batch)
            queue.append(search)
    left = sum(len(each.waiting(limit)) for each in queue)
    notes.append(
        f"{timed} configs were added to {path}."
        + f" The budget ended with {left} left; run it again to go on." * bool(left)
    )
    return searches, [*notes, CPU_WARNING * is_cpu(stopwatch.device)]


def report(searches: Sequence[Search], notes: list[str]) -> Report:
    rows: list[Columns] = []
    for search in searches:
        best, stock = search.time(search.winner), search.time(search.stock)
        rows.append(
            columns.identity(search.item)
            | columns.of_config(search.winner)
            | {"tried": len(search.times), "failed": sum(map(inf.__eq__, search.times.values()))}
            | {
                "stock_us": stock,
                "policy_us": search.time(search.configs[0]) if search.configs else None,
            }
            | {"best_us": best, "speedup": best and stock and round(stock / best, 3)}
            | {"reason": None if search.configs else search.item.reason or "the policy declines it"}
        )
    headers = [
        "name",
        "problem",
        "tried",
        "failed",
        "stock_us",
        "policy_us",
        "best_us",
        "speedup",
        "config",
        "reason",
    ]
    return Report(
        "tune", rows, [Table(headers, [[row[key] for key in headers] for row in rows]), *notes]
    )


def write_spec(searches: Sequence[Search], policy: Policy, path: str) -> tuple[str, ...]:
    """Each entry serves its op in any program, on the same target. Returns notes for the user."""
    won = {
        s.item.dispatch.key: (s.item, s.winner) for s in searches if s.winner and s.item.dispatch
    }
    if not won:
        raise HeurError(f"no config has a time, so {path} is not written")
    forced, functions = [], []
    for number, (key, (item, config)) in enumerate(won.items()):
        assert item.shape
        forced.append(Forced("", key, item.machine.target.arch, config))
        functions.append(
            item.shape.program(item.machine.target).replace("@main", f"@shape{number}")
        )
    line = searches[0].item.machine.line.with_flag("o", path)._replace(inputs=("-",))
    return whole_program.run(
        Job(
            "spec",
            line,
            built_in("upstream"),
            (),
            forced=tuple(forced),
            stdin="".join(functions).encode(),
        ),
        policy,
    ).notes
