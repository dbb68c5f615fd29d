"""How a decision came about: what `explain` prints, and what `diff` blames."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
Line = tuple[str, str]  # a label, and its text
# A function puts off wording that only `explain` needs.
Text = str | Callable[[], str | list[str]]


class Event(NamedTuple):
    label: str
    text: Text
    columns: Mapping[str, Any] = {}  # what it adds to the decision's row

    def lines(self) -> list[Line]:
        said = self.text if isinstance(self.text, str) else self.text()
        return [(self.label, each) for each in ([said] if isinstance(said, str) else said)]


def columns_of(events: Iterable[Event]) -> dict[str, Any]:
    """A later value replaces an earlier one, but every rule that fired is listed."""
    row: dict[str, Any] = {}
    rules = []
    for event in events:
        row.update(event.columns)
        if "mends" in event.columns:
            rules.append(event.columns["mends"])
    return row | {"mends": "; ".join(dict.fromkeys(rules)) or None}


class Trace:
    __slots__ = ("events", "outcomes")

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.outcomes: dict[tuple[str, str], object] = {}

    def note(self, label: str, text: Text, **columns: Any) -> None:
        self.events.append(Event(label, text, columns))

    def mend(self, rule: str, reason: str) -> None:
        """One of our own rules departs from IREE."""
        self.note("mend", f"{rule}: {reason}", mends=rule)

    def step(self, name: str, outcome: T, part: str = "") -> T:
        """Records what a step chose, and returns it. Of several runs, the last counts."""
        self.outcomes[name, part] = outcome
        return outcome

    def forget(self, first_event: int) -> None:
        """An attempt came to nothing: its figures would be taken for those of the result."""
        del self.events[first_event:]
        self.outcomes.clear()

    def parting_step(self, other: "Trace") -> str | None:
        """The first step whose outcome differs."""
        ours, theirs = self.outcomes, other.outcomes
        return next((key[0] for key in ours | theirs if ours.get(key) != theirs.get(key)), None)
