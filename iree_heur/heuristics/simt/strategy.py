"""What these strategies share: the case, the checks, and the search for other configs."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from math import prod
from typing import Annotated, Any, Generic, TypeVar

from iree_heur.heuristics.figures import workgroups_event
from iree_heur.heuristics.rules import Range
from iree_heur.heuristics.setting import Namespace, Setting
from iree_heur.heuristics.simt.config import Config, Tiling
from iree_heur.heuristics.strategy import NotApplicable, Strategy
from iree_heur.model.dispatch import Dispatch
from iree_heur.model.graph import Graph, Op
from iree_heur.model.target import Target
from iree_heur.model.trace import Event, Trace

Rules = TypeVar("Rules")
Subgroups = Annotated[int, Range(1, 32)]
Threads = Annotated[int, Range(1, 1024)]


@dataclass(frozen=True)
class Case(Generic[Rules]):
    """What a step is given."""

    graph: Graph
    op: Op  # the root
    setting: Setting
    rules: Rules  # the strategy's own table
    trace: Trace

    @property
    def target(self) -> Target:
        return self.setting.target

    def config(self, pipeline: str, tiling: Tiling, **fields: Any) -> Config:
        others = tuple(op for op in range(len(self.graph.ops)) if op != self.graph.root)
        return Config(pipeline=pipeline, tiling=tiling, other_ops=others, **fields)


class Simt(Strategy[Case[Rules], Tiling, Config]):
    namespace: Namespace[Rules, Any]

    @abstractmethod
    def takes(self, op: Op) -> bool:
        """Whether the root is its kind of op."""

    def variations(self, case: Case[Rules]) -> Iterable[Rules]:
        """Other values of its table that are worth a try, the most promising first."""
        return ()

    def match(self, dispatch: Dispatch, setting: Setting, trace: Trace) -> Case[Rules] | None:
        graph = dispatch.graph
        if (op := graph.root_op) is None or not self.takes(op):
            return None
        return Case(graph, op, setting, setting.table(self.namespace), trace)

    def plan(self, case: Case[Rules], trace: Trace) -> Tiling:
        tiling: Tiling = case.setting.steps(self.namespace).tiling(case)
        return trace.step("tiling", tiling)

    def verify(self, case: Case[Rules], config: Config) -> str | None:
        tiling, loops = config.tiling, len(case.op.bounds)
        if len(tiling.threads) != 3 or min(tiling.threads) < 1:
            return f"a workgroup needs three positive sizes, not {tiling.threads}"
        if (threads := prod(tiling.threads)) > case.target.max_threads:
            return f"{threads} threads exceed the {case.target.max_threads} of a workgroup"
        for tile in filter(None, (tiling.workgroup, tiling.thread, tiling.reduction)):
            too_short = config.pipeline == "TileAndFuse" and len(tile) < loops
            if len(tile) > loops or too_short or min(tile) < 0:
                return f"{tile} is no tile of {loops} loops"
        for loop, (whole, part) in enumerate(zip(tiling.workgroup, tiling.thread, strict=False)):
            if 0 < whole < part and config.pipeline == "TileAndFuse":
                return f"a thread's tile exceeds its workgroup's along loop {loop}"
        return None

    def neighbours(self, case: Case[Rules], plan: Tiling) -> Iterator[Tiling]:
        for rules in self.variations(case):
            varied = replace(case, rules=rules, trace=Trace())
            with suppress(NotApplicable):
                yield self.plan(varied, varied.trace)

    def fallbacks(self, case: Case[Rules], plan: Tiling) -> Iterable[Tiling]:
        """Less work for a thread frees registers, so those come first, and the nearest of them."""
        work = plan.work_per_thread
        return sorted(
            self.neighbours(case, plan),
            key=lambda each: (each.work_per_thread >= work, abs(each.work_per_thread - work)),
        )

    def story(self, case: Case[Rules], config: Config, trace: Trace) -> Iterator[Event]:
        yield Event("shape", case.op.describe(), {"lowering": self.name})
        yield from trace.events
        op, tiling = case.op, config.tiling
        yield Event("threads", f"{prod(tiling.threads)}, on the {config.pipeline} pipeline")
        given = dict(enumerate(tiling.workgroup))
        tile = tuple(
            given.get(loop, 0) if loop in op.parallel else 0 for loop in range(len(op.bounds))
        )
        yield workgroups_event(case.setting, op.bounds, tile)


def doubled_and_halved(value: int, limit: int) -> list[int]:
    """The nearest first."""
    return [each for each in (value // 2, value * 2, value // 4, value * 4) if 1 <= each <= limit]
