import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.api import crds
from testrun.api.resources import TestProject, TestRun
from testrun.api.spec import Trigger
from testrun.core import manifests, names, podspec, requests
from testrun.core.work import Work
from tests.unit.builders import SETTINGS, SHA, project, run

FIELDS = st.sampled_from(["spec", "metadata", "labels", "containers", "env", "volumes", "resources", "limits", "name"])
anything = st.recursive(
    st.sampled_from([None, 1, "runner", "x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS | st.just("secret"), inner, max_size=3),
)


def pod_spec(**spec):
    return manifests.job(Work.of(run(**spec), "test"), SETTINGS, "runner")["spec"]["template"]["spec"]


def test_a_pod_template_merges_by_name():
    runner = {"name": "runner", "env": [{"name": "CI", "value": "0"}], "resources": {"limits": {"memory": "100Mi"}}}
    template = {"containers": [{"name": "app"}, runner], "volumes": [{"name": "tmp", "ephemeral": {}}]}
    spec = pod_spec(podTemplate={"spec": template | {"restartPolicy": "Always"}})

    merged, app = spec["containers"]
    assert (merged["command"][0], merged["resources"], app) == ("python3", runner["resources"], {"name": "app"})
    assert [each["value"] for each in merged["env"] if each["name"] == "CI"] == ["0"]
    assert {"name": "tmp", "ephemeral": {}} in spec["volumes"]
    assert spec["restartPolicy"] == "Never"


@given(st.dictionaries(FIELDS, anything, max_size=2))
def test_any_pod_template_merges_or_is_refused_by_name(template):
    try:
        outcome = max(need.kind for need in podspec.needs(pod_spec(podTemplate=template)))
    except podspec.TemplateError as error:
        outcome = str(error)
    assert outcome == "Secret" or outcome.startswith("spec.podTemplate")


def test_only_the_clone_container_mounts_the_credential():
    spec = pod_spec(source={"git": {"url": "x", "secretRef": {"name": "git"}}})
    containers = spec["initContainers"] + spec["containers"]
    assert [c["name"] for c in containers if "credential" in [m["name"] for m in c["volumeMounts"]]] == ["clone"]
    assert "clone-token" not in str(next(volume for volume in spec["volumes"] if volume["name"] == "testrun"))


@given(st.from_regex(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?", fullmatch=True))
def test_job_names_leave_room_for_an_index(name):
    label = f"{names.job(run(name), 'cleanup')}-99"
    assert len(label) <= 63
    assert "." not in label


def test_a_fork_keeps_only_the_listed_secrets_wherever_the_template_names_them():
    def key(name):
        return {"name": name, "valueFrom": {"secretKeyRef": {"name": name, "key": "k"}}}

    volumes = [
        {"name": "a", "secret": {"secretName": "volume"}},
        {"name": "b", "projected": {"sources": [{"secret": {"name": "projected"}}]}},
        {"name": "c", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}},
    ]
    pod = {"serviceAccountName": "deployer", "automountServiceAccountToken": True, "volumes": volumes}
    template = {
        "source": {"git": {"secretRef": {"name": "git"}}},
        "env": [key("listed"), key("env"), {"name": "PLAIN", "value": "1"}],
        "envFrom": [{"secretRef": {"name": "from"}}],
        "podTemplate": {"spec": pod | {"initContainers": [{"name": "seed", "env": [key("init")]}]}},
    }
    shop = project(template=template, forks={"secrets": ["listed"]})

    def pod_for(**trigger):
        return pod_spec(**requests.manifest(shop, Trigger(event="pull_request", commit=SHA, **trigger), "run")["spec"])

    assert len({need.name for need in podspec.needs(pod_for())}) == 9
    fork = pod_for(fork=True)
    assert {need.name for need in podspec.needs(fork)} == {"listed", "runner", names.job(run())}
    assert "serviceAccountToken" not in str(fork["volumes"])
    assert ("serviceAccountName" in fork, fork["automountServiceAccountToken"]) == (False, False)


@pytest.mark.parametrize(
    ("api", "clone"),
    [
        ("https://api.github.com", "https://github.com/acme/shop.git"),
        ("https://api.acme.ghe.com/", "https://acme.ghe.com/acme/shop.git"),
        ("https://api.example.com/api/v3", "https://api.example.com/acme/shop.git"),
    ],
)
def test_the_clone_url_follows_from_the_project_alone(api, clone):
    github = project(github={"apiURL": api}).spec.github
    assert github.clone_url == clone
    assert github.is_clone_url(clone.upper().removesuffix(".GIT"))
    assert not github.is_clone_url("https://github.com.example.org/acme/shop.git")


@pytest.mark.parametrize("resource", [TestRun, TestProject])
def test_every_field_of_a_resource_is_described(resource):
    def undescribed(node, path):
        for name, field in node.get("properties", {}).items():
            yield from [] if field.get("description") else [f"{path}.{name}"]
            yield from undescribed(field.get("items", field), f"{path}.{name}")

    assert list(undescribed(crds.schema(resource), "")) == []


def test_a_pod_templates_labels_go_on_the_job_but_replace_none_of_the_operators():
    labels = {"kueue.x-k8s.io/queue-name": "e2e", "testrun.dev/run-uid": "another"}
    subject = run(podTemplate={"metadata": {"labels": labels}})
    job = manifests.job(Work.of(subject, "test"), SETTINGS, "runner")
    assert job["metadata"]["labels"].items() >= (labels | {"testrun.dev/run-uid": subject.metadata.uid}).items()
