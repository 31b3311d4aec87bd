"""What is wrong with a data set: each kind once, with a count and a first example."""

from collections import Counter


class Problems:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, object] = {}

    def add(self, kind: str, example: object) -> None:
        self._counts[kind] += 1
        self._examples.setdefault(kind, example)

    def lines(self) -> list[str]:
        return [
            f"{kind}: {count:,} ({'first: ' * (count > 1)}{str(self._examples[kind])!r:.200})"
            for kind, count in self._counts.items()
        ]
