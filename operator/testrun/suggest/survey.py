"""What a repository is made of, and where it is deployed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import yaml
from tree_sitter import Node

from testrun.api.suggestions import Environment, Folder
from testrun.suggest import javascript as js
from testrun.suggest.source import Source
from testrun.suggest.tree import Tree, name, suffix

_LANGUAGES = {
    f".{end}": language
    for language, ends in {
        "TypeScript": "ts tsx mts cts",
        "JavaScript": "js jsx mjs cjs",
        "Python": "py",
        "Svelte": "svelte",
        "Vue": "vue",
        "Astro": "astro",
        "HTML": "html htm",
        "CSS": "css scss sass less",
        "Go": "go",
        "Ruby": "rb",
        "PHP": "php",
        "Java": "java",
        "Kotlin": "kt",
        "C#": "cs",
        "Rust": "rs",
        "Elixir": "ex exs",
        "SQL": "sql",
        "Shell": "sh",
    }.items()
    for end in ends.split()
}
_FRAMEWORKS = {
    "next": "Next.js",
    "@sveltejs/kit": "SvelteKit",
    "nuxt": "Nuxt",
    "astro": "Astro",
    "react": "React",
    "vue": "Vue",
    "svelte": "Svelte",
    "@angular/core": "Angular",
    "react-router": "React Router",
    "react-router-dom": "React Router",
    "@tanstack/react-router": "TanStack Router",
    "express": "Express",
    "fastify": "Fastify",
    "@nestjs/core": "NestJS",
    "flask": "Flask",
    "fastapi": "FastAPI",
    "django": "Django",
    "vite": "Vite",
    "@playwright/test": "Playwright",
    "playwright": "Playwright",
    "pytest-playwright": "Playwright",
    "pytest": "pytest",
    "cypress": "Cypress",
    "jest": "Jest",
    "vitest": "Vitest",
    "@supabase/supabase-js": "Supabase",
}
_HOSTS = {
    "vercel.json": "Vercel",
    "netlify.toml": "Netlify",
    "fly.toml": "Fly.io",
    "render.yaml": "Render",
    "wrangler.toml": "Cloudflare",
    "wrangler.jsonc": "Cloudflare",
    "Procfile": "Heroku",
    "firebase.json": "Firebase",
    "amplify.yml": "Amplify",
    "railway.json": "Railway",
}
_CONFIGURATION = re.compile(
    r".+\.config\.\w+|[tj]sconfig.*\.json|package\.json|pyproject\.toml|(pytest|tox)\.ini|setup\.cfg|settings\.py"
    r"|Dockerfile.*|(docker-)?compose.*\.ya?ml|\.env.*|Chart\.yaml|kustomization\.yaml|\.gitlab-ci\.yml"
)
_STAGE = re.compile(r"(?<![a-z])(staging|preview)(?![a-z])")
_DEPLOYMENT_SUFFIXES = (".yaml", ".yml", ".toml", ".tfvars", ".tf")


def languages(tree: Tree) -> dict[str, int]:
    return dict(Counter(filter(None, map(_LANGUAGES.get, map(suffix, tree.files)))).most_common())


def frameworks(source: Source) -> set[str]:
    return {_FRAMEWORKS[each.name] for each in source.dependencies if each.name in _FRAMEWORKS}


def structure(tree: Tree) -> list[Folder]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for file in tree.ending_in(*_LANGUAGES):
        counts["/".join(file.split("/")[:-1][:2]) or "."][_LANGUAGES[suffix(file)]] += 1
    return [
        Folder(path=path, files=found.total(), languages=[language for language, _ in found.most_common()])
        for path, found in sorted(counts.items())
    ]


def _is_workflow(file: str) -> bool:
    return file.startswith(".github/workflows/") or file == ".gitlab-ci.yml"


def configuration(tree: Tree) -> list[str]:
    return [
        file
        for file in tree.files
        if _CONFIGURATION.fullmatch(name(file)) or name(file) in _HOSTS or _is_workflow(file)
    ]


def playwright_configs(tree: Tree) -> list[str]:
    found = (file for file in tree.ending_in(*js.SUFFIXES) if name(file).startswith("playwright.config."))
    return sorted(found, key=lambda file: file.count("/"))


def settings(script: js.Script, key: str) -> list[Node]:
    return [given[key] for each in script.find("object") if key in (given := js.properties(each))]


def _workflow(tree: Tree, file: str) -> Iterator[Environment]:
    try:
        document = yaml.safe_load(tree.read(file))
        for job in document.get("jobs", document).values():
            named = job.get("environment") if isinstance(job, dict) else None
            if isinstance(named := named.get("name") if isinstance(named, dict) else named, str):
                yield Environment(file=file, kind="deployment environment", detail=named)
    except (yaml.YAMLError, AttributeError, ValueError, RecursionError):
        tree.warnings[file] = "not a valid workflow"


def _playwright(script: js.Script) -> Iterator[Environment]:
    for key, kind in (("baseURL", "base URL"), ("command", "web server")):
        for node in settings(script, key):
            node = script.values.get(js.text(node), node)
            variables = [f"${each}" for each in re.findall(r"process\.env\.(\w+)", js.text(node))]
            literal = script.string(js.field(node, "right") or node)
            given = [*variables, *([] if js.UNKNOWN in literal else [literal])]
            yield Environment(file=script.path, kind=kind, detail=" or ".join(given))


def environments(source: Source) -> Iterator[Environment]:
    tree = source.tree
    for file in playwright_configs(tree):
        yield from _playwright(source.scripts.get(file))
    for file in tree.files:
        if name(file) in _HOSTS:
            yield Environment(file=file, kind="host", detail=_HOSTS[name(file)])
        elif _is_workflow(file) and suffix(file) in (".yml", ".yaml"):
            yield from _workflow(tree, file)
        elif (stage := _STAGE.search(file)) and (
            file.endswith(_DEPLOYMENT_SUFFIXES) or _CONFIGURATION.fullmatch(name(file))
        ):
            yield Environment(file=file, kind="settings", detail=stage[1])
