"""One target under atheris."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["testrun", "tarfile", "durationpy"], enable_loader_override=False):
    from tests.fuzz.targets import TARGETS

seconds, name, folder = sys.argv[1:]
check, seeds = TARGETS[name]
(corpus := Path(folder, "corpus")).mkdir(exist_ok=True)
for number, seed in enumerate(seeds):
    (corpus / f"seed-{number}").write_bytes(seed)
limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=1024", "-max_len=16384"]
atheris.Setup([name, str(corpus), f"-artifact_prefix={folder}/", *limits], check)
atheris.Fuzz()
