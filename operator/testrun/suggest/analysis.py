"""All that is known of a repository without running any of it."""

from collections import defaultdict

from testrun.api.suggestions import Analysis, Coverage, Route
from testrun.suggest import coverage, routes, survey, visits
from testrun.suggest.privacy import Censor
from testrun.suggest.source import Source

_IMPORT_DEPTH = 3
_MOST_FOLLOWED = 3000  # files whose imports are read


def _reached(source: Source, found: list[Route], changed: set[str]) -> dict[str, set[str]]:
    """For each file, the changed files that it imports, itself or through others."""
    level = {file for route in found for file in route.sources} if changed else set()
    imports: dict[str, set[str]] = {}
    for _ in range(_IMPORT_DEPTH):
        if len(imports) + len(level) > _MOST_FOLLOWED:
            source.tree.warnings["imports"] = (
                f"followed in only {_MOST_FOLLOWED} files, so more routes may have changed"
            )
        imports |= {file: source.imported_by(file) for file in sorted(level)[: _MOST_FOLLOWED - len(imports)]}
        level = {file for each in level for file in imports.get(each, ())} - imports.keys()
    # A package that registers routes is imported by them in turn, and must not tie them all together.
    declaring = {route.file for route in found}
    reached: dict[str, set[str]] = defaultdict(set)
    for _ in range(_IMPORT_DEPTH):
        reached |= {
            file: {each for inner in used - declaring for each in ({inner} & changed) | reached[inner]}
            for file, used in imports.items()
        }
    return reached


def _covered(route: Route, report: Coverage | None) -> float | None:
    lines = [report.files[file] for file in route.files if file in report.files] if report else []
    return round(100 * sum(each.covered for each in lines) / sum(each.total for each in lines), 1) if lines else None


def analyze(source: Source, changed_files: list[str] | None = None, commit_sha: str | None = None) -> Analysis:
    tree, tests, changed = source.tree, visits.test_files(source), set(changed_files or ())
    found, report, censor = visits.marked(source, tests, routes.find(source)), coverage.read(tree), Censor(tree)
    reached = _reached(source, found, changed)

    def completed(route: Route) -> Route:
        own = [file for file in route.files if file in changed]
        imported = sorted({file for each in route.sources for file in reached[each]} - set(own))
        return route.model_copy(update={"changed": own + imported, "coverage": _covered(route, report)})

    return Analysis(
        commit_sha=commit_sha,
        files=len(tree.files),
        languages=survey.languages(tree),
        frameworks=sorted(survey.frameworks(source) | {route.framework for route in found}),
        dependencies=source.dependencies,
        structure=survey.structure(tree),
        configuration=survey.configuration(tree),
        environments=[each.model_copy(update={"detail": censor(each.detail)}) for each in survey.environments(source)],
        changed_files=changed_files,
        coverage=report,
        tests=tests,
        routes=list(map(completed, found)),
        warnings=[f"{path}: {problem}" for path, problem in sorted(tree.warnings.items())],
    )
