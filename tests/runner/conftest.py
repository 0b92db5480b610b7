from collections.abc import Iterator
from pathlib import Path

import pytest

from testrun.adapters.runner_archive import runner_archive
from tests.runner.harness import Runner
from tests.runner.recorder import Recorder


@pytest.fixture(scope="session")
def archive(tmp_path_factory: pytest.TempPathFactory) -> Path:
    file = tmp_path_factory.mktemp("archive") / "runner.pyz"
    file.write_bytes(runner_archive())
    return file


@pytest.fixture
def operator() -> Iterator[Recorder]:
    with Recorder() as server:
        yield server
        server.shutdown()


@pytest.fixture
def runner(tmp_path: Path, archive: Path, operator: Recorder) -> Iterator[Runner]:
    runner = Runner(tmp_path, archive, operator)
    yield runner
    operator.fault = lambda *_: 410
    for process in runner.processes:
        process.terminate()
        process.wait(60)
