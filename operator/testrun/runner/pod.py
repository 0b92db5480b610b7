"""What the pod gives the runner: its folders, its assignment and its environment."""

import json
import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from testrun.runner import protocol
from testrun.runner.redaction import Redactor


@dataclass(frozen=True)
class Pod:
    run_dir: Path
    work_dir: Path
    config_map_dir: Path
    credential_dir: Path
    cgroup_dir: Path
    termination_log: Path
    stall_seconds: float
    give_up_seconds: float

    @cached_property
    def assignment(self) -> protocol.Assignment:
        return protocol.Assignment(**json.loads((self.run_dir / protocol.ASSIGNMENT_FILE).read_bytes()))

    @property
    def token(self) -> str:
        return (self.run_dir / protocol.TOKEN_FILE).read_text(encoding="utf-8").strip()

    @cached_property
    def redactor(self) -> Redactor:
        values = [self.token, *(os.environ.get(name, "") for name in self.assignment.secret_variables)]
        for mount in map(Path, self.assignment.secret_paths):
            # The kubelet's links lead into a hidden folder of the mount, so this finds every file.
            files = filter(Path.is_file, [mount, *mount.rglob("*")])
            values += [file.read_text("utf-8", "replace") for file in files if os.access(file, os.R_OK)]
        return Redactor(values)

    @property
    def name(self) -> str:
        return os.environ.get("TESTRUN_POD") or os.uname().nodename

    @property
    def shard(self) -> int:
        return int(os.environ.get(protocol.SHARD_VARIABLE) or os.environ.get("JOB_COMPLETION_INDEX") or 0)

    @property
    def cpus(self) -> int:
        return max(1, int(os.environ.get(protocol.CPUS_VARIABLE) or 1))

    @property
    def source_dir(self) -> Path:
        """A subfolder, because root owns the volume and git distrusts a repository that another user owns."""
        return self.work_dir / "source"

    def scratch(self, name: str) -> Path:
        """An empty folder outside the source, for the runner's own files."""
        return empty_folder(self.work_dir / "scratch" / name)


def empty_folder(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    return path
