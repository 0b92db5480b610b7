"""Users' text in GitHub Markdown. Inside code, nothing is markup, HTML, a link or a mention."""

import re

from testrun.core.text import clip, one_line


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str, limit: int = 400) -> str:
    text = one_line(text, limit)
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}"


def block(text: str, limit: int) -> str:
    text = clip(text.strip(), limit)
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"
