"""Whether what the browsers did satisfies the evidence rules, and how to say so."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from testrun.api.base import Json
from testrun.api.evidence import Evidence, RequiredRequest
from testrun.core.markdown import code
from testrun.core.text import count, one_line
from testrun.runner.matching import steps_in_order
from testrun.runner.sightings import SAME_PATH, Matches, Sightings, Tally

MAX_MARKDOWN_BYTES = 6000
_FINDINGS_IN_MESSAGE = 3


@dataclass(frozen=True)
class Finding:
    """One rule, for one viewport."""

    viewport: str
    rule: str
    passed: bool | None  # None for a count that has no ceiling
    seen: str  # holds no text of users
    samples: Sequence[str] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    findings: Sequence[Finding]

    @property
    def missed(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.passed is False]

    @property
    def passed(self) -> bool:
        return not self.missed

    @property
    def message(self) -> str:
        if self.passed:
            return "The evidence satisfies every rule."
        said = [_sentence(finding) for finding in self.missed[:_FINDINGS_IN_MESSAGE]]
        if rest := len(self.missed) - len(said):
            said.append(f"See evidence.json for {rest} more.")
        return " ".join(said)


def _sentence(finding: Finding) -> str:
    lead = f"On {one_line(finding.viewport, 64)}, expected" if finding.viewport else "Expected"
    samples = f": {one_line('; '.join(finding.samples), 400)}" if finding.samples else ""
    return f"{lead} {one_line(finding.rule, 150)}, but saw {finding.seen}{samples}."


def judge(rules: Evidence, seen: Mapping[str, Sightings]) -> Report:
    """`seen` is by viewport, or under "" without any. Each must satisfy the rules on its own."""
    viewports = seen or {"": Sightings()}
    return Report([finding for name, each in viewports.items() for finding in _findings(rules, name, each)])


def _findings(rules: Evidence, viewport: str, seen: Sightings) -> Iterator[Finding]:
    if not seen.contexts and not seen.responses:
        yield Finding(viewport, "a browser to watch", False, "no test open a browser context")
        return
    required = rules.requests or []
    matches = [*seen.requests, *[Matches()] * len(required)][: len(required)]
    for request, matched in zip(required, matches, strict=True):
        yield _request(viewport, request, matched)
    if rules.ordered and required and all(matched.count for matched in matches):
        steps = max(seen.steps_in_order, steps_in_order(matched.times for matched in matches))
        yield _order(viewport, required, steps)
    yield _ceiling(viewport, "console error", rules.max_console_errors, seen.console_errors)
    yield _ceiling(viewport, "page error", rules.max_page_errors, seen.page_errors)
    yield _ceiling(viewport, "failed request", rules.max_failed_requests, seen.failed_requests)
    yield _ceiling(viewport, "error response", rules.max_error_responses, seen.error_responses)


def _label(request: RequiredRequest) -> str:
    fields = f" with {', '.join(request.json_fields)}" if request.json_fields else ""
    return f"{(request.method or '').upper()} {request.path} → {request.status or '2xx'}{fields}".lstrip()


def _request(viewport: str, request: RequiredRequest, matched: Matches) -> Finding:
    if matched.count:
        return Finding(viewport, _label(request), True, count(matched.count, "request"))
    near = [miss.text for miss in matched.misses if miss.distance <= SAME_PATH]
    others = [miss.text for miss in matched.misses]
    seen = "only" if near else "no request to that path, and among others" if others else "no request to that path"
    return Finding(viewport, _label(request), False, seen, near or others)


def _order(viewport: str, required: Sequence[RequiredRequest], steps: int) -> Finding:
    rule = "the requests in order"
    if steps >= len(required):
        return Finding(viewport, rule, True, "in order")
    sample = f"no {_label(required[steps])} after {_label(required[steps - 1])}"
    return Finding(viewport, rule, False, "another order", [sample])


def _ceiling(viewport: str, noun: str, most: int | None, tally: Tally) -> Finding:
    seen = f"{tally.count} (and {tally.ignored} ignored)" if tally.ignored else str(tally.count)
    if most is None:
        return Finding(viewport, f"{noun}s", None, seen, tally.samples)
    rule = f"at most {count(most, noun)}" if most else f"no {noun}s"
    return Finding(viewport, rule, tally.count <= most, seen, tally.samples)


def to_json(report: Report) -> Json:
    findings = [dataclasses.asdict(finding) for finding in report.findings]
    return {"passed": report.passed, "message": report.message, "findings": findings}


def _cell(text: str, limit: int) -> str:
    # A table splits at | even within code, and takes one backslash off again.
    return code(text, limit).replace("|", "\\|")


def markdown(report: Report) -> str:
    """A table with the misses first, so that they are the last to be left out."""
    viewports = any(finding.viewport for finding in report.findings)
    lines = ["| Result |" + " Viewport |" * viewports + " Rule | Seen |", "|---" * (3 + viewports) + "|"]
    room = MAX_MARKDOWN_BYTES - 150  # for the head and the last line
    findings = sorted(report.findings, key=lambda finding: (finding.passed is not False, finding.passed is None))
    for shown, finding in enumerate(findings):
        cells = [
            {True: "Met", False: "**Missed**", None: "Counted"}[finding.passed],
            *([_cell(finding.viewport, 64)] if viewports else []),
            _cell(finding.rule, 200),
            "<br>".join([finding.seen + ":" * bool(finding.samples), *(_cell(each, 300) for each in finding.samples)]),
        ]
        row = f"| {' | '.join(cells)} |"
        room -= len(row.encode()) + 1
        if room < 0:
            lines.append(f"\n{len(findings) - shown} more are in evidence.json.")
            break
        lines.append(row)
    return "\n".join(lines)
