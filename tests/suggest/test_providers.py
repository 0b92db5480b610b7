"""Both SDKs, against the stand-ins."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.suggest import ProviderError, SuggestError, prompts, providers
from testrun.suggest.privacy import Censor
from tests.standins import models
from tests.suggest.apps import IMPORTS, SITE, advisor, ideas


def test_a_models_suggestions_are_ranked_and_kept_to_real_routes(provider, tmp_path):
    provider.will(429, ideas("/about", "/invented", "/cart"))
    answer = advisor(tmp_path, SITE, ["parts/price.ts"]).suggest(5)
    assert [(each.route, each.title) for each in answer.suggestions] == [
        ("/cart", "Try /cart"),
        ("/about", "Try /about"),
    ]
    assert (answer.provider.name, answer.provider.url) == (provider.name, provider.url)
    assert json.loads(provider.prompts[-1])["files"]["parts/price.ts"] == SITE["parts/price.ts"]


@pytest.mark.parametrize(
    ("answers", "said"),
    [
        ([models.REFUSE], "refused: I cannot help"),
        ([models.TRUNCATE], "stopped before the end"),
        ([429, 429], "answered 429. Try again later"),
        ([500, 500], "answered 500"),
        ([models.HANG, models.HANG], "did not answer within 0.2 s"),
        ([models.Raw('{"summary": 1}')], "another shape"),
        ([models.Raw("Sure!")], "another shape"),
        ([models.NOT_THE_API], "Check the base URL"),
        ([ideas("/invented")], "nothing for the routes"),
    ],
)
def test_a_failure_is_reported_as_the_providers(provider, tmp_path, monkeypatch, answers, said):
    monkeypatch.setenv("TESTRUN_MODEL_TIMEOUT", "0.2" if models.HANG in answers else "30")
    provider.will(*answers)
    with pytest.raises(ProviderError, match=f"^{provider.name} .*{said}"):
        advisor(tmp_path, SITE).suggest(5)


def test_a_wrong_key_is_not_repeated(provider, tmp_path, monkeypatch):
    monkeypatch.setenv(f"{provider.name.upper()}_API_KEY", "the-wrong-key\n")
    with pytest.raises(ProviderError, match=r"401\. Check the key.*provided: REDACTED"):
        advisor(tmp_path, SITE).suggest(5)


def test_the_provider_is_the_named_one_or_the_first_with_a_key():
    both = {"OPENAI_API_KEY": "a", "ANTHROPIC_API_KEY": "b"}
    assert providers.choose(env=both).provider == "openai"
    assert providers.choose(env=both | {"OPENAI_API_KEY": " "}).provider == "anthropic"
    assert providers.choose("Anthropic", "other", both).name == "other"
    assert providers.choose("offline", env=both) is providers.choose(env={}) is None
    local = providers.choose("openai", env={"OPENAI_BASE_URL": "http://me:pass@127.0.0.1:1/v1"})
    assert providers.described(local).url == "http://127.0.0.1:1/v1"
    for name, env, said in [
        ("anthropic", {"OPENAI_API_KEY": "a"}, "needs ANTHROPIC_API_KEY"),
        (None, {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1", "ANTHROPIC_API_KEY": "b"}, "Name one with --provider"),
        ("other", both, "no provider 'other'"),
        (None, both | {"OPENAI_BASE_URL": "localhost:1"}, "OPENAI_BASE_URL must"),
        (None, both | {"TESTRUN_MODEL_TIMEOUT": "soon"}, "number of seconds"),
    ]:
        with pytest.raises(SuggestError, match=said):
            providers.choose(name, env=env)


def test_no_secret_is_sent_and_the_prompt_is_bounded(openai, tmp_path):
    imported = {
        "secrets.ts": "export default 'hush-1'",
        "pem.ts": "const a = `-----BEGIN RSA PRIVATE KEY-----\nhush-2`",
        "db.ts": "connect('postgres://me:hush-3@db/a', 'hush-4-from-env'); const token = String('hush-5')",
    }
    files = SITE | imported | {".gitignore": ".env*", ".env.local": "\ufeffDB_PASS='hush-4-from-env'\r\n"}
    files["app/page.tsx"] = "".join(f"import '../{name}'\n" for name in imported) + f"// {models.KEY}"
    files["e2e/home.spec.ts"] += "page.getByLabel('Password').fill('hush-6')"
    files |= {f"app/p{number}/page.tsx": '// é"\n' * 5000 for number in range(60)}
    openai.will(ideas("/"))
    advisor(tmp_path, files, list(imported)).suggest(50)
    (prompt,) = openai.prompts
    assert "hush" not in prompt
    assert models.KEY not in prompt
    assert {"db.ts", "e2e/home.spec.ts"} <= json.loads(prompt)["files"].keys()
    assert prompts.MAX_BYTES * 0.9 < len(prompt.encode()) <= prompts.MAX_BYTES


@given(
    st.text("ghijk0123456789", min_size=24, max_size=40),
    st.sampled_from(
        [
            "SECRET_KEY = os.environ.get('SECRET_KEY') or '%s'",
            "os.getenv('API_TOKEN', '%s')",
            '{"clientSecret": "%s"}',
            "password: str = '%s'",
            "page.fill('#password', `%s`)",
            "new Stripe('sk_live_%s')",
            "fetch('/a?access_token=%s&b=1')",
            "command: 'DB_PASSWORD=%s npm start'",
        ]
    ),
)
def test_secrets_in_code_are_redacted(secret, line):
    assert secret not in Censor()(line % secret)


def test_a_models_draft_must_assert_something_and_cannot_choose_its_place(provider, tmp_path):
    def code(prompt):
        body = "await expect(page).toHaveTitle('a')" if prompt["route"]["route"] == "/cart" else ""
        return {"code": f"{IMPORTS}test('a', async ({{ page }}) => {{ {body} }})"}

    answer = ideas("/cart", "/about")
    answer["suggestions"][0]["title"] = "../../outside"
    provider.will(answer, code, code)
    generated = advisor(tmp_path, SITE).generate(5)
    assert [each.file for each in generated.drafts] == ["e2e/cart.spec.ts"]
    assert [(each.route, each.reason) for each in generated.skipped] == [
        ("/about", "The draft has a test that asserts nothing.")
    ]
