"""For one function: read its root and target, decide, and write the decision back."""

import re
from typing import NamedTuple

from iree.compiler import ir

from iree_heur.core.decide import Decision, Heuristic
from iree_heur.core.errors import Declined, HeurError
from iree_heur.core.policy import Policy
from iree_heur.core.problem import Options, Problem, TiledProblem
from iree_heur.core.target import Target
from iree_heur.ir import walk
from iree_heur.ir.reader import INNER_TILED, Reader, tiled_problem
from iree_heur.ir.targets import named_target, parse_target

TRANSLATION_INFO = "translation_info"
NO_TARGET = "no GPU target: name one with --iree-gpu-test-target or in #hal.executable.target"
_OTHER_BACKENDS = ("llvm-cpu", "vmvx", "vmvx-inline", "vulkan-spirv", "metal-spirv", "webgpu-spirv")


class Selection(NamedTuple):
    function: ir.Operation
    decision: Decision
    root: ir.Operation | None = None
    problem: Problem | TiledProblem | None = None
    heuristic: Heuristic | None = None
    custom_op: ir.Operation | None = None  # that holds the root


class _Surroundings(NamedTuple):
    target: Target | None
    backend: str = ""
    ukernels: bool = False
    variant: ir.Operation | None = None


class Selector:
    """Caches attributes, so it serves one context."""

    def __init__(self, target: str | None, policy: Policy, options: Options) -> None:
        self.policy, self.options = policy, options
        self._named = named_target(target, policy) if target else None
        self._reader = Reader()
        self._heuristics: dict[Target, Heuristic] = {}
        self._executables: dict[ir.Attribute, _Surroundings] = {}
        self._attributes: dict[str, ir.Attribute] = {}

    def is_for_gpu(self, function: ir.Operation) -> bool:
        """Whether the function lies in an executable that IREE's LLVMGPU backend compiles."""
        around = self._surroundings(function)
        return around.variant is not None and around.backend in ("rocm", "cuda")

    def configure(self, function: ir.Operation, before_stock: bool = False) -> Selection:
        selection = self.select(function, before_stock)
        self.write(selection)
        return selection

    def select(self, function: ir.Operation, before_stock: bool = False) -> Selection:
        """`before_stock`: IREE's pass follows, which takes any backend and reports a lost target."""
        if TRANSLATION_INFO in function.attributes:
            return Selection(function, Decision(None, "the function is already configured"))
        (root, splits), custom_op = walk.scan(function), None
        if root is not None and root.name == walk.CUSTOM_OP:
            custom_op, (root, splits) = root, walk.scan(root)
        try:
            if root is None:
                raise Declined("no matmul or convolution")
            around = self._surroundings(function)
            if around.backend in _OTHER_BACKENDS and not before_stock:
                raise Declined(f"the {around.backend} backend has its own heuristics")
            problem = self._read(root, splits, custom_op is not None, around)
            if around.target is None:
                raise (Declined if before_stock else HeurError)(NO_TARGET)
            if around.variant and walk.runs_on_one_thread(function, around.variant):
                raise Declined("its export asks for a single workgroup")
        except Declined as refusal:
            return Selection(function, Decision(None, str(refusal)), root)
        heuristic = self._heuristic(around.target)
        return Selection(function, heuristic.decide(problem), root, problem, heuristic, custom_op)

    def write(self, selection: Selection) -> None:
        config, root = selection.decision.config, selection.root
        if config is None or root is None:
            return
        context = root.context
        root.attributes["lowering_config"] = self._parse(config.lowering_config(), context)
        translation = self._parse(config.translation_info(), context)
        selection.function.attributes[TRANSLATION_INFO] = translation
        if selection.custom_op is not None:
            root = selection.custom_op
            tiles = f"#iree_codegen.lowering_config<tile_sizes = [{list(config.workgroup)}]>"
            root.attributes["lowering_config"] = self._parse(tiles, context)
        if self.options.mark_root:
            root.attributes["root_op"] = self._parse("#iree_codegen.root_op<set = 0>", context)

    def _read(
        self, root: ir.Operation, splits: int, in_custom_op: bool, around: _Surroundings
    ) -> Problem | TiledProblem:
        if root.name != INNER_TILED:
            return self._reader.problem(root, splits, in_custom_op)
        if around.ukernels:
            raise Declined("a microkernel serves it")
        return tiled_problem(root)

    def _parse(self, text: str, context: ir.Context) -> ir.Attribute:
        if (attribute := self._attributes.get(text)) is None:
            attribute = self._attributes[text] = ir.Attribute.parse(text, context)
        return attribute

    def _heuristic(self, target: Target) -> Heuristic:
        if target not in self._heuristics:
            self._heuristics[target] = Heuristic(target, self.policy, self.options)
        return self._heuristics[target]

    def _surroundings(self, function: ir.Operation) -> _Surroundings:
        for op in walk.ancestors(function):
            is_variant = op.name == "hal.executable.variant"
            key = "target" if is_variant else "hal.executable.target"
            if key in op.attributes:
                attribute = op.attributes[key]
                if attribute not in self._executables:
                    self._executables[attribute] = self._read_executable(str(attribute))
                return self._executables[attribute]._replace(variant=op if is_variant else None)
        return _Surroundings(self._named)

    def _read_executable(self, text: str) -> _Surroundings:
        target = named = self._named
        if info := re.search(r"iree_codegen\.target_info = (#iree_gpu\.target<.*)", text):
            target = parse_target(info[1])
            # NVIDIA's SKUs and a policy's own chips leave no name in the attribute.
            if named and named.sku and not target.sku and named.arch == target.arch:
                is_same_chip = named.chip == target.chip
                target = parse_target(info[1], named.sku) if is_same_chip else target
        backend = text.partition('"')[2].partition('"')[0]
        ukernels = re.search(r'ukernels = "[^"]*\b(all|multi_mma)\b', text)
        return _Surroundings(target, backend, backend == "rocm" and ukernels is not None)
