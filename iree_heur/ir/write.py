"""Writes a config into a function."""

from iree.compiler import ir

from iree_heur.heuristics.tile_and_fuse.config import Config
from iree_heur.ir.read.walk import Body

TRANSLATION_INFO = "translation_info"


class Writer:
    """Caches attributes, so it serves one context."""

    def __init__(self, mark_root: bool = False) -> None:
        self._mark_root = mark_root
        self._attributes: dict[str, ir.Attribute] = {}

    def write(self, function: ir.Operation, body: Body, config: Config) -> None:
        root = body.root
        assert root is not None
        self._set(function, TRANSLATION_INFO, config.translation_info())
        self._set(root, "lowering_config", config.lowering_config())
        if body.custom_op is not None:
            root = body.custom_op
            tiles = f"#iree_codegen.lowering_config<tile_sizes = [{list(config.workgroup)}]>"
            self._set(root, "lowering_config", tiles)
        if self._mark_root:
            self._set(root, "root_op", "#iree_codegen.root_op<set = 0>")

    def _set(self, op: ir.Operation, name: str, text: str) -> None:
        if (attribute := self._attributes.get(text)) is None:
            attribute = self._attributes[text] = ir.Attribute.parse(text, op.context)
        op.attributes[name] = attribute
