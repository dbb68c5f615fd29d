"""A decision as a flat row of facts, and where two decisions part."""

from functools import lru_cache
from typing import Any

from iree_heur.drivers.kernels.items import Item
from iree_heur.heuristics.select import Decision
from iree_heur.heuristics.tile_and_fuse import cost, registers
from iree_heur.heuristics.tile_and_fuse.config import Config
from iree_heur.heuristics.tile_and_fuse.plan import plan_shared_bytes

Columns = dict[str, Any]
# The step of a policy, and where the trace holds its outcome.
_OUTCOMES = (
    ("pad_sizes", "shape", ("lowering", "m", "n")),
    ("size_class", "size_class", ("size_class",)),
    ("seeds", "seeds", ("seeds",)),
    ("order_intrinsics", "intrinsic", ("chosen",)),
    ("adjust_seeds", "distribute", ("seeds",)),
    ("distribute", "distribute", ("schedule",)),
    ("shrink", "fit", ("schedule",)),
    ("dma", "dma", ("used",)),
)


def identity(item: Item) -> Columns:
    return {"name": item.name, "problem": item.describe(), "target": item.machine.name}


def of_config(config: Config | None) -> Columns:
    return dict(
        zip(("config", "lowering_config", "translation_info"), _spelled(config), strict=True)
    )


@lru_cache(maxsize=4096)
def _spelled(config: Config | None) -> tuple[str | None, ...]:
    if config is None:
        return None, None, None
    return config.describe(), config.lowering_config(), config.translation_info()


def outcome(decision: Decision) -> Columns:
    config, case, plan = decision.config, decision.case, decision.plan
    row: Columns = {
        "class": decision.facts("size_class").get("size_class"),
        "intensity": decision.facts("cutoffs").get("intensity"),
        **of_config(config),
        "reason": decision.reason or None,
        **dict.fromkeys(("workgroups", "compute_units", "shared_bytes", "padding_waste")),
        **dict.fromkeys(("estimated_registers", "register_budget", "may_spill")),
        "mends": "; ".join(f"{s.facts['rule']}" for s in decision.trace if s.name == "mend")
        or None,
    }
    if case and plan:
        row["workgroups"] = cost.workgroups(case, plan) if case.is_static else None
        row["compute_units"] = case.target.chip and case.target.chip.compute_units
        row["shared_bytes"] = plan_shared_bytes(case, plan)
        row["padding_waste"] = round(1 - cost.useful_share(case, plan), 4)
        if (estimate := registers.estimate(case, plan)).budget:
            row["estimated_registers"], row["register_budget"] = estimate.total, estimate.budget
            row["may_spill"] = estimate.spills
    return row


def parting_step(before: Decision, after: Decision) -> str | None:
    """The first step whose outcome differs; None if the configs are the same."""
    if before.config == after.config:
        return None
    for step, name, keys in _OUTCOMES:
        first, second = before.facts(name), after.facts(name)
        if any(first.get(key) != second.get(key) for key in keys):
            return step
    mends = [[step for step in each.trace if step.name == "mend"] for each in (before, after)]
    return "assemble" if mends[0] == mends[1] else "refine"


def registers_cell(row: Columns) -> str:
    if row["register_budget"] is None:
        return ""
    share = f"~{row['estimated_registers']}/{row['register_budget']}"
    return f"{share} may spill" if row["may_spill"] else share
