"""Judges what a round saw against the promises of docs/reliability.md. It does no I/O, and uses no product code."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.chaos.cases import SAYS, Case
from tests.unpacking import layers

VERDICTS = {
    "Passed": "success",
    "Failed": "failure",
    "Error": "failure",
    "TimedOut": "timed_out",
    "Cancelled": "cancelled",
}
UNDECIDED = ("Pending", "Retrying")
NEW_LEADER = "new-leader"  # an operator began to lead after the case's mishap
ITS_CHECK = "its check"


@dataclass
class Check:
    conclusions: list[str | None]  # after each write
    annotations: list[str] = field(default_factory=list)


@dataclass
class Story:
    """All that was seen of one case."""

    case: Case
    met: set[str] = field(default_factory=set)  # the sorts of fault during its life, and its mishap if that struck
    decisions: list[str] | None = None  # in the log of deliveries, if one was accepted
    runs: set[str] = field(default_factory=set)  # uids
    statuses: list[dict] = field(default_factory=list)  # as written, then as read at the end
    jobs: list[str] = field(default_factory=list)  # a name for each creation
    witnessed: list[str] = field(default_factory=list)  # the tests that said that they came to their end
    checks: list[Check] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)  # its artifacts
    outputs: dict[str, bytes] = field(default_factory=dict)  # all else that people can read of it
    secrets: set[str] = field(default_factory=set)  # that are its alone
    leftovers: list[str] = field(default_factory=list)
    restored: bool = False  # its namespace and project had to be made again, for its check to conclude
    stuck: str = ""  # what it was still waiting for when the round gave up

    @property
    def status(self):
        return self.statuses[-1] if self.statuses else {}

    @property
    def results(self):
        return json.loads(self.files.get("results.json", "{}"))

    @property
    def lost_its_credentials(self):
        """They went with the namespace, and the only other copy with the leader's memory."""
        return {"delete-namespace", NEW_LEADER} <= self.met and bool(self.met & {"kill", "api"})


@dataclass
class Record:
    stories: list[Story]
    secrets: set[str] = field(default_factory=set)
    outputs: dict[str, bytes] = field(default_factory=dict)  # the operator's logs and database, and the Events
    leftovers: list[str] = field(default_factory=list)


class Broken(NamedTuple):
    promise: str
    where: str
    how: str


def condition(status, kind):
    return next((each for each in status.get("conditions", []) if each["type"] == kind), {"status": "Unknown"})


def _false_pass(story):
    claims = {
        "the status": any(status.get("phase") == "Passed" for status in story.statuses),
        "the check": any({"success", "neutral", "skipped"} & set(check.conclusions) for check in story.checks),
        "results.json": story.results.get("phase") == "Passed",
    }
    kind = story.case.kind
    for who in (who for who, claimed in claims.items() if claimed):
        if kind.phase != "Passed":
            yield f"{who} shows a pass of a run that cannot pass"
        elif unproven := set(kind.tests) - set(story.witnessed):
            yield f"{who} shows a pass, but {sorted(unproven)} never came to an end"


def _undecided(story):
    if story.decisions is None:
        return
    if not story.decisions:
        yield "an accepted delivery is not in the log"
    elif wrong := set(story.decisions) - {"Started", "Shared"}:
        yield f"a delivery that should have a run is {sorted(wrong)}"
    elif not story.runs:
        yield "the run of a decided delivery does not exist"


def _is_excused(story, phase, reason):
    """The endings that a fault may bring about, in place of the known one."""
    excuses = {
        "delete-job": reason == "JobDeleted",
        "delete-run": reason == "Deleted",
        "delete-namespace": reason == "Deleted" or phase == "Error",  # its objects go in any order
        "github": reason == "CloneFailed" and story.case.cloned,
        "api": reason == "KubernetesUnavailable" and story.case.kind.phase == "TimedOut",
    }
    return any(excuses.get(fault) for fault in story.met)


def _unended(story):
    status, kind = story.status, story.case.kind
    phase, reason, stored = status.get("phase"), status.get("reason"), condition(status, "ArtifactsStored")
    if phase not in VERDICTS:
        yield f"it is {phase} ({reason}), waiting for {story.stuck}"
        return
    if story.stuck not in ("", ITS_CHECK):
        yield f"it is still waiting for {story.stuck}"
    if (phase, reason) != (kind.phase, kind.reason) and not _is_excused(story, phase, reason):
        yield f"it should be {kind.phase}, and is {phase} ({reason}): {status.get('message')}"
    if stored["status"] == "Unknown":
        yield "it was never stored"
    elif "volume" not in story.met and (stored["status"] != "True" or story.results.get("phase") != phase):
        yield f"its reports are missing, or disagree with {phase}: {stored.get('message')}"


def _unconcluded(story):
    wanted = VERDICTS.get(story.status.get("phase"))
    if not (story.case.deliveries and wanted):
        return
    if story.stuck == ITS_CHECK:
        yield f"it was never marked as reported: {condition(story.status, 'Reported').get('message')}"
    shown = [check.conclusions[-1] for check in story.checks]
    if set(shown) != {wanted}:
        yield f"its check should be {wanted}, and GitHub shows {shown or 'none'}"
    if story.restored and not story.lost_its_credentials:
        yield "its check waited for the project to come back, though the leader had its credentials"


def _repeated(items):
    return sorted(item for item, times in Counter(items).items() if times > 1)


def _counted_twice(story):
    status, kind = story.status, story.case.kind
    phases = [each.get("phase") for each in story.statuses]
    since_verdict = next((phases[n:] for n, phase in enumerate(phases) if phase in VERDICTS), [])
    said = [line for path, log in story.files.items() if path.endswith(".log") for line in log.splitlines()]
    # A Job that was deleted before its name was recorded is made again, and a successor repeats a test.
    undisturbed = story.case.mishap not in story.met and not status.get("replacedPods")
    for what, twice in {
        "runs": len(story.runs) > 1 and sorted(story.runs),
        "checks": len(story.checks) > 1 and len(story.checks),
        "verdicts": len(set(since_verdict)) > 1 and since_verdict,
        "conclusions": [each.conclusions for each in story.checks if len(set(each.conclusions) - {None}) > 1],
        "annotations": [note for check in story.checks for note in _repeated(check.annotations)],
        "results": _repeated(test["title"] for test in story.results.get("tests", [])),
        "lines of the log": _repeated(line for line in said if SAYS.encode() in line),
        "Jobs": undisturbed and _repeated(story.jobs),
        "executions": undisturbed and _repeated(story.witnessed),
    }.items():
        if twice:
            yield f"more {what} than one: {twice}"
    summary = status.get("summary", {})
    wanted = (len(kind.tests), int(kind.phase == "Failed"), 0)
    counted = tuple(summary.get(name, 0) for name in ("total", "failed", "notRun"))
    if counted[0] > wanted[0] or (status.get("phase") == kind.phase in ("Passed", "Failed") and counted != wanted):
        yield f"{len(kind.tests)} tests are counted as {summary}"


def _leaks(outputs, secrets):
    wanted = [secret.encode() for secret in secrets]
    for path, content in outputs.items():
        if any(secret in data for _, data in layers(path, content, decodings=1) for secret in wanted):
            yield f"{path} holds a secret"


def _leftovers(story):
    yield from (f"{each} remains" for each in story.leftovers)
    if "cleanup" in story.case.kind.spec and story.case.mishap not in story.met and "cleanup" not in story.witnessed:
        yield "its cleanup never ran"


def broken(record):
    def leaked(story):
        statuses = {"the status": json.dumps(story.statuses).encode()}
        return _leaks(story.files | story.outputs | statuses, record.secrets | story.secrets)

    judges = {
        "no false pass": _false_pass,
        "every accepted delivery gets a decision": _undecided,
        "every run ends": _unended,
        "every check concludes": _unconcluded,
        "nothing counts twice": _counted_twice,
        "no secret in any output": leaked,
        "nothing left behind": _leftovers,
    }
    found = [
        Broken(promise, story.case.name, how)
        for promise, judge in judges.items()
        for story in record.stories
        for how in judge(story)
    ]
    secrets = record.secrets.union(*(story.secrets for story in record.stories))
    found += [Broken("no secret in any output", "the operator", how) for how in _leaks(record.outputs, secrets)]
    return found + [Broken("nothing left behind", "the operator", f"{each} remains") for each in record.leftovers]
