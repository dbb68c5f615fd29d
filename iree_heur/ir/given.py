"""Reads the text of --config. Attributes may come with whatever surrounded them in a dump."""

import re
from itertools import accumulate

from iree.compiler import ir

from iree_heur.ir.private import session
from iree_heur.model.given import Given
from iree_heur.support.errors import HeurError

_ROOT_CONFIG = r"#iree_(?:gpu|codegen)\.lowering_config<"
_TRANSLATION = r"#iree_codegen\.translation_info<"


def read(text: str) -> Given:
    if not text.strip():
        raise HeurError("--config is empty")
    if not re.search(r"[#<{]", text):
        return Given(short=" ".join(text.split()))
    root_config = _attribute(_ROOT_CONFIG, text)
    if not root_config:
        raise HeurError("--config holds no #iree_gpu.lowering_config<...>")
    return Given(root_config=root_config, translation=_attribute(_TRANSLATION, text))


def _attribute(opening: str, text: str) -> str:
    found = {_printed(_balanced(text[each.start() :])) for each in re.finditer(opening, text)}
    if len(found) > 1:
        raise HeurError("--config holds several configs; give each with a --config of its own")
    return found.pop() if found else ""


def _balanced(text: str) -> str:
    """Up to the `>` that closes the first `<`; all of it if there is none."""
    depths = accumulate({"<": 1, ">": -1}.get(each, 0) for each in text.replace("->", "--"))
    ends = (at + 1 for at, depth in enumerate(depths) if not depth and text[at] == ">")
    return text[: next(ends, len(text))]


def _printed(text: str) -> str:
    try:
        return str(ir.Attribute.parse(text, session().context))
    except ir.MLIRError as error:
        why = "; ".join(each.message for each in error.error_diagnostics[:1])
        raise HeurError(f"--config is not an attribute that IREE reads: {why}") from None
