"""What a parent and its worker process say to each other."""

from typing import Literal, NamedTuple

from iree_heur.heuristics.tile_and_fuse.config import Config
from iree_heur.model.problem import Problem, TiledProblem
from iree_heur.model.target import Target
from iree_heur.toolchain.flags import CommandLine


class Forced(NamedTuple):
    """A config in place of the policy's choice."""

    dispatch: str  # its name; empty for every dispatch with this problem
    problem: Problem | TiledProblem
    arch: str
    config: Config


class Job(NamedTuple):
    # compile: what iree-compile would write. spec: a tuning spec. extract: each dispatch alone.
    goal: Literal["compile", "spec", "extract"]
    line: CommandLine  # iree-compile's; `extract` takes several inputs
    policy: str
    chips: tuple[str, ...]  # the targets, as the user named them
    data_tile: bool = False
    forced: tuple[Forced, ...] = ()
    stdin: bytes = b""  # the input `-`


class Extracted(NamedTuple):
    """A GPU kernel's function, as selection sees it."""

    name: str
    problem: Problem | TiledProblem | None = None
    target: Target | None = None
    config: Config | None = None
    stock: Config | None = None  # what `upstream` chooses
    reason: str = ""  # why there is no config
    executable: str = ""  # from `extract`: a module that holds only this, not yet configured
    is_contraction: bool = False  # its root is a matmul or a convolution, even if not read

    @property
    def changed(self) -> bool:
        return self.config is not None and self.config != self.stock
