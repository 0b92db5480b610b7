"""The runner's command line. A copy of this file is the root of the archive that pods run."""

import argparse
import os
import sys
import zipimport
from pathlib import Path


class _Importer(zipimport.zipimporter):
    """The standard one compiles each module twice, the first time only to learn its file's name."""

    def get_filename(self, fullname: str) -> str:
        stem = Path(self.archive, self.prefix, fullname.rpartition(".")[2])
        return f"{stem}/__init__.py" if self.is_package(fullname) else f"{stem}.py"


def parser() -> argparse.ArgumentParser:
    from testrun.runner import protocol

    result = argparse.ArgumentParser(prog="runner", description="Runs one pod's part of a TestRun.")
    result.add_argument("command", choices=["clone", "test", "merge", "cleanup", "renew"])
    for option, default in {
        "--run-dir": protocol.RUN_DIR,
        "--work-dir": protocol.WORK_DIR,
        "--config-map-dir": protocol.CONFIG_MAP_DIR,
        "--credential-dir": protocol.CREDENTIAL_DIR,
        "--cgroup-dir": "/sys/fs/cgroup",
        "--termination-log": "/dev/termination-log",
    }.items():
        result.add_argument(option, type=Path, default=Path(default), help="default: %(default)s")
    result.add_argument("--stall-seconds", type=float, default=45, help="end a clone that is idle for this long")
    result.add_argument("--give-up-seconds", type=float, default=15, help="wait for the operator this long on SIGTERM")
    return result


def main() -> int:
    sys.path_hooks.insert(0, _Importer)
    from testrun.runner.pod import Pod

    options = vars(parser().parse_args())
    command = options.pop("command")
    options["work_dir"] = options["work_dir"].resolve()  # Node reports real paths
    pod = Pod(**options)
    if home := os.environ.get("HOME"):
        Path(home).mkdir(parents=True, exist_ok=True)

    # Each command imports only its own modules: nothing in the archive is compiled ahead of time.
    if command == "clone":
        from testrun.runner import clone

        return clone.main(pod)
    if command == "merge":
        from testrun.runner import merge

        return merge.main(pod)
    if command in ("cleanup", "renew"):
        from testrun.runner import tasks

        return tasks.main(pod, renews=command == "renew")
    from testrun.runner import shard

    return shard.main(pod)


if __name__ == "__main__":
    sys.exit(main())
