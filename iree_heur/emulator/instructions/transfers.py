"""How much a load or store moves, and which part of its registers. All memories share this."""

from typing import NamedTuple

import numpy as np

from iree_heur.emulator import operands
from iree_heur.emulator.formats import Array
from iree_heur.emulator.operands import Reader, Writer
from iree_heur.emulator.waves import Waves


class Transfer(NamedTuple):
    size: int  # bytes for each lane
    is_signed: bool = False
    half: int | None = None  # of the register, if the other is kept

    @property
    def unit(self) -> int:
        return min(self.size, 4)

    def source(self, waves: Waves, text: str) -> Reader:
        """Words as [word, wave, lane]. A narrow store takes their low bytes."""
        view, half = operands.vectors(waves, text), self._half(text)
        return (lambda: view >> 16) if half else (lambda: view)

    def target(self, waves: Waves, text: str) -> Writer:
        view, half = operands.vectors(waves, text), self._half(text)
        if half is not None:
            view = view.view(np.uint16)[..., half::2]

        def write(words: Array) -> None:
            if self.is_signed:
                words = words.astype(f"i{self.size}")
            np.copyto(view, words, "unsafe", waves.where_on)

        return write

    def _half(self, text: str) -> int | None:
        found = operands.register(text)
        return found.half if found and found.half is not None else self.half


def _spellings() -> dict[str, Transfer]:
    """The ends of the mnemonics, as CDNA and as RDNA spell them."""
    found = {}
    for names, transfer in {
        "ubyte byte u8 b8": Transfer(1),
        "sbyte i8": Transfer(1, is_signed=True),
        "ushort short u16 b16": Transfer(2),
        "sshort i16": Transfer(2, is_signed=True),
    }.items():
        for name in names.split():
            found[name] = transfer
            found[f"{name}_d16"] = found[f"d16_{name}"] = transfer._replace(half=0)
            found[f"{name}_d16_hi"] = found[f"d16_hi_{name}"] = transfer._replace(half=1)
    for words in range(1, 5):
        found[f"b{32 * words}"] = found[f"dwordx{words}".removesuffix("x1")] = Transfer(4 * words)
    return found


TRANSFERS = _spellings()
