"""Delivers a shard's events in order from a background thread, and heartbeats in between."""

import dataclasses
import json
import threading
from collections import deque
from collections.abc import Iterable, Sequence

from testrun.runner import protocol
from testrun.runner.client import Client, GoneError, RefusedError
from testrun.runner.pod import Pod
from testrun.runner.problems import problem_of
from testrun.runner.stopping import Stop
from testrun.runner.text import clip, log

_GATHER_SECONDS = 0.2


def _plain(value: object) -> object:
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, str):
        return clip(value)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return {name: _plain(item) for name, item in vars(value).items()}
    return value


def encode(message: object) -> bytes:
    return json.dumps(_plain(message), ensure_ascii=False, separators=(",", ":")).encode()


def encode_batch(pod: str, first: int, events: Iterable[protocol.Event]) -> tuple[bytes, int]:
    """A Batch of as many of the leading events as fit, and how many those are."""
    head, end = f'{{"pod":{json.dumps(pod)},"first":{first},"events":['.encode(), b"]}"
    room = protocol.MAX_BATCH_BYTES - len(head) - len(end)
    parts: list[bytes] = []
    for event in events:
        part = encode(event)
        room -= len(part) + 1
        if room < 0 and parts:
            break
        parts.append(part)
    return head + b",".join(parts) + end, len(parts)


def without_superseded(events: Sequence[protocol.Event]) -> list[protocol.Event]:
    """That a test is running is no news beside a later result of it."""
    last = {event.test_id: event for event in events if isinstance(event, protocol.Result)}
    return [
        event
        for event in events
        if not (isinstance(event, protocol.Result) and event.outcome == "running" and last[event.test_id] is not event)
    ]


class Sender:
    def __init__(self, pod: Pod, client: Client, stop: Stop) -> None:
        self._pod, self._client, self._stop = pod, client, stop
        self._changed = threading.Condition()
        self._waiting: deque[protocol.Event] = deque()
        self._is_urgent = False  # something that waits should not be held back
        self._delivered = 0
        self._ended = False  # the operator has an Ended
        self._reply = protocol.Reply(stop=False, merge=False)  # to the last batch that had events
        self.refused = False
        self.release: list[str] = []  # what the last reply asked for
        self.heartbeat_seconds = protocol.HEARTBEAT_SECONDS
        threading.Thread(target=self._run, daemon=True).start()

    def send(self, event: protocol.Event) -> None:
        with self._changed:
            if not self.refused or isinstance(event, protocol.Uploaded):
                self._waiting.append(event)
                self._is_urgent |= not isinstance(event, protocol.Result) or event.outcome == "failed"
                if self._is_urgent or len(self._waiting) == 1:
                    self._changed.notify_all()

    def flush(self) -> protocol.Reply:
        """Wait until every event is delivered, and return the reply to the last."""
        with self._changed:
            self._is_urgent = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._waiting or self._client.gone)
            if self._waiting:
                raise GoneError(self._client.gone)
            return self._reply

    def _run(self) -> None:
        try:
            while True:
                self._deliver_batch()
                with self._changed:
                    self._changed.wait_for(lambda: self._waiting, self.heartbeat_seconds)
                    # A request for each of many quick tests would cost more than they do.
                    self._changed.wait_for(lambda: self._is_urgent or not self._waiting, _GATHER_SECONDS)
        except GoneError:
            pass  # the client keeps the reason
        except Exception as error:
            self._client.abandon(problem_of(error).message)
        finally:
            with self._changed:
                self._changed.notify_all()

    def _deliver_batch(self) -> None:
        with self._changed:
            # None of these has a number yet: a request is repeated as it was until it is answered.
            events, self._is_urgent = without_superseded(self._waiting), False
            self._waiting = deque(events)
        body, count = encode_batch(self._pod.name, self._delivered, events)
        try:
            reply = self._client.ask("POST", f"/shards/{self._pod.shard}/events", protocol.Reply, body)
        except RefusedError as error:
            self._end_after_refusal(f"The operator refused this shard's results ({error})")
            return
        if reply.stop:
            self._stop.request("operator")
        with self._changed:
            for _ in range(count):
                self._ended |= isinstance(self._waiting.popleft(), protocol.Ended)
                self._reply = reply
            self._delivered += count
            self.release = reply.release
            self._changed.notify_all()

    def _end_after_refusal(self, reason: str) -> None:
        """With results missing, the only honest thing left to say is that the shard failed."""
        if self.refused or self._ended:
            raise self._client.abandon(reason)
        problem = protocol.Problem("RunnerFailed", f"{reason}. The operator's log says why.")
        log(problem.message)
        with self._changed:
            self.refused = True
            uploaded = [event for event in self._waiting if isinstance(event, protocol.Uploaded)]
            self._waiting = deque([protocol.Ended("none", problem=problem), *uploaded])
        self._stop.request("operator")
