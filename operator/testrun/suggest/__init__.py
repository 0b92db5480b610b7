"""Finds what a change leaves untested, and drafts tests for it. Its modules need the `suggest` extra."""

from importlib.util import find_spec

_EXTRA = ("anthropic", "openai", "pathspec", "tree_sitter", "tree_sitter_typescript")


class SuggestError(Exception):
    """A sentence for the user."""


class ProviderError(SuggestError):
    pass


def require_extra() -> None:
    if not all(map(find_spec, _EXTRA)):
        raise SuggestError("Test suggestions need an extra. Install it with: pip install 'testrun-operator[suggest]'")
