"""What redaction finds in code, and what it leaves."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.suggest.privacy import Censor
from tests.suggest.apps import analysed

HIDDEN = {
    "a.py": [
        'SECRET_KEY = (\n    "hush"\n    "hush"\n)',
        'é = "é"; SECRET_KEY = r"hush"',
        'SECRET_KEY = """\nhush"""',
        'password: Optional[str] = "hush"',
        'token: str | None = f"hush{a}"',
        'a = SecretStr("hush")',
        'a = env.str("SECRET_KEY", default="hush")',
        'config.setdefault("SECRET_KEY", b"hush")',
        'app.config["ENCRYPTION_KEY"] = decode("hush")',
        'DB_PASS = "hush"  # DB_PASS = "hush"',
        'connect(password=("hush"), more={"api_key": ["hush"]})',
        'def a(b, token: str | None = "hush", *, c, pwd: A[b] = "hush"): ...',
        'if given.password in ("hush", "hush"): ...',
        'page.get_by_label("Password").press_sequentially("hush")',
        'SECRET_KEY = ("hush" does not parse',
    ],
    "a.tsx": [
        'const a = { user, pass: "hush" }',
        "const é = 'é', encryptionKey: string | null =\n  Buffer.from(`\nhush`)",
        "page.getByLabel('Password')\n  .fill('hush')",
        "page.getByLabel('Password').pressSequentially('hush')",
        "config.set('db.pass', 'hush')",
        "class A { private token?: string = 'hush'; b(secret: A<B> = 'hush') {} }",
        "const { dbPass = ('hush') } = process.env",
        "const a = <Map apiKey={'hush'} />",
        "spawn('serve --password hush --api-key=hush')",
    ],
    "a.vue": ["<script>\nconst token = String(\n'hush')\n</script>"],
    "a.astro": ["---\nconst token = String('hush')\n---"],
}


@pytest.mark.parametrize(("file", "code"), [(file, code) for file, codes in HIDDEN.items() for code in codes])
def test_a_named_secret_is_hidden_in_any_layout(file, code):
    assert "hush" not in Censor().code(file, code)


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("a.py", '@app.route("/password", methods=["POST"])\ndef reset_password():\n    return render("a.html")'),
        ("a.py", 'password = page.get_by_label("Password")\nbypass = "a"'),
        ("a.ts", "const password = page.getByRole('textbox', { name: 'Password' }), passed = 'a'"),
        ("a.ts", "test('a wrong password', async ({ page }) => { await page.goto('/login') })"),
        ("a.tsx", 'const PasswordPage = () => <input type="password" name="new" />'),
        ("a.html", "<script></script><label>Password</label>"),
    ],
)
def test_what_a_test_needs_is_left(file, code):
    assert Censor().code(file, code) == code


@given(st.text(), st.text())
def test_only_the_secret_changes(before, secret):
    code = f"a = {before!r}; token = ({secret!r}); b = 1"
    assert Censor().code("a.py", code) == Censor()(f'a = {before!r}; token = ("REDACTED"); b = 1')


def test_many_escapes_take_no_time():
    started = time.process_time()
    Censor()("const tokenPattern = `" + r"\w" * 26 + "\n`")
    assert time.process_time() - started < 1


@pytest.mark.parametrize("file", [".env", "prod.env.local", ".envs/.production/.django", ".flaskenv"])
def test_the_analysis_shows_no_secret_of_a_command(tmp_path, file):
    config = "export default { webServer: { command: 'node s.js hush-from-env --password hush' } }"
    (found,) = analysed(tmp_path, {file: "E2E_PASSWORD=hush-from-env", "playwright.config.js": config}).environments
    assert found.detail == "node s.js REDACTED --password REDACTED"
