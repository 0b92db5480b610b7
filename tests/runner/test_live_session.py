import json
import queue
import threading
import time
from pathlib import Path

import pytest

from testrun.runner.client import RefusedError
from testrun.runner.session import Grant, LiveSession


def lasting(token, seconds, warning=""):
    return Grant({"token": token}, token, time.time() + seconds, [token], warning)


class Shard:
    """Each fetch gets the next of `answers`. After the last, the operator is away."""

    def __init__(self, folder, *answers, seconds=600):
        self.answers, self.learnt, self.expiries = list(answers), [], queue.Queue()
        self.folder = folder
        self.session = LiveSession(self.fetch, folder, time.time() + seconds, self.learn, self.expiries.put)

    def fetch(self):
        answer = self.answers.pop(0) if self.answers else threading.Event().wait()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def learn(self, secrets):
        assert not any(secrets[0] in file.read_text() for file in self.folder.iterdir())
        self.learnt += secrets


def test_a_token_is_learnt_before_it_is_written_and_renewed_until_one_lasts(tmp_path):
    shard = Shard(tmp_path, lasting("first", 2), RefusedError("not now"), lasting("second", 3600), lasting("third", 9))
    file = Path(shard.session.env["TESTRUN_STORAGE_STATE"])
    assert (json.loads(file.read_text()), file.stat().st_mode & 0o777) == ({"token": "first"}, 0o600)
    with pytest.raises(queue.Empty):
        shard.expiries.get(timeout=2.5)
    assert (shard.learnt, json.loads(file.read_text())) == (["first", "second"], {"token": "second"})
    assert shard.session.env["TESTRUN_ACCESS_TOKEN"] == "second"


@pytest.mark.parametrize(
    ("later", "said"),
    [([RefusedError("Sign in.")], "Sign in."), ([lasting("first", 0, "Add it.")], "Add it."), ([], "did not answer")],
)
def test_a_token_that_lapses_is_reported_with_the_cause(tmp_path, later, said):
    first = lasting("first", 1)
    assert said in Shard(tmp_path, first, *later).expiries.get(timeout=5)
    assert time.time() >= first.expires_at


def test_a_lapse_after_the_tests_or_the_deadline_is_no_fault(tmp_path):
    closed = Shard(tmp_path / "a", lasting("first", 0.3))
    closed.session.close()
    late = Shard(tmp_path / "b", lasting("first", 0.3), seconds=0.1)
    time.sleep(0.6)
    assert (closed.expiries.qsize(), late.expiries.qsize()) == (0, 0)


def test_a_first_refusal_is_the_callers(tmp_path):
    with pytest.raises(RefusedError):
        Shard(tmp_path, RefusedError("dead"))
