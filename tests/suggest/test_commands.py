"""The commands, as a user runs them."""

import json
import subprocess
import sys

from tests.cluster.harness import REPO
from tests.standins import models
from tests.suggest.apps import SITE, git, ideas

REQUIRE = "const { test, expect } = require('@playwright/test');\n"


def test_analyze_and_suggest_print_tables_and_documents(laptop):
    laptop.write(SITE, playwright=False)
    assert laptop.call("suggest", "--base", "main") == 2
    assert "--base needs git" in laptop.stderr
    for command in ("init -b main", "add .", "commit -m first"):
        git(laptop.suite, *command.split())
    laptop.write({"parts/price.ts": ""}, playwright=False)

    assert laptop.call("analyze", "--base", "main") == 0
    assert ["/cart", "page", "yes", "0", "app/cart/page.tsx:1"] in map(str.split, laptop.stdout.splitlines())
    assert laptop.call("suggest", "--base", "main", "-o", "json") == 0
    answer = json.loads(laptop.stdout)
    assert (len(answer["commit_sha"]), answer["suggestions"][0]["route"], laptop.stderr) == (40, "/cart", "")
    assert laptop.call("generate", "--to", "..") == 2
    assert "--to must be a folder within" in laptop.stderr


def test_a_failure_follows_the_notice_and_no_other_provider_steps_in(openai, laptop):
    laptop.write(SITE, playwright=False)
    openai.will(models.REFUSE)
    assert laptop.call("suggest", "--model", "small") == 2
    notice, error = laptop.stderr.splitlines()
    assert notice.startswith(f"Sending redacted code to {openai.url} (openai, small).")
    assert (error.endswith("refused: I cannot help."), laptop.stdout) == (True, "")


def test_without_the_extra_the_operator_loads_and_the_commands_say_how_to_get_it():
    hidden = "import sys; sys.modules.update(dict.fromkeys(['openai', 'anthropic', 'tree_sitter', 'pathspec']))"
    program = f"{hidden}; import testrun.controller.main; from testrun.cli.main import app; app(['analyze'])"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=REPO)
    assert (done.returncode, "pip install 'testrun-operator[suggest]'" in done.stderr) == (2, True)


def test_verifying_repairs_once_and_marks_each_draft(openai, laptop):
    def code(body, lead=""):
        return {"code": f"{REQUIRE}{lead}\ntest('t', () => {{ {body} }});"}

    good, bad = code("expect(process.env.OPENAI_API_KEY).toBeUndefined()"), code("expect(process.pid).toBe(0)")
    first = {"/a.html": good, "/b.html": code("expect(a).toBe(1)", "throw new Error('not loaded');"), "/c.html": bad}
    laptop.write(dict.fromkeys(["index.html", "a.html", "b.html", "c.html"], ""))
    laptop.write({"playwright.config.js": "module.exports = { testDir: 'e2e' }"}, playwright=False)
    laptop.write({"e2e/my-a-html.spec.js": f"{REQUIRE}throw new Error('not a draft')"}, playwright=False)
    openai.will(ideas(*first), *[lambda prompt: first[prompt["route"]["route"]]] * 3, good, bad)

    assert laptop.call("generate", "--verify", "--local", "-o", "json") == 1, laptop.stderr
    drafts = json.loads(laptop.stdout)["drafts"]
    marks = [(each["status"], each["repaired"]) for each in drafts]
    assert marks == [("passing", False), ("passing", True), ("failing", True)]
    assert "not loaded" in json.loads(openai.prompts[-2])["error"]
    for each in drafts:
        assert (
            laptop.suite / each["file"]
        ).read_text() == f"// Drafted by testrun: {each['status']}.\n{each['code']}\n"
