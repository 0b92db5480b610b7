import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.core.patterns import selects


@pytest.mark.parametrize(
    ("pattern", "matches", "others"),
    [
        ("release/*", ["release/1", "release/"], ["release/1/fix", "old/release/1"]),
        ("release/**", ["release/1/fix"], ["release"]),
        ("*", ["main", ".env"], ["a/b"]),
        ("**.ts", ["a.ts", "src/a.ts"], ["a.tsx"]),
        ("**/cart.ts", ["cart.ts", "a/b/cart.ts"], ["minicart.ts"]),
        ("src/**/*.ts", ["src/a.ts", "src/a/b/c.ts"], ["lib/src/a.ts"]),
        ("**/e2e/**", ["e2e/a", "web/e2e/a/b"], ["note2e/a"]),
        ("*.tsx?", ["a.ts", "a.tsx"], ["a.tsy", "a.tsxx"]),
        ("v[1-3].[0-9]+", ["v1.0", "v3.25"], ["v4.0", "v1.", "v1x0"]),
        (r"app/\[id\]/**", ["app/[id]/page.tsx"], ["app/i/page.tsx"]),
        ("(shop)/é$", ["(shop)/é$"], ["shop/é"]),
        ("main", ["main"], ["Main", "main\n", "mainline"]),
    ],
)
def test_patterns_mean_what_they_do_in_actions(pattern, matches, others):
    assert [text for text in matches + others if selects([pattern], text)] == matches


def test_the_last_pattern_that_matches_decides():
    patterns = ["src/**", "!**/*.md", "src/KEEP.md"]
    assert [selects(patterns, path) for path in ("src/a.ts", "src/a.md", "src/KEEP.md", "b")] == [
        True,
        False,
        True,
        False,
    ]


@given(st.text("ab/*?+[]-\\!.z9", max_size=12), st.text("ab/", max_size=8))
def test_any_pattern_compiles_and_is_undone_by_its_negation(pattern, text):
    assert selects(["**", f"!{pattern}"], text) != selects([pattern], text) or pattern.startswith("!")


@given(st.text(min_size=1))
def test_an_escaped_text_matches_itself_alone(text):
    pattern = "".join(f"\\{character}" for character in text)
    assert (selects([pattern], text), selects([pattern], text + "x")) == (True, False)


def test_a_pattern_that_would_backtrack_for_years_is_answered():
    assert not selects(["**a" * 80 + "b"], "a" * 4000)
