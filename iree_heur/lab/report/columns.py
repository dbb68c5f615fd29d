"""A decision as a flat row."""

from functools import lru_cache
from typing import Any

from iree_heur.drivers.kernels.items import Item
from iree_heur.heuristics.select import Decision
from iree_heur.model.lowering import Lowering

Columns = dict[str, Any]
_CONFIG = ("config", "lowering_config", "translation_info")
# Every row has these, in this order. A strategy fills those that it can, and may add its own.
_ALWAYS = dict.fromkeys(
    (
        *("class", "intensity", *_CONFIG, "reason", "workgroups", "compute_units", "shared_bytes"),
        *("padding_waste", "estimated_registers", "register_budget", "may_spill", "mends"),
        *("strategy", "warning"),
    )
)


def identity(item: Item) -> Columns:
    return {"name": item.name, "problem": item.describe(), "target": item.machine.name}


def of_config(config: Lowering | None) -> Columns:
    return dict(zip(_CONFIG, _spelled(config), strict=True))


@lru_cache(maxsize=4096)
def _spelled(config: Lowering | None) -> tuple[str | None, ...]:
    if config is None:
        return None, None, None
    return config.describe(), config.lowering_config() or None, config.translation_info()


def outcome(decision: Decision) -> Columns:
    reason = {"reason": decision.reason or None}
    return _ALWAYS | decision.columns() | of_config(decision.config) | reason


def registers_cell(row: Columns) -> str:
    if row["register_budget"] is None:
        return ""
    share = f"~{row['estimated_registers']}/{row['register_budget']}"
    return f"{share} may spill" if row["may_spill"] else share
