"""Writes a config into a function."""

from iree.compiler import ir

from iree_heur.heuristics.tile_and_fuse.config import Config
from iree_heur.ir.read.graph import compute_ops, root_of
from iree_heur.ir.read.walk import Body
from iree_heur.model.lowering import Lowering, tile_sizes_config

TRANSLATION_INFO = "translation_info"


class Writer:
    """Caches attributes, so it serves one context."""

    def __init__(self, mark_root: bool = False) -> None:
        self._mark_root = mark_root
        self._texts: dict[Lowering, tuple[str, str]] = {}
        self._attributes: dict[str, ir.Attribute] = {}

    def write(self, function: ir.Operation, body: Body, config: Lowering) -> None:
        if (texts := self._texts.get(config)) is None:
            texts = self._texts[config] = config.translation_info(), config.lowering_config()
        self._set(function, TRANSLATION_INFO, texts[0])
        root, others = body.root, config.other_attributes()
        ops = compute_ops(function) if others or root is None else []
        for at, name, text in others:
            self._set(ops[at], name, text)
        if not texts[1]:
            return
        root = root or ops[root_of(ops) or 0]
        self._set(root, "lowering_config", texts[1])
        if body.custom_op is not None and isinstance(config, Config):
            root = body.custom_op
            self._set(root, "lowering_config", tile_sizes_config(config.workgroup))
        if self._mark_root:
            self._set(root, "root_op", "#iree_codegen.root_op<set = 0>")

    def _set(self, op: ir.Operation, name: str, text: str) -> None:
        if (attribute := self._attributes.get(text)) is None:
            attribute = self._attributes[text] = ir.Attribute.parse(text, op.context)
        op.attributes[name] = attribute
