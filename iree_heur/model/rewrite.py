"""A change to one op of a program, which is made before the program's dispatches are formed."""

from typing import NamedTuple

from iree_heur.model.problem import Sizes

# By the type of a mask, the bits that hide a key. In an integer mask, zero does.
MINUS_INFINITY = {"f16": "0xFC00", "bf16": "0xFF80", "f32": "0xFF800000"}
Reasons = tuple[tuple[str, str], ...]  # the name and the reason of each rule that fired


class Split(NamedTuple):
    """A reduction loop in equal parts. One op sums each part, and a second op adds up the sums."""

    loop: int
    parts: int


class Rewrite(NamedTuple):
    """At most one of `im2col`, `multiples` and `split`. The default leaves the op as it is."""

    im2col: bool = False  # a convolution's windows are gathered, which leaves a matmul
    multiples: Sizes = ()  # for each loop, what it is padded to a multiple of
    fused: Sizes = ()  # the inputs that are gathered as the op reads them, and not copied first
    split: Split | None = None


class Origin(NamedTuple):
    """Where a dispatch comes from. It tells which dispatches of two rewritings belong together."""

    place: str = ""  # the line and column of its root op in the user's program
    op: str = ""  # the description of the op that was rewritten
    rewrites: Reasons = ()
    is_added: bool = False  # it only copies or sums for a rewritten op, which is elsewhere
