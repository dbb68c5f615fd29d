"""The pass `iree-heur-select-lowering-strategy`."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from iree.compiler import ir

from iree_heur.ir.configurer import Configurer
from iree_heur.ir.read import walk
from iree_heur.ir.read.targets import named_target
from iree_heur.ir.remarks import remark_on
from iree_heur.model.problem import Options
from iree_heur.policy.loading import Policy, load_policy
from iree_heur.support.errors import HeurError


@dataclass(frozen=True)
class SelectLoweringStrategy:
    """Configures each matmul and convolution function. Give it to `PassManager.add`.

    `target` serves functions outside an executable target. The keywords stand for IREE's flags.
    """

    target: str | None = None
    policy: str | Path | Policy = "upstream"
    _: KW_ONLY
    use_igemm: bool = True
    pad_convolution: bool = True
    use_direct_convolution: bool = False
    use_direct_load: bool = True
    prefetch_num_stages: int | None = None
    add_tuner_attributes: bool = False

    __name__ = "iree-heur-select-lowering-strategy"

    def __post_init__(self) -> None:
        # An exception cannot cross the pass manager, so bad arguments fail here.
        object.__setattr__(self, "policy", load_policy(self.policy))
        if self.target:
            named_target(self.target, load_policy(self.policy))
        stages = self.prefetch_num_stages
        if stages is not None and (type(stages) is not int or stages < 0):
            raise HeurError(f"prefetch_num_stages must be a whole number or None, not {stages!r}")

    def __call__(self, op: ir.Operation, pass_: Any) -> None:
        options = Options(
            igemm=self.use_igemm,
            pad_conv=self.pad_convolution,
            direct_conv=self.use_direct_convolution,
            direct_load=self.use_direct_load,
            prefetch_stages=self.prefetch_num_stages,
            mark_root=self.add_tuner_attributes,
        )
        configurer = Configurer(
            [self.target] if self.target else [], load_policy(self.policy), options
        )
        for function in walk.functions(op.operation):
            try:
                selection = configurer.configure(function)
            except HeurError as error:
                function.location.emit_error(str(error))
                pass_.signal_pass_failure()
                return
            if remark := remark_on(selection):
                remark.emit()
