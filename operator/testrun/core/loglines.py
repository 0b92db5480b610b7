"""Leaves out what a log repeats when its stream starts over."""

import re
from dataclasses import dataclass, field

_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]{8,18}Z")


@dataclass
class Repeats:
    # By log: the time of the last line that was passed on, and how many lines had that time.
    _reached: dict[str, tuple[str, int]] = field(default_factory=dict)
    _skipping: dict[str, tuple[str, int]] = field(default_factory=dict)

    def start_over(self) -> None:
        self._skipping = dict(self._reached)

    def without(self, name: str, text: str) -> str:
        *whole, rest = text.split("\n")
        lines = [f"{line}\n" for line in whole] + ([rest] if rest else [])
        return "".join(line for line in lines if self._is_new(name, line))

    def _is_new(self, name: str, line: str) -> bool:
        if not (stamp := _TIME.match(line)):  # the rest of a very long line
            return name not in self._skipping
        time = stamp[0]
        if name in self._skipping:
            last, left = self._skipping.pop(name)
            if (left := left - (time == last)) > 0:
                self._skipping[name] = last, left
            return False
        last, count = self._reached.get(name, ("", 0))
        self._reached[name] = time, count + 1 if time == last else 1
        return True
