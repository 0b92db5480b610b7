"""What the chart renders, and what it refuses. Nothing here needs a cluster."""

import json
import subprocess
import tomllib
from itertools import product
from pathlib import Path

import pytest
import yaml

from testrun.api.settings import Settings
from testrun.api.workloads import RUN_LABEL
from testrun.core import operators
from testrun.core.operators import Operator

REPO = Path(__file__).parents[2]
CHART = REPO / "charts/testrun"

OPERATOR_RIGHTS = {
    "testrun.dev/testruns": {"get", "list", "watch", "create", "patch", "delete"},
    "testrun.dev/testruns/status": {"patch"},
    "testrun.dev/testruns/finalizers": {"update"},
    "testrun.dev/testprojects": {"get", "list", "watch"},
    "testrun.dev/testprojects/status": {"patch"},
    "batch/jobs": {"get", "list", "watch", "create", "delete"},
    "/pods": {"list", "watch", "delete"},
    "/pods/log": {"get"},
    "/events": {"create", "list", "watch"},
    "/secrets": {"get", "create", "patch", "delete"},
    "/configmaps": {"get"},
}
REVIEW_RIGHTS = {
    "authentication.k8s.io/tokenreviews": {"create"},
    "authorization.k8s.io/subjectaccessreviews": {"create"},
}
USER_RIGHTS = {"testrun.dev/testruns": {"get", "list", "create", "patch"}, "testrun.dev/testprojects": {"get", "list"}}
PROXY_RIGHTS = {"/services/proxy/testrun-api:http": {"get", "create"}, "/services/proxy/testrun-reports:http": {"get"}}
STORES = {"database": {"secretName": "postgres"}, "artifacts": {"url": "s3://bucket/runs", "secretName": "s3"}}


def template(values, release="testrun", namespace="ops"):
    command = [REPO / "hack/tool", "helm", "template", release, CHART, "--namespace", namespace]
    command += ["--kube-version", "1.30.0", "--values", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(values=None, **release):
    result = template(values or {}, **release)
    assert result.returncode == 0, result.stderr
    return [document for document in yaml.safe_load_all(result.stdout) if document]


def of_kind(objects, kind):
    return [item for item in objects if item["kind"] == kind]


def pod_of(objects):
    (deployment,) = of_kind(objects, "Deployment")
    return deployment["spec"]["template"]["spec"]


def env_of(container):
    return {variable["name"]: variable.get("value") or variable.get("valueFrom", "") for variable in container["env"]}


def rights(role):
    granted = {}
    for rule in role["rules"]:
        parts = [rule.get("apiGroups", []), rule.get("resources", []), *filter(None, [rule.get("resourceNames")])]
        for target in [*map("/".join, product(*parts)), *rule.get("nonResourceURLs", [])]:
            granted.setdefault(target, set()).update(rule["verbs"])
    return granted


@pytest.fixture(scope="module")
def default():
    return render()


def test_pod_meets_restricted_with_a_read_only_root(default):
    pod = pod_of(default)
    assert pod["securityContext"]["runAsNonRoot"] is True
    assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    assert not {"hostNetwork", "hostPID", "hostIPC"} & pod.keys()
    assert {key for volume in pod["volumes"] for key in volume} == {"name", "persistentVolumeClaim", "emptyDir"}
    for container in pod["containers"]:
        assert container["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        }


def test_two_operators_never_overlap(default):
    (deployment,) = of_kind(default, "Deployment")
    assert deployment["metadata"]["name"] == "testrun"
    assert (deployment["spec"]["replicas"], deployment["spec"]["strategy"]) == (1, {"type": "Recreate"})


def test_each_service_leads_to_its_own_container(default):
    containers = {port["name"]: (c["args"], port) for c in pod_of(default)["containers"] for port in c["ports"]}
    routes = {}
    for service in of_kind(default, "Service"):
        (port,) = service["spec"]["ports"]
        args, target = containers[port["targetPort"]]
        routes[service["metadata"]["name"]] = (port["port"], args, target["containerPort"])
    assert routes == {
        "testrun": (80, ["operator"], 8080),
        "testrun-webhook": (80, ["webhook"], 8081),
        "testrun-api": (80, ["operator"], 8082),
        "testrun-reports": (80, ["operator"], 8083),
    }


def test_default_settings(default):
    pod = pod_of(default)
    assert pod["enableServiceLinks"] is False
    for container in pod["containers"]:
        env = env_of(container)
        assert json.loads(env.pop("TESTRUN_RUN_RESOURCES")) == {"requests": {"cpu": "100m", "memory": "512Mi"}}
        assert json.loads(env.pop("TESTRUN_IMAGE_TEMPLATES"))["pytest"].endswith("/python:v{version}-{system}")
    assert env == {
        "TESTRUN_DATA_DIR": "/data",
        "TESTRUN_URL": "http://testrun.ops.svc",
        "TESTRUN_NAMESPACES": "[]",
        "TESTRUN_RUN_IMAGE": "mcr.microsoft.com/playwright:v1.66.1-noble",
        "TESTRUN_CONTACT_TIMEOUT": "30s",
        "TESTRUN_SILENCE_TIMEOUT": "2m",
        "TESTRUN_RETENTION": "720h",
        "TESTRUN_STORAGE_SIZE": "10GiB",
        "TESTRUN_CACHE_SIZE": "3GiB",
        "TESTRUN_PLAIN_HTTP_HOSTS": "[]",
        "TESTRUN_LOG_LEVEL": "INFO",
        "TESTRUN_BAD_SIGNATURES_PER_MINUTE": "30",
        "TESTRUN_TRUSTED_PROXIES": "0",
        "TESTRUN_API_ENABLED": "true",
        "TESTRUN_API_URL": "",
        "TESTRUN_REPORTS_URL": "",
        "TESTRUN_API_REQUESTS_PER_MINUTE": "60",
        "TESTRUN_API_TRUSTED_PROXIES": "0",
    }


def test_values_reach_the_pod():
    placement = {
        "imagePullSecrets": [{"name": "registry"}],
        "nodeSelector": {"pool": "tools"},
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
    }
    runs = {"operatorURL": "https://runs.example", "resources": {"limits": {"cpu": 2, "memory": 4000000000}}}
    image = {"repository": "registry.example/testrun", "tag": "7"}
    pod = pod_of(render({**placement, "image": image, "runs": runs, "extraEnv": [{"name": "TZ", "value": "UTC"}]}))
    assert {key: pod[key] for key in placement} == placement
    for container in pod["containers"]:
        env = env_of(container)
        assert container["image"] == "registry.example/testrun:7"
        assert (env["TESTRUN_URL"], env["TZ"]) == ("https://runs.example", "UTC")
        assert json.loads(env["TESTRUN_RUN_RESOURCES"])["limits"] == {"cpu": "2", "memory": "4000000000"}


@pytest.mark.parametrize(("size", "expected"), [(0, 0), ("500M", 500_000_000), ("1.5Gi", 3 * 2**29)])
def test_operator_reads_the_cache_size_as_kubernetes_would(size, expected, monkeypatch):
    for name, value in env_of(pod_of(render({"storage": {"cacheSize": size}}))["containers"][0]).items():
        monkeypatch.setenv(name, value)
    assert Settings().cache_size == expected


def grants(objects):
    """By subject and namespace, where None is the whole cluster."""
    roles = {(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]): each for each in objects}
    granted = {}
    for binding in of_kind(objects, "RoleBinding") + of_kind(objects, "ClusterRoleBinding"):
        (subject,), namespace = binding["subjects"], binding["metadata"].get("namespace")
        assert subject.get("namespace", "ops") == "ops"
        role = roles[binding["roleRef"]["kind"], namespace, binding["roleRef"]["name"]]
        granted.setdefault((subject["name"], namespace), {}).update(rights(role))
    return granted


def test_cluster_wide_rights_are_exactly_those_needed(default):
    assert pod_of(default)["serviceAccountName"] == "testrun"
    assert grants(default) == {
        ("testrun", None): OPERATOR_RIGHTS | REVIEW_RIGHTS,
        ("testrun-user", None): USER_RIGHTS,
        ("system:authenticated", None): {"/testrun.dev/operators/ops/testrun": {"get"}},
        ("system:authenticated", "ops"): PROXY_RIGHTS,
    }
    assert all(verbs < OPERATOR_RIGHTS[resource] for resource, verbs in USER_RIGHTS.items())


def test_listed_namespaces_get_roles_and_cluster_wide_only_the_reviews():
    objects = render({"namespaces": ["shop", "123"]})
    granted = grants(objects)
    signposts = granted.pop(("system:authenticated", None))
    assert granted == {
        ("testrun", None): REVIEW_RIGHTS,
        ("system:authenticated", "ops"): PROXY_RIGHTS,
        **{("testrun", namespace): OPERATOR_RIGHTS for namespace in ("shop", "123")},
        **{("testrun-user", namespace): USER_RIGHTS for namespace in ("shop", "123")},
    }
    found = {namespace: operators.serving(signposts, namespace) for namespace in ("shop", "123", "other")}
    assert found == {"shop": [Operator("ops", "testrun")], "123": [Operator("ops", "testrun")], "other": []}
    assert json.loads(env_of(pod_of(objects)["containers"][0])["TESTRUN_NAMESPACES"]) == ["shop", "123"]


def test_without_the_api_listed_namespaces_need_nothing_cluster_wide():
    objects = render({"namespaces": ["shop"], "api": {"enabled": False}})
    assert grants(objects) == {("testrun", "shop"): OPERATOR_RIGHTS}
    assert not of_kind(objects, "ClusterRole")
    assert not {"testrun-api", "testrun-reports", "testrun-user"} & {each["metadata"]["name"] for each in objects}


@pytest.mark.parametrize(("built_in", "writes"), [("view", False), ("edit", True), ("admin", True)])
def test_built_in_roles_cover_the_resources_but_not_their_status(default, built_in, writes):
    label = f"rbac.authorization.k8s.io/aggregate-to-{built_in}"
    (role,) = [role for role in of_kind(default, "ClusterRole") if role["metadata"]["labels"].get(label) == "true"]
    assert rights(role).keys() == {"testrun.dev/testruns", "testrun.dev/testprojects"}
    for verbs in rights(role).values():
        assert (verbs > {"get", "list", "watch"}) is writes


def test_crds_and_data_outlive_an_uninstall(default):
    kept = {
        (item["kind"], item["metadata"]["name"])
        for item in default
        if item["metadata"].get("annotations", {}).get("helm.sh/resource-policy") == "keep"
    }
    assert kept == {
        ("CustomResourceDefinition", "testruns.testrun.dev"),
        ("CustomResourceDefinition", "testprojects.testrun.dev"),
        ("PersistentVolumeClaim", "testrun"),
    }


def test_crds_pass_through_the_chart_unchanged(default):
    for crd in of_kind(default, "CustomResourceDefinition"):
        assert crd["spec"] == yaml.safe_load((REPO / f"crds/{crd['metadata']['name']}.yaml").read_text())["spec"]


def test_existing_claim_replaces_the_charts_own():
    objects = render({"storage": {"existingClaim": "mine"}})
    assert not of_kind(objects, "PersistentVolumeClaim")
    assert {"name": "data", "persistentVolumeClaim": {"claimName": "mine"}} in pod_of(objects)["volumes"]


def test_second_release_shares_no_object_with_the_first(default):
    def identities(objects):
        return {(item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"]) for item in objects}

    assert not identities(default) & identities(render({"crds": {"install": False}}, namespace="other"))


def test_longest_release_name_gives_valid_service_names():
    names = {service["metadata"]["name"] for service in of_kind(render(release="a" * 53), "Service")}
    assert len(names) == 4
    assert max(map(len, names)) <= 63


def test_chart_and_default_image_carry_the_package_version(default):
    version = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["version"] == version
    assert {container["image"] for container in pod_of(default)["containers"]} == {f"testrun-operator:{version}"}


@pytest.mark.parametrize(
    ("values", "field"),
    [
        ({"replicas": 0}, "replicas"),
        ({"artifacts": {"url": "https://bucket.example.com"}}, "url"),
        ({"networkPolicy": {"api": [{"podselector": {}}]}}, "podselector"),
        ({"image": {"repo": "typo"}}, "repo"),
        ({"image": {"repository": ""}}, "repository"),
        ({"image": {"pullPolicy": "Sometimes"}}, "pullPolicy"),
        ({"namespaces": ["Not_A_Name"]}, "namespaces"),
        ({"namespaces": ["twice", "twice"]}, "namespaces"),
        ({"runs": {"contactTimeout": 30}}, "contactTimeout"),
        ({"runs": {"operatorURL": "testrun.svc"}}, "operatorURL"),
        ({"runs": {"resources": {"requests": {"memory": "1GB"}}}}, "memory"),
        ({"storage": {"retention": "30d"}}, "retention"),
        ({"storage": {"cacheSize": "3GB"}}, "cacheSize"),
        ({"api": {"url": "https://example.com/under/a/path"}}, "url"),
        ({"reports": {"url": "https://one-host.example.com"}}, "url"),
        ({"plainHTTPHosts": ["keycloak:8080"]}, "plainHTTPHosts"),
        ({"logLevel": "LOUD"}, "logLevel"),
    ],
)
def test_schema_refuses_a_bad_value_and_names_it(values, field):
    result = template(values)
    assert result.returncode != 0
    assert "schema" in result.stderr
    assert field in result.stderr


def test_an_ingress_or_a_route_exposes_the_webhook_alone():
    assert not of_kind(render(), "Ingress") + of_kind(render(), "HTTPRoute")
    ingress = {"enabled": True, "host": "testrun.example.com", "tlsSecretName": "tls"}
    objects = render({"webhook": {"ingress": ingress, "httpRoute": {"enabled": True, "parentRefs": [{"name": "g"}]}}})

    ((rule,),) = (each["spec"]["rules"] for each in of_kind(objects, "Ingress"))
    (path,) = rule["http"]["paths"]
    assert (path["path"], path["backend"]["service"]["name"]) == ("/api/webhooks/github", "testrun-webhook")
    ((rule,),) = (each["spec"]["rules"] for each in of_kind(objects, "HTTPRoute"))
    assert rule["matches"] == [{"path": {"type": "PathPrefix", "value": "/api/webhooks/github"}}]
    assert rule["backendRefs"] == [{"name": "testrun-webhook", "port": 80}]
    assert env_of(pod_of(objects)["containers"][1])["TESTRUN_TRUSTED_PROXIES"] == "1"
    assert "webhook.ingress.host" in template({"webhook": {"ingress": {"enabled": True}}}).stderr


def test_only_the_service_monitors_own_service_leads_to_the_metrics(default):
    assert not of_kind(default, "ServiceMonitor")
    objects = render({"metrics": {"serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}}}})
    (monitor,) = of_kind(objects, "ServiceMonitor")
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    ports = {port["name"]: port["containerPort"] for each in pod_of(objects)["containers"] for port in each["ports"]}
    for service in of_kind(objects, "Service"):
        leads_to = {port["name"]: ports[port["targetPort"]] for port in service["spec"]["ports"]}
        if monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items():
            assert [leads_to[endpoint["port"]] for endpoint in monitor["spec"]["endpoints"]] == [9090, 9091]
        else:
            assert not {9090, 9091} & set(leads_to.values())


@pytest.mark.parametrize(
    ("storage", "size"), [({"size": "2Gi"}, 2**31), ({"size": 10**10}, 10**10), ({"existingClaim": "own"}, 0)]
)
def test_retention_knows_the_size_of_the_charts_own_claim(storage, size, monkeypatch):
    for name, value in env_of(pod_of(render({"storage": storage}))["containers"][0]).items():
        monkeypatch.setenv(name, value)
    assert Settings().storage_size == size


def test_the_api_and_the_reports_are_exposed_at_their_own_hosts():
    exposed = {"ingress": {"enabled": True}, "httpRoute": {"enabled": True, "parentRefs": [{"name": "g"}]}}
    api, reports = {"url": "https://testrun.example.com/"}, {"url": "https://*.reports.example.com:8443"}
    objects = render({"api": api | exposed, "reports": reports | exposed})

    hosts = {"testrun-api": "testrun.example.com", "testrun-reports": "*.reports.example.com"}
    rules = [each["spec"]["rules"][0] for each in of_kind(objects, "Ingress")]
    assert {rule["http"]["paths"][0]["backend"]["service"]["name"]: rule["host"] for rule in rules} == hosts
    routes = [each["spec"] for each in of_kind(objects, "HTTPRoute")]
    assert {route["rules"][0]["backendRefs"][0]["name"]: route["hostnames"][0] for route in routes} == hosts
    env = env_of(pod_of(objects)["containers"][0])
    assert (env["TESTRUN_API_URL"], env["TESTRUN_API_TRUSTED_PROXIES"]) == ("https://testrun.example.com", "1")
    assert "reports.url is required" in template({"reports": exposed}).stderr
    assert "must not cover" in template({"api": api, "reports": {"url": "https://*.example.com"}}).stderr


@pytest.mark.parametrize("stores", [[], ["database"], ["artifacts"]])
def test_several_replicas_need_both_stores(stores):
    values = {store: STORES[store] for store in stores}
    assert "need both database.secretName" in template(values | {"replicas": 2}).stderr
    objects = render(values)
    assert of_kind(objects, "Deployment")[0]["spec"]["strategy"] == {"type": "Recreate"}
    assert of_kind(objects, "PersistentVolumeClaim")
    assert not of_kind(objects, "Lease")


@pytest.mark.parametrize("replicas", [1, 3])
def test_with_both_stores_pods_need_no_claim_and_overlap_under_an_election(replicas):
    objects = render(STORES | {"replicas": replicas})
    (deployment,), pod = of_kind(objects, "Deployment"), pod_of(objects)
    assert deployment["spec"]["replicas"] == replicas
    assert deployment["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
    assert not of_kind(objects, "PersistentVolumeClaim")
    assert all("emptyDir" in volume for volume in pod["volumes"])
    assert not any("publishNotReadyAddresses" in service["spec"] for service in of_kind(objects, "Service"))
    assert bool(of_kind(objects, "PodDisruptionBudget")) == ("topologySpreadConstraints" in pod) == (replicas > 1)

    leases = [lease["metadata"]["name"] for lease in of_kind(objects, "Lease")]
    assert [env_of(container)["TESTRUN_LEASE"] for container in pod["containers"]] == [f"ops/{each}" for each in leases]
    assert grants(objects)["testrun", "ops"].keys() == {f"coordination.k8s.io/leases/{each}" for each in leases}
    assert [container.get("envFrom") for container in pod["containers"]] == [[{"secretRef": {"name": "s3"}}], None]
    for container in pod["containers"]:
        assert env_of(container)["TESTRUN_DATABASE_URL"] == {"secretKeyRef": {"name": "postgres", "key": "url"}}
        assert env_of(container)["TESTRUN_ARTIFACTS_URL"] == "s3://bucket/runs"
        assert container["lifecycle"]["preStop"]["sleep"]["seconds"] < pod["terminationGracePeriodSeconds"]


def admitted(values):
    """By port, the peers besides the release's own pods. None is everyone."""
    (policy,) = of_kind(render(values), "NetworkPolicy")
    assert policy["spec"]["policyTypes"] == ["Ingress"]
    own, *rules = policy["spec"]["ingress"]
    assert own["from"] == [{"podSelector": policy["spec"]["podSelector"]}]
    return {port["port"]: rule.get("from") for rule in rules for port in rule["ports"]}


def test_the_network_policy_keeps_the_runners_port_for_test_pods_and_closes_no_other(default):
    peers = admitted({})
    assert peers.keys() == {port["containerPort"] for each in pod_of(default)["containers"] for port in each["ports"]}
    test_pods = {"matchExpressions": [{"key": RUN_LABEL, "operator": "Exists"}]}
    assert peers.pop(8080) == [{"namespaceSelector": {}, "podSelector": test_pods}]
    assert set(peers.values()) == {None}


def test_the_network_policy_follows_the_values():
    edge = [{"ipBlock": {"cidr": "192.0.2.0/24"}}]
    peers = admitted({"namespaces": ["shop"], "networkPolicy": {"webhook": edge, "api": edge}})
    assert peers[8080][0]["namespaceSelector"]["matchExpressions"][0]["values"] == ["shop"]
    assert [peers[port] for port in (8081, 8082, 8083, 9090)] == [edge, edge, edge, None]
    assert admitted({"runs": {"operatorURL": "https://runs.example"}})[8080] is None
    assert admitted({"networkPolicy": None}) == admitted({})
    assert not of_kind(render({"networkPolicy": {"enabled": False}}), "NetworkPolicy")
