"""What selection decides on: one kernel's function."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from iree_heur.model.graph import Graph
from iree_heur.model.problem import Problem, TiledProblem


@dataclass(frozen=True, eq=False)
class Dispatch:
    """Most matmuls are decided by their root alone, so the other ops are read only on demand."""

    problem: Problem | TiledProblem | None  # the root, if it is a matmul or a convolution
    source: Graph | Callable[[], Graph]  # a function may raise Declined
    reason: str = ""  # why there is no problem
    is_fused: bool = False  # other ops than a fill share the kernel with the problem

    @cached_property
    def graph(self) -> Graph:
        return self.source if isinstance(self.source, Graph) else self.source()

    @property
    def key(self) -> Problem | TiledProblem | Graph:
        """Equal for two dispatches that compute the same."""
        return self.problem or self.graph

    def describe(self) -> str:
        return self.key.describe()

    def detached(self) -> "Dispatch":
        """A copy that outlives the IR that it was read from."""
        return Dispatch(self.problem, self.graph, self.reason, self.is_fused)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dispatch, (self.problem, self.graph, self.reason, self.is_fused)
