"""Matvecs and reductions: the threads of a workgroup share each row."""

from iree_heur.heuristics.vector_distribute.reduction.case import ARG_COMPARE, Case, Plan
from iree_heur.heuristics.vector_distribute.reduction.config import Config
from iree_heur.heuristics.vector_distribute.reduction.mend import on_one_lane
from iree_heur.heuristics.vector_distribute.reduction.strategy import Reduction, read_case

__all__ = ["ARG_COMPARE", "Case", "Config", "Plan", "Reduction", "on_one_lane", "read_case"]
