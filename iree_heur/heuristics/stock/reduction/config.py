"""A reduction's attributes: one config for each op that the threads share."""

from typing import NamedTuple

from iree_heur.heuristics.stock.reduction.case import Spread
from iree_heur.model import lowering
from iree_heur.model.lowering import OpAttribute, Value
from iree_heur.model.problem import Sizes


class OpTiling(NamedTuple):
    """IREE: `TileSizesConfig`, ReductionConfigUtils.cpp"""

    position: int  # among the dispatch's compute ops
    reduces: bool
    walked: tuple[bool, ...]  # for each loop, whether a workgroup steps along it
    loop: int  # the one that the threads share
    spread: Spread
    step: int
    is_read_back: bool = False  # it runs first, and its users read what it has stored

    @property
    def steps(self) -> Sizes:
        return self._along(self.step, tuple(map(int, self.walked)))

    def entries(self) -> dict[str, Value]:
        rank = len(self.walked)
        ones, order = (1,) * rank, tuple(range(rank))
        others = tuple(int(walked and self.reduces) for walked in self.walked)
        # IREE tiles the `reduction` level before it would fuse the op into its users.
        level = "reduction" if self.is_read_back else "serial"
        return {
            "partial_reduction" if self.reduces else level: self.steps,
            "thread": self._along(self.spread.loads, others),
            "lane_basis": (self._along(self.spread.lanes, ones), order),
            "subgroup_basis": (self._along(self.spread.subgroups, ones), order),
        }

    def _along(self, value: int, others: Sizes) -> Sizes:
        return (*others[: self.loop], value, *others[self.loop + 1 :])


class ReductionConfig(NamedTuple):
    threads: int
    subgroup_size: int
    workgroup: Sizes
    root: OpTiling
    others: tuple[OpTiling, ...]

    @property
    def tile(self) -> Sizes:
        """What a workgroup takes of each of the root's loops at once."""
        return tuple(map(max, self.workgroup, self.root.steps))

    def describe(self) -> str:
        tile = "x".join(map(str, self.tile))
        return f"{tile} reduction v{self.root.spread.loads} {self.threads}t"

    def lowering_config(self) -> str:
        return lowering.gpu_lowering_config(self.root.entries() | {"workgroup": self.workgroup})

    def translation_info(self) -> str:
        options = lowering.pipeline_options(prefetch_stages=0, pad_shared_rows=True, igemm=False)
        return lowering.translation_info(
            "VectorDistribute",
            workgroup_size=(self.threads, 1, 1),
            subgroup_size=self.subgroup_size,
            configuration={"gpu_pipeline_options": options},
        )

    def other_attributes(self) -> tuple[OpAttribute, ...]:
        texts = (
            (other.position, lowering.gpu_lowering_config(other.entries())) for other in self.others
        )
        return tuple(OpAttribute(position, "lowering_config", text) for position, text in texts)
