"""What `analyze`, `suggest` and `generate` answer, in the CLI and in the API."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StringConstraints

from testrun.api.base import Model
from testrun.api.exchange import Input

ProviderName = Literal["offline", "openai", "anthropic"]
MAX_SUGGESTIONS = 50


class Plain(Model):
    model_config = ConfigDict(alias_generator=None)


class Route(Plain):
    path: str
    """With {name} for a segment, {name?} for an optional one, and {*name} for the rest."""
    methods: list[str]
    """Empty if it takes any."""
    kind: Literal["page", "api"]
    """Whether a browser shows it."""
    framework: str
    """By whose rules it was found."""
    file: str
    """Where it is declared."""
    line: int = 1
    """In that file."""
    sources: list[str] = Field(default=[])
    """Its handler, component, templates and layouts."""
    view: str | None = None
    """The file that holds its markup."""
    guarded: bool = False
    """It seems to need a signed-in user."""
    changed: list[str] = Field(default=[])
    """The changed files that it is made of, or that those import."""
    visited_by: list[str] = Field(default=[])
    """The test files that go to it."""
    example: str | None = None
    """An address that leads to it, if one is known."""
    coverage: float | None = None
    """The percentage of its files' lines that are covered."""

    @property
    def label(self) -> str:
        return self.path if self.methods in ([], ["GET"]) else f"{','.join(self.methods)} {self.path}"

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys([self.file, *self.sources]))


class Dependency(Plain):
    name: str
    """Of the package."""
    version: str
    """As declared."""
    file: str
    """The manifest."""


class Folder(Plain):
    path: str
    """At most two levels deep."""
    files: int
    """In it."""
    languages: list[str]
    """The commonest first."""


class Environment(Plain):
    file: str
    """Where it is set up."""
    kind: str
    """The host, or what kind of setting it is."""
    detail: str = ""
    """A name or an address."""


class Lines(Plain):
    covered: int
    """Lines that ran."""
    total: int
    """Lines that could."""


class Coverage(Lines):
    reports: list[str]
    """The files that were read."""
    files: dict[str, Lines]
    """By source file."""


class Analysis(Plain):
    commit_sha: str | None
    """What is checked out, if it is a git repository."""
    files: int
    """That are not ignored."""
    languages: dict[str, int]
    """Files by language."""
    frameworks: list[str]
    """Of the app and its tests."""
    dependencies: list[Dependency]
    """From package.json, pyproject.toml, Pipfile and requirements files."""
    structure: list[Folder]
    """The folders that hold code."""
    configuration: list[str]
    """The files that configure the build, the tests and the deployment."""
    environments: list[Environment]
    """The staging or preview set-up."""
    changed_files: list[str] | None
    """Unset without a base."""
    coverage: Coverage | None
    """From lcov or Istanbul reports."""
    tests: list[str]
    """Playwright's tests and their page objects."""
    routes: list[Route]
    """By path."""
    warnings: list[str]
    """What could not be read."""


class Provider(Plain):
    name: ProviderName
    """Who answers."""
    model: str | None = None
    """Unset when offline."""
    url: str | None = None
    """Where code is sent. Unset when offline."""


class Suggestion(Plain):
    title: str
    """What the test shows."""
    route: str
    """The path, led by the methods unless it is a GET."""
    priority: Literal["high", "medium", "low"]
    """High for a changed route that no test visits, and medium for another changed one."""
    files: list[str]
    """The changed ones first."""
    reason: str
    """Why it is worth a test."""
    steps: list[str]
    """What the test does."""


class Suggestions(Plain):
    commit_sha: str | None
    """What was analysed."""
    provider: Provider
    """Who answered."""
    summary: str
    """What is untested."""
    suggestions: list[Suggestion]
    """The most pressing first."""


class Draft(Plain):
    route: str
    """Of its suggestion."""
    file: str
    """Its place, from the root of the source."""
    code: str
    """The whole file."""
    status: Literal["unverified", "passing", "failing"] = "unverified"
    """What running it showed."""
    repaired: bool = False
    """The model has had its one try."""
    error: str | None = None
    """Why it fails."""


class Skipped(Plain):
    route: str
    """Of the suggestion."""
    reason: str
    """Why it has no draft."""


class Drafts(Suggestions):
    drafts: list[Draft]
    """Each parses, has a test and asserts something."""
    skipped: list[Skipped]
    """The suggestions without one."""


class Health(Plain):
    status: Literal["ok"] = "ok"
    """Anything else is a refusal."""


class Question(Input):
    model_config = ConfigDict(alias_generator=None)

    namespace: Annotated[str, StringConstraints(max_length=63)]
    """In which the caller may create runs."""
    upload: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
    """The id of an upload to that namespace."""
    changed_files: list[Annotated[str, StringConstraints(max_length=4096)]] | None = Field(
        default=None, max_length=10_000
    )
    """Paths within the upload."""
    commit_sha: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{7,64}$")] | None = None
    """Repeated in the answer."""
    limit: int = Field(default=10, ge=1, le=MAX_SUGGESTIONS)
    """The most suggestions."""
