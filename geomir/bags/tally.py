"""The count of everything that a job left out, and why."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from geomir.errors import counted, listing


class Tally:
    """Counts by kind of thing (``"pixel"``) and by reason (``"cloud"``)."""

    def __init__(self, counts: Mapping[str, Mapping[str, int]] | None = None) -> None:
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for noun, reasons in (counts or {}).items():
            self.update(noun, reasons)

    def add(self, noun: str, reason: str, number: int = 1) -> None:
        if number:
            self._counts[noun][reason] += int(number)

    def add_named(self, noun: str, reason: str, names: Sequence[object]) -> None:
        """Count things, and keep the first few names to show."""
        self.add(noun, f"{reason} ({listing(names, limit=3)})", len(names))

    def update(self, noun: str, reasons: Mapping[str, int]) -> None:
        for reason, number in reasons.items():
            self.add(noun, reason, number)

    def as_dict(self) -> dict[str, dict[str, int]]:
        return {noun: dict(reasons.most_common()) for noun, reasons in self._counts.items()}

    def to_json(self) -> str:
        return json.dumps(self.as_dict())

    @classmethod
    def from_json(cls, text: str) -> "Tally":
        return cls(json.loads(text))

    def lines(self) -> list[str]:
        return [
            f"Left out {counted(sum(reasons.values()), noun)}: "
            + ", ".join(f"{number:,} {reason}" for reason, number in reasons.items())
            for noun, reasons in self.as_dict().items()
        ]

    def __repr__(self) -> str:
        return "\n".join(self.lines()) or "Left out nothing"
