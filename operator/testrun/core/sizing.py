"""What a run starts with, from what the last one like it showed: its number of pods, and its image."""

import math
from dataclasses import dataclass

from testrun.api.base import duration
from testrun.api.settings import Settings
from testrun.api.spec import AutoShards, TestRunSpec
from testrun.runner.protocol import Wanted
from testrun.runner.versions import system_of, tag_version


@dataclass(frozen=True)
class Profile:
    total_ms: int = 0
    longest_ms: int = 0  # of a group
    groups: int = 0
    workers: int = 1
    startup_ms: int = 0  # what each pod spends before its first test, the install aside
    teardown: bool = False
    wanted: Wanted | None = None  # the default image did not suit it


def shards(spec: TestRunSpec, profile: Profile) -> int:
    if spec.shards != "auto":
        return spec.shards
    if profile.teardown:  # the first pod to end would clear what the others still use
        return 1
    limits = spec.auto_shards or AutoShards()
    target = duration(limits.target).total_seconds() * 1000
    # More pods cannot shorten the longest group, nor the start that each of them repeats.
    room = max(target - profile.startup_ms, profile.startup_ms, profile.longest_ms, 1)
    needed = math.ceil(profile.total_ms / profile.workers / room)
    return max(1, min(needed, limits.max, profile.groups))


def image(spec: TestRunSpec, settings: Settings, wanted: Wanted | None) -> str:
    usual = tag_version(settings.run_image)
    if spec.framework == "pytest" and usual and not wanted:
        wanted = Wanted("pytest", usual)
    elif usual and wanted == Wanted("playwright", usual):
        wanted = None
    if spec.image or not (wanted and (template := settings.image_templates.get(wanted.framework))):
        return spec.image or settings.run_image
    return template.replace("{version}", wanted.version).replace("{system}", system_of(wanted.version))
