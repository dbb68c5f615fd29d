"""Everything but the dispatch that a decision depends on."""

from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from iree_heur.heuristics.rules import Rules
from iree_heur.model.given import Given
from iree_heur.model.options import Options
from iree_heur.model.target import Target

Table = TypeVar("Table")
Steps = TypeVar("Steps")


class Namespace(NamedTuple, Generic[Table, Steps]):
    """What a policy can change of a strategy. Both types are named tuples.

    `table` is `[name.SCOPE]` in a TOML policy. `steps` has a function for each field, with its
    default; a Python policy replaces them in `class name:`. Annotations check both.
    """

    name: str
    table: type[Table]
    steps: type[Steps]


class PolicyView(Protocol):
    """What the heuristics need of a policy."""

    @property
    def name(self) -> str: ...

    @property
    def upstream(self) -> "PolicyView": ...

    @property
    def has_python_steps(self) -> bool: ...

    def replaces_steps(self, namespace: str) -> bool: ...

    def author(self, target: Target, table: str, *keys: str) -> str | None: ...

    @property
    def given(self) -> Given | None: ...

    def refit(self, target: Target) -> Target: ...

    def rules(self, target: Target) -> Rules: ...

    def table(self, namespace: Namespace[Table, Any], target: Target) -> Table: ...

    def steps(self, namespace: Namespace[Any, Steps]) -> Steps: ...

    def origin(self, target: Target, table: str, *keys: str) -> str | None: ...


class Setting(NamedTuple):
    target: Target
    rules: Rules  # the tables of TileAndFuse with MMA, and those that all strategies share
    options: Options
    policy: PolicyView

    @property
    def is_upstream(self) -> bool:
        return self.policy is self.policy.upstream

    def table(self, namespace: Namespace[Table, Any]) -> Table:
        return self.policy.table(namespace, self.target)

    def steps(self, namespace: Namespace[Any, Steps]) -> Steps:
        return self.policy.steps(namespace)

    def origin(self, table: str, *keys: str) -> str | None:
        """Which file and table gave a value, as in `upstream [seeds.cdna4.gemm.large]`."""
        return self.policy.origin(self.target, table, *keys)
