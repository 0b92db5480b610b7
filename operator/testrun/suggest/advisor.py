"""From an analysis to suggestions and drafts, by rule or by a model."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import count

from testrun.api.base import Json
from testrun.api.suggestions import Analysis, Draft, Drafts, Skipped, Suggestion, Suggestions
from testrun.core.text import one_line
from testrun.suggest import inspection, prompts, providers, rules, style, writing
from testrun.suggest.privacy import Censor
from testrun.suggest.providers import Model
from testrun.suggest.rules import Gap
from testrun.suggest.source import Source
from testrun.suggest.tree import join

_CHOICE = 2  # a model picks from this many times the routes that it may suggest
_AT_ONCE = 4


class Advisor:
    def __init__(self, source: Source, analysis: Analysis, model: Model | None, target: str | None = None) -> None:
        self._source, self._analysis, self._model = source, analysis, model
        self._style = style.of(source, analysis, target)
        self._censor = Censor(source.tree)
        self._suite = inspection.Suite(source, analysis.tests)
        self._gaps: dict[str, Gap] = {}  # by the draft's file

    def _prompt(self, facts: Json, files: list[str]) -> str:
        return prompts.compose(self._source.tree, self._censor, facts, files)

    def _ideas(self, limit: int) -> tuple[str, list[tuple[Gap, Suggestion]]]:
        model, summary = self._model, rules.summary(self._analysis)
        gaps = rules.gaps(self._source, self._analysis, limit * (_CHOICE if model else 1))
        if not (model and gaps):
            return summary, [(gap, rules.suggestion(gap)) for gap in gaps]
        facts = {"limit": limit, "summary": summary, "frameworks": self._analysis.frameworks}
        files = [file for gap in gaps for file in (*prompts.files_of(gap), *gap.route.visited_by[:1])]
        prompt = self._prompt(facts | {"routes": list(map(prompts.about, gaps))}, files)
        answer = model.ask(prompts.SUGGEST, prompt, prompts.Ideas)
        known = {self._censor(gap.route.label): gap for gap in reversed(gaps)}
        found = [
            (
                gap,
                gap.suggestion(
                    one_line(idea.title, 200),
                    one_line(idea.reason, 1000),
                    [one_line(step, 500) for step in idea.steps[:20]],
                ),
            )
            for idea in answer.suggestions
            if (gap := known.get(idea.route.strip()) or known.get(idea.route.removeprefix("GET "))) and idea.steps
        ]
        if answer.suggestions and not found:
            raise model.failure("suggested nothing for the routes that it was given.")
        return one_line(answer.summary, 2000), sorted(found, key=lambda pair: pair[0].rank)[:limit]

    def _answer(self, summary: str, ideas: list[tuple[Gap, Suggestion]]) -> Suggestions:
        provider, commit = providers.described(self._model), self._analysis.commit_sha
        return Suggestions(
            commit_sha=commit, provider=provider, summary=summary, suggestions=[each for _, each in ideas]
        )

    def suggest(self, limit: int) -> Suggestions:
        return self._answer(*self._ideas(limit))

    def _free_files(self, gap: Gap) -> Iterator[str]:
        """Named after the route. Nothing that a model says becomes part of a path."""
        separator = "_" if self._style.language == "Python" else "-"
        stem = writing.slug(gap.route.path if gap.method == "GET" else gap.route.label, separator)
        for number in count(1):
            file = join(
                self._style.folder, self._style.file_name.replace("*", stem + f"{separator}{number}" * (number > 1))
            )
            if file not in self._gaps and not os.path.lexists(self._source.tree.root / file):
                yield file

    def _code_prompt(self, file: str, facts: Json) -> str:
        gap, sample = self._gaps[file], self._style.sample
        facts = facts | {"file": file, "style": asdict(self._style), "route": prompts.about(gap)}
        return self._prompt(facts, [*filter(None, [sample]), *prompts.files_of(gap)])

    def generate(self, limit: int) -> Drafts:
        summary, ideas = self._ideas(limit)
        wanted, skipped = {}, []
        for gap, suggestion in ideas:
            if reason := None if self._model else writing.obstacle(gap):
                skipped.append(Skipped(route=suggestion.route, reason=reason))
            else:
                file = next(self._free_files(gap))
                self._gaps[file], wanted[file] = gap, suggestion

        if model := self._model:
            asked = [
                self._code_prompt(file, {"suggestion": each.model_dump(exclude={"files"})})
                for file, each in wanted.items()
            ]
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                codes = list(pool.map(lambda prompt: model.ask(prompts.DRAFT, prompt, prompts.Code).code, asked))
        else:
            codes = [writing.code(self._gaps[file], each.title, self._style) for file, each in wanted.items()]

        drafts = []
        for (file, suggestion), code in zip(wanted.items(), codes, strict=True):
            if fault := self._suite.fault(file, code):
                skipped.append(Skipped(route=suggestion.route, reason=fault))
            else:
                drafts.append(Draft(route=suggestion.route, file=file, code=code))
        return Drafts(**dict(self._answer(summary, ideas)), drafts=drafts, skipped=skipped)

    def repair(self, draft: Draft) -> Draft | None:
        """None with no model, or if what it offers is no longer a test."""
        if not self._model:
            return None
        prompt = self._code_prompt(draft.file, {"draft": draft.code, "error": draft.error})
        code = self._model.ask(prompts.REPAIR, prompt, prompts.Code).code
        return (
            None
            if self._suite.fault(draft.file, code)
            else Draft(route=draft.route, file=draft.file, code=code, repaired=True)
        )
