"""A config as a user gives it: in the short form of the tables, or as attributes."""

from typing import NamedTuple

from iree_heur.model.lowering import Lowering


class Given(NamedTuple):
    """Either the short form, or a `lowering_config` with or without its `translation_info`."""

    short: str = ""
    root_config: str = ""  # as MLIR prints it, as is the next
    translation: str = ""

    def names(self, config: Lowering) -> bool:
        if self.short:
            return _words(self.short) == _words(config.describe())
        is_same = config.lowering_config() == self.root_config
        return is_same and self.translation in ("", config.translation_info())


def _words(short: str) -> list[str]:
    """Neither the case counts, nor the order of the traits at the end, which have no digits."""
    words = short.lower().split()
    traits = [word for word in words if not any(map(str.isdigit, word))]
    return [word for word in words if word not in traits] + sorted(traits)
