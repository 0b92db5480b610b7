"""A TestProject, with its repository on the GitHub stand-in."""

import json

from tests.cluster import commands
from tests.cluster.harness import Run, until
from tests.cluster.suites import NEVER_SCHEDULED, PASSING
from tests.standins.github import payloads


class Project:
    def __init__(self, namespace, github, name="shop", *, files=PASSING, private=True, secret=None, **spec):
        self.namespace, self.github, self.name = namespace, github, name
        self.key = f"{namespace.name}.{name}"
        self.url = f"{namespace.cluster.webhook_url}/api/webhooks/github/{self.key}"
        self.repo = github.create_repository(f"acme/{name}", private=private)
        self.repo.commit(files)
        # With the newlines that `kubectl create secret --from-file` brings along.
        app = {"appId": f"{github.app_id}\n", "privateKey": github.private_key.replace("\n", "\r\n")}
        values = {"webhookSecret": f"{github.webhook_secret}\n"} | (secret or app)
        namespace.create("secrets", f"{name}-github", stringData=values)
        settings = {"repository": f"acme/{name}", "apiURL": github.api_url, "secretRef": {"name": f"{name}-github"}}
        namespace.create("testprojects", name, spec={"github": settings, "template": NEVER_SCHEDULED} | spec)

    def send(self, event, payload, **options):
        """The one result in the answer."""
        delivery = self.github.deliver(self.url, event, payload, **options)
        assert 200 <= delivery.status_code < 300, (delivery.status_code, delivery.response_body)
        (result,) = json.loads(delivery.response_body)["results"]
        return result

    def decides(self, decision, event, payload, *said, **options):
        """The run that the decision is about, if there is one."""
        result = self.send(event, payload, **options)
        assert result["decision"] == decision, result
        for words in said:
            assert words in result["reason"]
        return Run(self.namespace, result["runs"][0]) if result["runs"] else None

    def push(self, files=None, branch="main"):
        self.repo.commit(files or {}, branch)
        return self.decides("Started", "push", payloads.push(self.repo, branch))

    def open_pull(self, files=None, branch="feature", *, fork=False, **options):
        source = self.repo.fork() if fork else self.repo
        source.commit(files or {"src/app.ts": "changed"}, branch)
        return self.repo.open_pull(branch, fork=source if fork else None, **options)

    @property
    def runs(self):
        listed = self.namespace.list("testruns", labelSelector=f"testrun.dev/project={self.name}")
        return [Run(self.namespace, each["metadata"]["name"]) for each in listed]

    def check_of(self, run):
        uid = self.namespace.get("testruns", run.name)["metadata"]["uid"]
        return until(lambda: next((each for each in self.repo.check_runs if each.external_id == uid), None), 60)

    def concluded(self, run):
        run.wait_for("Reported")
        return self.check_of(run)

    def audit_log(self):
        """Oldest first."""
        return commands.document(self.namespace, "deliveries", "--project", self.name)[::-1]

    def ready(self):
        conditions = self.namespace.get("testprojects", self.name).get("status", {}).get("conditions", [])
        return conditions[0] if conditions else {}
