"""The least that a kopf operator can do: one Job for each resource. `kopf run` starts it."""

import kopf
from kubernetes.aio import client, config

GROUP, PLURAL = "bench.testrun.dev", "minimals"
DEFINITION = {
    "metadata": {"name": f"{PLURAL}.{GROUP}"},
    "spec": {
        "group": GROUP,
        "scope": "Namespaced",
        "names": {"plural": PLURAL, "kind": "Minimal"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


@kopf.on.startup()
async def connect(memo, settings, **_):
    settings.posting.enabled = False
    memo.jobs = client.BatchV1Api(await config.new_client_from_config())


@kopf.on.cleanup()
async def disconnect(memo, **_):
    await memo.jobs.api_client.close()


@kopf.on.create(GROUP, PLURAL)
async def create(name, namespace, memo, **_):
    pod = {"restartPolicy": "Never", "containers": [{"name": "test", "image": "none"}]}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}}
    job["spec"] = {"suspend": True, "template": {"spec": pod}}
    kopf.adopt(job)
    await memo.jobs.create_namespaced_job(namespace, job)
