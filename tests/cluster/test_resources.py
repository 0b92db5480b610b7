"""What `kubectl` itself does with our resources."""

import json

import pytest
import yaml

from tests.cluster.harness import REPO, kubectl
from tests.cluster.suites import NEVER_SCHEDULED

GITHUB = {"repository": "acme/shop", "secretRef": {"name": "github"}}


def apply(ns, spec, kind="TestRun", name="x"):
    body = {"apiVersion": "testrun.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    return ns.kubectl("apply", "--dry-run=server", "-f", "-", stdin=json.dumps(body), check=False)


def test_apply_refuses_a_bad_spec_and_names_the_field(ns):
    refused = {
        "spec.shards": {"shards": 0},
        "spec.shard": {"shard": 2},
        "spec.timeout": {"timeout": "30 minutes"},
        "spec.startTimeout": {"startTimeout": "0s"},
        "spec.workingDir": {"workingDir": "e2e/../../etc"},
        "spec.baseURL": {"baseURL": "shop.example.com"},
        "spec.args": {"shards": 2, "args": ["--shard=1/2"]},
        "spec.source": {"source": {"git": {"url": "https://example.com/a"}, "configMap": {"name": "a"}}},
        "spec.source.git.url: Invalid value": {"source": {"git": {"url": "https://user:pass@example.com/a"}}},
        "spec.source.git.url": {"source": {"git": {"revision": "main"}}},
        "spec.source.git.revision": {"source": {"git": {"url": "https://example.com/a", "revision": "--help"}}},
        "spec.env[0]": {"env": [{"name": "A", "value": "1", "valueFrom": {"fieldRef": {"fieldPath": "a"}}}]},
        "spec.concurrency.group": {"concurrency": {"limit": 2}},
        "spec.project": {"trigger": {"event": "push", "commit": "a" * 40}},
    }
    for field, spec in refused.items():
        answer = apply(ns, spec)
        assert answer.returncode, field
        assert field in answer.stderr
    assert "at most 63" in apply(ns, {}, name="x" * 64).stderr


def test_apply_refuses_a_bad_project_and_names_the_field(ns):
    refused = {
        "spec.github.repository": {"github": GITHUB | {"repository": "https://github.com/acme/shop"}},
        "spec.template.shards": {"template": {"shards": -1}},
        "spec.triggers.push.pathsIgnore": {"triggers": {"push": {"paths": ["a"], "pathsIgnore": ["b"]}}},
        "spec.triggers.push.paths[0]": {"triggers": {"push": {"paths": ["app/[...slug]/**"]}}},
    }
    for field, spec in refused.items():
        assert field in apply(ns, {"github": GITHUB} | spec, "TestProject").stderr


def test_only_cancel_can_change(ns):
    run = ns.run(**NEVER_SCHEDULED)

    def change(**spec):
        return ns.kubectl("patch", "pwrun", "run", "--type=merge", "-p", json.dumps({"spec": spec}), check=False).stderr

    assert "spec.shards" in change(shards=2)
    assert "spec.image" in change(image="another")
    assert "spec.podTemplate" in change(podTemplate={"spec": {"nodeSelector": {"another": "node"}}})
    assert "spec.podTemplate" in change(podTemplate=None, cancel=True)
    assert change(cancel=True) == ""
    assert "spec.cancel" in change(cancel=False)
    run.ends("Cancelled", "Cancelled")


def test_explain_documents_fields(cluster):
    assert "How many pods share the tests" in kubectl("explain", "testruns.testrun.dev.spec.shards").stdout


@pytest.mark.parametrize("file", sorted((REPO / "manifests/examples").glob("*.yaml")), ids=lambda file: file.name)
def test_the_examples_are_accepted(ns, file):
    documents = [each for each in yaml.safe_load_all(file.read_text()) if each]
    assert ns.kubectl("apply", "--dry-run=server", "-f", file).stdout.count("created") == len(documents)
