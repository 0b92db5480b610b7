"""The dashboard in real Chromium. The browser is in a run of its own, so this machine needs none."""

from pathlib import Path

from tests.cluster.harness import SYSTEM, Namespace, setting
from tests.cluster.suites import NEVER_SCHEDULED, PASSING, shop


def address(cluster, service):
    return Namespace(cluster, SYSTEM).get("services", service)["spec"]["clusterIP"]


def test_a_developer_signs_in_follows_a_run_and_opens_the_trace_of_its_failure(cluster, ns):
    ns.kubectl("create", "role", "developer", "--verb=get,list,create,patch", "--resource=testruns.testrun.dev")
    ns.kubectl("create", "rolebinding", "developer", "--role=developer", f"--serviceaccount={ns.name}:default")
    visit = {
        "TOKEN": ns.kubectl("create", "token", "default").stdout,
        "NAMESPACE": ns.name,
        "DASHBOARD": address(cluster, "testrun-api"),
        "REPORTS": address(cluster, "testrun-reports"),
    }
    files = shop()
    ns.run(files | {"cart.spec.js": files["cart.spec.js"].replace("€33", "€30")}, "shop")
    ns.run(PASSING, "waiting", **NEVER_SCHEDULED)

    browsing = {"test_browsing.py": Path(__file__).with_name("dashboard").joinpath("browsing.py").read_text()}
    env = [{"name": name, "value": value.strip()} for name, value in visit.items()]
    browser = ns.run(browsing, "browser", image=setting("PYTHON_IMAGE"), env=env, args=["--tracing=off", "--video=off"])
    assert browser.passes(timeout=300)["summary"]["passed"] == 2
