"""What browsers were seen to do, held against the evidence rules and boiled down to a bounded size.

The hooks write `{"type": "seen", "test": id or null, "kind": ...}`, and by kind:

    context     a browser context is being watched
    response    method, url, resource, time, status; `via` if it did not reach the page from the network;
                `body` if a rule may need it and it could be read
    failure     method, url, resource, text; `via` if the test aborted it
    console     text, url, and `native` if the browser logged it rather than the page
    pageError   text
"""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from itertools import zip_longest
from typing import Any

from testrun.runner import matching

MAX_BODY_BYTES = 1024 * 1024
SAMPLES = 3
TIMES_AT_EACH_END = 10
SAME_PATH = 1  # the greatest distance of a miss that had the rule's path
_SAMPLE_CHARS = 240
_TIMES_IN_A_TEST = 10_000

_PATH = re.compile(r"[^/]*//[^/?#]*([^?#]*)")
_QUERY = re.compile(r"""(?<=[^\s?#])(\?[^\s"']|#[\w-]+=)[^\s"']*|(?<=://)[^\s/@]*@""")
_CANCELLED = re.compile("ERR_ABORTED|NS_BINDING_ABORTED|NS_ERROR_ABORT|cancell?ed", re.IGNORECASE)
_ALSO_A_RESPONSE = "net::ERR_HTTP_RESPONSE_CODE_FAILURE"
_ALSO_A_REQUEST = "Failed to load resource"
_CALLS = ("document", "fetch", "xhr")  # the others are assets, which nobody mistakes for a required request
_NOT_REAL = {
    "route": "mocked",
    "api": "mocked: sent by the test, not by a page",
    "worker": "answered by a service worker",
}

Record = dict[str, Any]


@dataclass(frozen=True, order=True)
class Miss:
    distance: int  # from the rule: 0 has its method and path
    text: str


@dataclass(frozen=True)
class Matches:
    """Of one required request."""

    count: int = 0
    times: list[float] = field(default_factory=list)  # the first and last few, in seconds since the epoch
    misses: list[Miss] = field(default_factory=list)  # the nearest few, while nothing has matched


@dataclass(frozen=True)
class Tally:
    """Of one kind of error."""

    count: int = 0
    ignored: int = 0
    samples: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Sightings:
    contexts: int = 0
    responses: int = 0
    requests: list[Matches] = field(default_factory=list)  # in the order of the rules
    steps_in_order: int = 0  # the most within one test, which `times` may no longer show
    console_errors: Tally = field(default_factory=Tally)
    page_errors: Tally = field(default_factory=Tally)
    failed_requests: Tally = field(default_factory=Tally)
    error_responses: Tally = field(default_factory=Tally)


def _add_matches(one: Matches, other: Matches) -> Matches:
    count, times = one.count + other.count, sorted({*one.times, *other.times})
    del times[TIMES_AT_EACH_END:-TIMES_AT_EACH_END]
    return Matches(count, times, [] if count else sorted({*one.misses, *other.misses})[:SAMPLES])


def _add_tallies(one: Tally, other: Tally) -> Tally:
    return Tally(one.count + other.count, one.ignored + other.ignored, sorted({*one.samples, *other.samples})[:SAMPLES])


def _add(one: Sightings, other: Sightings) -> Sightings:
    return Sightings(
        one.contexts + other.contexts,
        one.responses + other.responses,
        [_add_matches(*pair) for pair in zip_longest(one.requests, other.requests, fillvalue=Matches())],
        max(one.steps_in_order, other.steps_in_order),
        _add_tallies(one.console_errors, other.console_errors),
        _add_tallies(one.page_errors, other.page_errors),
        _add_tallies(one.failed_requests, other.failed_requests),
        _add_tallies(one.error_responses, other.error_responses),
    )


def merge(parts: Iterable[Sightings]) -> Sightings:
    """The same in any order and any grouping."""
    return reduce(_add, parts, Sightings())


class _Rule:
    def __init__(self, rule: Record) -> None:
        self._method, self._status = rule.get("method", "").upper(), rule.get("status")
        self._fields = rule.get("json")
        self._path = re.compile(matching.path_pattern(rule["path"]))
        self._words = matching.words(rule["path"])

    def distance(self, method: str, path: str) -> int:
        other_method = method.upper() != self._method if self._method else method == "OPTIONS"
        if self._path.match(path):
            return int(other_method)
        return SAME_PATH + 1 + 2 * len(self._words - matching.words(path)) + other_method

    def wants(self, status: int) -> bool:
        return bool(status == self._status if self._status else 200 <= status < 300)

    def objection(self, body: str | None) -> str | None:
        if not self._fields:
            return None
        if body is None:
            return "its body was over 1 MiB, or gone before it could be read"
        try:
            return matching.difference(self._fields, json.loads(body.removeprefix("\ufeff")))
        except (ValueError, RecursionError):
            return "its body is not JSON"


@dataclass
class _Progress:
    """Matches, as they are gathered."""

    count: int = 0
    times: list[float] = field(default_factory=list)
    misses: list[Miss] = field(default_factory=list)


@dataclass
class _Attempt:
    requests: list[_Progress]
    contexts: int = 0
    responses: int = 0
    tallies: dict[str, Tally] = field(default_factory=dict)


class Collector:
    def __init__(self, rules: Record, redact: Callable[[str], str]) -> None:
        self._rules = [_Rule(rule) for rule in rules.get("requests", [])]
        self._ignore = rules.get("ignore", {})
        self._redact = redact
        self._attempts: dict[str | None, _Attempt] = {}

    def add(self, record: Record) -> None:
        test = record.get("test")
        if test not in self._attempts:
            self._attempts[test] = _Attempt([_Progress() for _ in self._rules])
        attempt = self._attempts[test]
        url, text, via = record.get("url", ""), record.get("text", ""), record.get("via")
        match record["kind"]:
            case "context":
                attempt.contexts += 1
            case "response":
                attempt.responses += via != "api"
                line = f"{record['method']} {url} → {record['status']}"
                required = self._compare(attempt, record, line)
                if record["status"] >= 400 and not required and via in (None, "worker"):
                    self._count(attempt, "error_responses", record, line)
            case "failure":
                line = f"{record['method']} {url} → {text}"
                self._compare(attempt, record, line)
                if not via and not _CANCELLED.search(text) and text != _ALSO_A_RESPONSE:
                    self._count(attempt, "failed_requests", record, line)
            case "console" if not (record["native"] and text.startswith(_ALSO_A_REQUEST)):
                self._count(attempt, "console_errors", record, text)
            case "pageError":
                self._count(attempt, "page_errors", record, text)

    def take(self, test_id: str | None) -> Sightings | None:
        """What was seen during that test, or outside tests, since it was last taken."""
        attempt = self._attempts.pop(test_id, None)
        if attempt is None:
            return None
        requests = [Matches(each.count, each.times, each.misses) for each in attempt.requests]
        steps = matching.steps_in_order(each.times for each in requests)
        return merge([Sightings(attempt.contexts, attempt.responses, requests, steps, **attempt.tallies)])

    def take_rest(self) -> Sightings | None:
        """What no result took: a process that one test starts keeps that test's id, and may outlive it."""
        rest = [seen for test_id in list(self._attempts) if (seen := self.take(test_id))]
        return merge(rest) if rest else None

    def _compare(self, attempt: _Attempt, record: Record, line: str) -> bool:
        """Hold a request against each rule, and say whether one of them asks for its status."""
        path = found[1] if (found := _PATH.match(record["url"])) else ""
        required = False
        for rule, progress in zip(self._rules, attempt.requests, strict=True):
            distance = rule.distance(record["method"], path)
            objection = _NOT_REAL.get(record.get("via", ""))
            if distance == 0 and rule.wants(record.get("status", 0)):
                required = True
                if not (objection := objection or rule.objection(record.get("body"))):
                    progress.count += 1
                    progress.times[_TIMES_IN_A_TEST:] = [record["time"]]
            nearer = len(progress.misses) < SAMPLES or distance < progress.misses[-1].distance
            if nearer and not progress.count and (distance <= SAME_PATH or record["resource"] in _CALLS):
                miss = Miss(distance, self._sample(line, objection))
                progress.misses = sorted({*progress.misses, miss})[:SAMPLES]
        return required

    def _count(self, attempt: _Attempt, name: str, record: Record, line: str) -> None:
        tally = attempt.tallies.get(name, Tally())
        ignored = any(
            record.get(key) and matching.contains_any(self._ignore.get(patterns, ()), record[key])
            for key, patterns in (("url", "urls"), ("text", "messages"))
        )
        samples = [self._sample(line)] if not ignored and len(tally.samples) < SAMPLES else []
        attempt.tallies[name] = _add_tallies(tally, Tally(int(not ignored), int(ignored), samples))

    def _sample(self, line: str, remark: str | None = None) -> str:
        line = _fit(_QUERY.sub("", self._redact(line)))
        return f"{line} ({_fit(self._redact(remark))})" if remark else line


def _fit(text: str) -> str:
    """One short line that any database takes. A URL's end and its status say more than its middle."""
    if len(text) > _SAMPLE_CHARS:
        text = f"{text[: _SAMPLE_CHARS - 61]}…{text[-60:]}"
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())
