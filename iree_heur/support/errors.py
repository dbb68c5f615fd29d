"""The failures that a user can cause."""

from collections.abc import Iterable


class HeurError(Exception):
    """Bad input or a failed tool. The message is complete without a traceback."""


class PolicyError(HeurError):
    """A policy is malformed, raised an exception, or chose an illegal config."""


class Declined(Exception):
    """A step cannot go on. `decide` turns it into a refusal with this reason."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of an error message about `word`: the nearest valid choice, or all of them."""
    import difflib

    options = sorted(choices)
    nearest = difflib.get_close_matches(word.lower(), options, n=1, cutoff=0.5)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(options)}"
