"""The list of rules. Each file here names its own in `RULES`, in the order in which they run."""

from functools import cache
from importlib import import_module
from typing import Any

from iree_heur.heuristics.rules.rule import Rule

AnyRule = Rule[Any, Any]

# For each kind of strategy, the files that have rules for it. They load only when needed.
_FILES = {
    "program_op": ("rewrites", "matmul_padding", "idle_chip"),
    "mma": ("mma_results", "launch", "mma_speed", "mma_lowering", "mma_registers"),
    "refused_matmul": ("dynamic_matmul",),
    "refused_attention": ("attention_masks",),
    "data_tiled": ("mma_results",),
    "vector_distribute": ("mma_results", "launch", "vector_distribute"),
    "attention": ("launch", "attention"),
    "attention_reduction": ("attention_reduction",),
    "simt_matmul": ("simt_matmul",),
    "reduction": ("narrow_sums", "idle_chip", "reduction"),
    "elementwise": ("elementwise", "narrow_sums", "idle_chip"),
    "catch_all": ("elementwise", "narrow_sums", "in_place"),
    "fft": ("in_place",),
}
# A rule's key is in the table of a strategy that it serves. These tables serve other kinds.
_KINDS_OF_TABLE = {
    **dict.fromkeys(("cost", "latency"), ("mma",)),
    "rewrite": ("program_op",),
    "mend": ("mma", "refused_matmul", "vector_distribute"),
    "attention": ("attention", "refused_attention"),
    "reduction": ("reduction", "catch_all"),
}


@cache
def rules_for(kind: str) -> tuple[AnyRule, ...]:
    modules = (import_module(f"{__package__}.{name}") for name in _FILES.get(kind, ()))
    return tuple(rule for module in modules for rule in module.RULES if kind in rule.kinds)


@cache
def rules_in_table(table: str) -> tuple[AnyRule, ...]:
    rules = (rule for kind in _KINDS_OF_TABLE.get(table, (table,)) for rule in rules_for(kind))
    return tuple(dict.fromkeys(rule for rule in rules if rule.table == table))


def all_rules() -> list[AnyRule]:
    return list(dict.fromkeys(rule for kind in _FILES for rule in rules_for(kind)))
