"""One round: seeded cases beside seeded faults, on one installation."""

import json
import random
import secrets
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tests.chaos import cases, promises
from tests.chaos.driver import Driver
from tests.chaos.faults import FAULTS, GITHUB_FAULTS, Fault
from tests.chaos.promises import Record
from tests.chaos.stage import Stage, patient
from tests.cluster.harness import until
from tests.standins.github import GitHub

_AT_ONCE = 6
_SLOT_SECONDS = 20  # a run that takes longer is waiting for something, and uses no CPU


@dataclass(frozen=True)
class Plan:
    seed: int
    stores: str  # sqlite, or postgres with S3 and two replicas
    runs: int
    faults: tuple[str, ...]
    github_fault: str
    github_seconds: float
    patience: float = 120  # for the runs to settle, once the faults are over

    def steps(self) -> list[tuple[Fault, float, list[cases.Case]]]:
        """Each fault with its delay, and with the cases that start beside it."""
        rng = random.Random(f"{self.seed} {self.stores}")
        faults = [FAULTS[name] for name in self.faults if FAULTS[name].stores in (None, self.stores)]
        rng.shuffle(faults)
        faults.sort(key=lambda fault: fault.sort != "kill-at-github")  # while GitHub still answers
        drawn, steps = cases.draw(rng, self.stores, self.runs), []
        for index, fault in enumerate(faults):
            beside = drawn[index * self.runs // len(faults) : (index + 1) * self.runs // len(faults)]
            steps.append((fault, rng.uniform(0, 3), [*map(fault.baited, beside[:1]), *beside[1:]]))
        return steps


class _Witness(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.heard.append(self.rfile.read(200).decode().strip().partition(" ")[::2])


class Round:
    def __init__(self, cluster, plan, say=print):
        self.plan, self.impatient, self._cluster, self._say = plan, cluster.http, patient(cluster), say
        self.giving_up = threading.Event()
        self.takeovers = []  # seconds from each kill of the operator until a new one acted
        self.struck, self.missed = [], []  # names of faults
        self._spans = []  # (sort, from, until)
        self._canary, self._namespaces = f"canary-{secrets.token_hex(12)}", []
        self._slots = threading.Semaphore(_AT_ONCE)

    def play(self):
        """Leaves the cluster without an operator. `record` and `broken` have what came of it."""
        self._began = time.time()
        with ExitStack() as stack:
            self.stage = stack.enter_context(Stage(self._cluster, self.plan.stores))
            self.github = stack.enter_context(GitHub(self.stage.host))
            self.witness = stack.enter_context(socketserver.ThreadingTCPServer((self.stage.host, 0), _Witness))
            self.witness.heard = []
            threading.Thread(target=self.witness.serve_forever, daemon=True).start()
            stack.callback(self.witness.shutdown)
            with self.namespace() as self.shared:
                try:
                    drivers = self._drive()
                finally:
                    self.stage.keep_logs(self.stage.pods)
                self.record = self._gather(drivers)
            self.record.leftovers += self._remaining_namespaces()
        self.broken = promises.broken(self.record)
        self.seconds = time.time() - self._began
        return self

    @property
    def failures(self):
        """A round proves nothing of a fault that did not strike, and the operator may not end by itself."""
        missed = [f"{name} did not strike" for name in self.missed]
        return [*map(": ".join, self.broken), *missed, *self.stage.exits.values()]

    def _note(self, what):
        self._say(f"{time.time() - self._began:5.0f} s  {what}")

    @contextmanager
    def namespace(self):
        with self._cluster.namespace() as namespace:
            self._namespaces.append(namespace.name)
            self.add_credentials(namespace)
            namespace.create("secrets", "canary", stringData={"CANARY": self._canary})
            for kind in (kind for kind in cases.KINDS.values() if kind.files):
                namespace.create("configmaps", kind.name, data=kind.sources)
            yield namespace

    def add_credentials(self, namespace):
        app = {"appId": str(self.github.app_id), "privateKey": self.github.private_key}
        namespace.create("secrets", "github", stringData=app | {"webhookSecret": self.github.webhook_secret})

    def _drive(self):
        drivers, driving, outage = [], [], None
        with ThreadPoolExecutor(self.plan.runs + 2) as threads:
            try:
                for fault, delay, beside in self.plan.steps():
                    if outage is None and fault.sort != "kill-at-github":
                        outage = threads.submit(self._trouble_github)
                    striking = threads.submit(self._strike, fault, delay)
                    for case in beside:
                        self._slots.acquire()
                        drivers.append(Driver(self, case))
                        driving.append(threads.submit(self._drive_one, drivers[-1]))
                    striking.result()
                if outage:
                    outage.result()
                self._note("the faults are over")
                wait(driving, self.plan.patience)
            finally:
                self.giving_up.set()
        for each in driving:
            each.result()
        self._note("the runs have settled")
        return drivers

    def _drive_one(self, driver):
        once = threading.Lock()

        def release():
            if once.acquire(blocking=False):
                timer.cancel()
                self._slots.release()

        (timer := threading.Timer(_SLOT_SECONDS, release)).start()
        try:
            driver.drive(on_verdict=release)
        finally:
            release()

    def _strike(self, fault, delay):
        self._note(fault.name)
        began = time.time()
        if why_not := fault.strike(self, delay):
            self._note(f"{fault.name} did not strike: {why_not}")
            self.missed.append(fault.name)
        else:
            self.struck.append(fault.name)
            self._spans.append((fault.sort.removesuffix("-at-github"), began, time.time()))

    def _trouble_github(self):
        name, seconds, began = self.plan.github_fault, self.plan.github_seconds, time.time()
        self._note(f"{name} for {seconds:.0f} s")
        with GITHUB_FAULTS[name](self.github, seconds):
            self.giving_up.wait(seconds)
        self.struck.append(name)
        self._spans.append(("github", began, time.time()))

    def _gather(self, drivers):
        terms = self.stage.terms()
        for driver in drivers:
            # One that began just before has not read the run's credentials yet.
            if any(driver.disturbed - 5 < began < driver.ended for began in terms):
                driver.story.met.add(promises.NEW_LEADER)
            driver.story.met |= {
                sort for sort, began, end in self._spans if began < driver.ended and driver.began < end
            }
        key = self.github.private_key.splitlines()[2]
        outputs = self.stage.logs | {
            "the database": self.stage.database(),
            "the Events": self.shared.http.get(self.shared.path("events")).content,
            "what GitHub was sent": json.dumps([call.body for call in self.github.requests]).encode(),
        }
        stories = [driver.told() for driver in drivers]
        ours = {uid: story.case.name for story in stories for uid in story.runs}
        left = self._what_stays(lambda: self.stage.spooled() & ours.keys(), 30)
        remains = [f"the spooled log of {ours[uid]}" for uid in left]
        runners = self._what_stays(lambda: self.shared.list("secrets", fieldSelector="type=testrun.dev/runner"), 30)
        remains += [f"Secret {each['metadata']['name']}" for each in runners]
        return Record(stories, {self._canary, self.github.webhook_secret, key, *self.github.tokens}, outputs, remains)

    def _remaining_namespaces(self):
        def remaining():
            listed = self._cluster.http.get("/api/v1/namespaces").json()["items"]
            return [f"namespace {name}" for each in listed if (name := each["metadata"]["name"]) in self._namespaces]

        return self._what_stays(remaining, self.plan.patience)

    @staticmethod
    def _what_stays(remaining, seconds):
        try:
            until(lambda: not remaining(), seconds, every=0.5)
        except AssertionError:
            return remaining()
        return []
