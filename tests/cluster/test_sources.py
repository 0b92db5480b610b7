"""Cloning."""

import pytest

from tests.cluster.suites import logs, spec


@pytest.mark.parametrize("kind", ["branch", "tag", "sha"])
def test_a_public_repository_is_cloned_at_its_revision(ns, github, kind):
    repo = github.create_repository("acme/shop")
    repo.commit({"e2e/a.spec.ts": spec(wrong="throw new Error('the default branch');")})
    wanted = repo.commit({"e2e/a.spec.ts": spec(right="")}, "release/1")
    repo.tag("v1", "release/1", annotated=True)
    if kind != "branch":
        repo.commit({"e2e/a.spec.ts": spec(wrong="throw new Error('too new');")}, "release/1")
    revision = {"branch": "release/1", "tag": "v1", "sha": wanted}[kind]

    run = ns.run(source={"git": {"url": repo.clone_url, "revision": revision}}, workingDir="e2e")
    assert run.passes()["commit"] == wanted


def test_a_private_repository_and_its_submodule_are_cloned_without_tests_seeing_the_credential(ns, github):
    token = github.personal_token()
    fixtures = github.create_repository("acme/fixtures", private=True)
    fixtures.commit({"data.txt": "from the submodule"})
    repo = github.create_repository("acme/shop", private=True)
    search = "grep -rlsE 'gh[p]_[0-9a-f]{36}|Authorization: [B]asic' /testrun /tmp /proc/[0-9]*/environ --exclude-dir=node_modules --exclude-dir=.npm || true"  # noqa: E501
    tests = spec(
        submodule="expect(require('fs').readFileSync('fixtures/data.txt', 'utf8')).toBe('from the submodule');",
        no_credential=f"expect(require('child_process').execSync(\"{search}\").toString()).toBe('');",
    )
    repo.commit({"a.spec.js": tests})
    repo.add_submodule("fixtures", fixtures)
    ns.create("secrets", "git", stringData={"token": f"{token}\r\n"})

    run = ns.run(source={"git": {"url": repo.clone_url, "secretRef": {"name": "git"}}})
    assert run.passes()["summary"]["passed"] == 2
    stored = run.artifacts()
    assert logs(stored, "clone")
    assert not any(token.encode() in content for content in stored.values())
