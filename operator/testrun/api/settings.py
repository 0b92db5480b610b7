"""The installation's settings. The chart sets them as TESTRUN_* variables."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, ByteSize, Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from testrun.api.base import Json, duration

Span = Annotated[timedelta, BeforeValidator(duration)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TESTRUN_", frozen=True, str_strip_whitespace=True, hide_input_in_errors=True
    )

    url: str  # where runners reach the operator
    run_image: str
    image_templates: dict[str, str] = Field(default={})  # by framework, with {version}
    run_resources: Json = Field(default={})
    namespaces: list[str] = Field(default=[])  # empty for the whole cluster
    data_dir: Path
    # Without them, the database and the artifacts are in `data_dir`.
    database_url: str = Field(default="", pattern=r"^$|^postgres(ql)?://", repr=False)
    artifacts_url: str = Field(default="", pattern=r"^$|^s3://[^/]")
    contact_timeout: Span
    silence_timeout: Span
    retention: Span
    storage_size: ByteSize = ByteSize(0)  # of the volume; 0 for whatever its file system has
    cache_size: ByteSize = ByteSize(0)  # of all cached dependencies
    bad_signatures_per_minute: int = 30
    trusted_proxies: int = 0  # in front of the webhook, each adding to X-Forwarded-For
    api_enabled: bool = True
    api_url: str = ""  # where browsers reach the API and the dashboard, if they can
    reports_url: str = ""  # and the reports; a * stands for the run
    api_requests_per_minute: int = 60  # 0 for no limit
    api_trusted_proxies: int = 0
    suggestions_enabled: bool = False
    plain_http_hosts: list[str] = Field(default=[])
    lease: str = ""  # as namespace/name; empty when no other replica can exist
    pod_name: str = ""
    pod_address: str = ""
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    @property
    def artifacts(self) -> Path | str:
        return self.artifacts_url.rstrip("/") or self.data_dir / "artifacts"

    @property
    def database(self) -> Path | str:
        return self.database_url or self.data_dir / "testrun.db"

    @property
    def spool_dir(self) -> Path:
        return self.data_dir / "spool"

    def covers(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces
