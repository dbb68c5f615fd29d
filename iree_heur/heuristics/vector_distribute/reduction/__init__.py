"""Matvecs and reductions: the threads of a workgroup share each row."""

from iree_heur.heuristics.vector_distribute.reduction.case import ARG_COMPARE, Case, Plan
from iree_heur.heuristics.vector_distribute.reduction.config import Config
from iree_heur.heuristics.vector_distribute.reduction.mend import whole_row
from iree_heur.heuristics.vector_distribute.reduction.steps import NAMESPACE
from iree_heur.heuristics.vector_distribute.reduction.strategy import Reduction, read_case

__all__ = [
    "ARG_COMPARE",
    "NAMESPACE",
    "Case",
    "Config",
    "Plan",
    "Reduction",
    "read_case",
    "whole_row",
]
