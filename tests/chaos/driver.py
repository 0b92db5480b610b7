"""Takes one case through its life as a user would, and writes down what it sees."""

import json
import time
import uuid
from contextlib import ExitStack, suppress

from tests.chaos.promises import ITS_CHECK, UNDECIDED, VERDICTS, Check, Story, condition
from tests.chaos.stage import container_of, kill
from tests.cluster.harness import setting
from tests.standins.github import payloads

_NO_CREDENTIALS = ("ProjectNotFound", "CredentialsInvalid")


class _GaveUpError(Exception):
    pass


class Driver:
    def __init__(self, round_, case):
        self.story, self.case = Story(case), case
        self._round, self._stage = round_, round_.stage
        self._uid = self._name = self._repo = None
        self._seen = []  # (resourceVersion, status)
        self._archived = []
        self.began = self.ended = self.disturbed = time.time()

    def drive(self, on_verdict):
        with ExitStack() as stack:
            own = self.case.mishap == "delete-namespace"
            self._ns = stack.enter_context(self._round.namespace()) if own else self._round.shared
            with suppress(_GaveUpError):
                self._push() if self.case.deliveries else self._apply()
                self._disturb()
                self._wait("a verdict", lambda: self._status().get("phase") in VERDICTS, 0.5)
                on_verdict()
                self._wait("its reports", lambda: condition(self._status(), "ArtifactsStored")["status"] != "Unknown")
                self._read_outputs()
                self._wait_until_gone(lambda: self._owned("secrets") + self._owned("pods", "status.phase=Running"))
                self._wait(ITS_CHECK, self._is_reported, 2)
                self._delete()
        self.ended = time.time()

    def _wait(self, what, probe, every=1):
        while not (value := probe()):
            if self._round.giving_up.wait(every):
                self.story.stuck = what
                raise _GaveUpError
        return value

    def _wait_until_gone(self, remains):
        try:
            self._wait("the removal of what it made", lambda: not remains())
        except _GaveUpError:
            self.story.leftovers += remains()
            raise

    def _spec(self):
        kind, (host, port) = self.case.kind, self._round.witness.server_address
        env = {"CASE": self.case.name, "WITNESS_HOST": host, "WITNESS_PORT": port, "NODE_PATH": "/suite/node_modules"}
        spec = {
            "image": setting("SUITE_IMAGE" if kind.files else "BASE_IMAGE"),
            "install": "none",
            "env": [{"name": name, "value": str(value)} for name, value in env.items()],
            "envFrom": [{"secretRef": {"name": "canary"}}],
        }
        source = {"configMap": {"name": kind.name if kind.files else "passing"}}
        return spec | kind.spec | ({} if self.case.cloned else {"source": source})

    def _apply(self):
        self._ns.create("testruns", self.case.name, spec=self._spec())
        self._follow([self._ns.get("testruns", self.case.name)["metadata"]])

    def _follow(self, runs):
        self._name, self._uid = runs[0]["name"], runs[0]["uid"]
        self.story.runs |= {run["uid"] for run in runs}

    def _runs_of_project(self):
        """The ttl may have removed it already."""
        listed = self._ns.list("testruns", labelSelector=f"testrun.dev/project={self.case.name}")
        if listed:
            return [run["metadata"] for run in listed]
        return self._stage.api("/runs", namespace=self._ns.name, project=self.case.name).json().get("items")

    def _add_project(self):
        api = self._round.github.api_url
        access = {"repository": self._repo.full_name, "apiURL": api, "secretRef": {"name": "github"}}
        self._ns.create("testprojects", self.case.name, spec={"github": access, "template": self._spec()})

    def _push(self):
        github, name = self._round.github, self.case.name
        # One installation may write only 80 times a minute.
        self._repo = github.create_repository(f"owner{sum(name.encode()) % 4}/{name}", private=True)
        self._repo.commit(self.case.kind.sources or {"README.md": name})
        self._add_project()
        url = f"{self._stage.cluster.webhook_url}/api/webhooks/github/{self._ns.name}.{name}"
        payload, guid, answers = payloads.push(self._repo), str(uuid.uuid4()), []

        def deliver():
            answers.append(github.deliver(url, "push", payload, guid=guid))
            self.story.outputs[f"answer {len(answers)}"] = answers[-1].response_body.encode()
            return answers[-1].status_code < 300

        # As someone would press Redeliver. The sidecar asks for that itself, but only every five minutes.
        for _ in range(self.case.deliveries):
            self._wait("the webhook to accept a delivery", deliver, 2)
        self.story.decisions = []
        self._wait("a decision", self._is_decided)
        self._follow(self._wait("a run", self._runs_of_project))

    def _is_decided(self):
        log = self._stage.api("/deliveries", namespace=self._ns.name, project=self.case.name)
        if log.is_success:
            self.story.outputs["the log of deliveries"] = log.content
            self.story.decisions = [each["decision"] for each in log.json()["items"]]
        return self.story.decisions and set(self.story.decisions).isdisjoint(UNDECIDED)

    def _owned(self, plural, fields=""):
        found = self._ns.list(plural, labelSelector=f"testrun.dev/run-uid={self._uid}", fieldSelector=fields)
        return [f"{plural}/{each['metadata']['name']}" for each in found]

    def _pods(self):
        return self._ns.list("pods", labelSelector=f"testrun.dev/run-uid={self._uid}")

    def _disturb(self):
        mishap, ns = self.case.mishap, self._ns
        if not (mishap or self.case.kind.phase == "Cancelled"):
            return
        self._wait("a pod", lambda: self._pods() or self._status().get("phase") in VERDICTS, 0.5)
        time.sleep(self.case.delay)
        self.disturbed = time.time()
        if mishap is None:
            ns.patch("testruns", self._name, {"spec": {"cancel": True}})
        elif (pods := self._pods()) and self._strike(mishap, pods[-1]):
            self.story.met.add(mishap)

    def _strike(self, mishap, pod):
        ns, meta = self._ns, pod["metadata"]
        match mishap:
            case "evict":
                eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": meta["name"]}}
                return ns.http.post(ns.path("pods", meta["name"], "eviction"), json=eviction).is_success
            case "kill-runner":
                return kill(container_of(pod, "runner"))
            case "delete-job":
                path = ns.path("jobs", meta["ownerReferences"][0]["name"])
            case "delete-run":
                path = ns.path("testruns", self._name)
            case _:
                path = f"/api/v1/namespaces/{ns.name}"
        return ns.http.request("DELETE", path, json={"propagationPolicy": "Background"}).is_success

    def _record(self):
        answer = self._stage.api(f"/namespaces/{self._ns.name}/runs/{self._uid}")
        if not answer.is_success:
            return {}
        self._archived = [answer.json()["resource"].get("status", {})]
        return answer.json()

    def _status(self):
        """The TestRun's, or once that is gone the one on record."""
        run = self._ns.get("testruns", self._name)
        if run is None or run["metadata"]["uid"] != self._uid:
            return self._record().get("resource", {}).get("status", {})
        self._seen.append((int(run["metadata"]["resourceVersion"]), run.get("status", {})))
        return self._seen[-1][1]

    def _read_outputs(self):
        base = f"/namespaces/{self._ns.name}/runs/{self._uid}"
        for path in (each["path"] for each in self._stage.api(f"{base}/artifacts").json().get("items", [])):
            if (answer := self._stage.api(f"{base}/artifacts/{path}")).is_success:
                self.story.files[path] = answer.content
        for pod in self._pods():
            for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]:
                name, query = pod["metadata"]["name"], {"container": container["name"]}
                log = self._round.impatient.get(self._ns.path("pods", name, "log"), params=query)
                self.story.outputs[f"the log of {name}/{container['name']}"] = log.content

    def _is_reported(self):
        if not self.case.deliveries:
            return True
        reported = condition(self._status(), "Reported")
        if "delete-namespace" in self.story.met and reported.get("reason") in _NO_CREDENTIALS:
            self._restore_project()
        return reported["status"] == "True"

    def _restore_project(self):
        """One step at a time, as the old namespace must have gone first."""
        ns = self._ns
        found = ns.http.get(f"/api/v1/namespaces/{ns.name}")
        if found.status_code == 404:
            ns.http.post("/api/v1/namespaces", json={"metadata": {"name": ns.name}})
        elif found.is_success and found.json()["status"]["phase"] == "Active" and not self.story.restored:
            self._round.add_credentials(ns)
            self._add_project()
            self.story.restored = True

    def _delete(self):
        if "ttl" not in self.case.kind.spec:
            self._ns.http.delete(self._ns.path("testruns", self._name))

        def remains():
            held = [] if self._record().get("archived") else ["the operator's hold on the run"]
            return held or self._owned("pods") or self._owned("jobs") or self._owned("secrets")

        time.sleep(1)
        self._wait_until_gone(remains)
        if self.case.deliveries:
            self._ns.http.delete(self._ns.path("testprojects", self.case.name))

    def told(self):
        """Adds what the proxy, the witness and GitHub saw."""
        story, proxy = self.story, self._stage.proxy
        written = sorted(proxy.statuses[self._uid] + self._seen, key=lambda each: each[0])
        story.statuses = [status for _, status in written] + self._archived
        story.runs |= proxy.runs[self.case.name]
        story.jobs, story.secrets = proxy.jobs[self._uid], proxy.tokens[self._uid]
        story.witnessed = [test for case, test in self._round.witness.heard if case == self.case.name]
        for check in self._repo.check_runs if self._repo else ():
            notes = [json.dumps(each) for each in check.annotations]
            story.checks.append(Check([conclusion for _, conclusion in check.history], notes))
        return story
