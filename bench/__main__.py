"""`python -m bench [NAME...]` takes the named measurements, or all of them."""

import sys

from bench import contest, deliveries, evidence, load, others, shards
from tests.cluster.harness import Cluster

MEASUREMENTS = [
    *(shards.trivial, shards.adjacent, shards.installing, shards.installed, shards.cold, shards.evicted),
    *(shards.many, shards.huge_file, shards.projects, others.python, shards.planner, others.repository),
    *(evidence.collecting, deliveries.time_to_queued_check, deliveries.burst),
    *(load.starts, load.lifecycles, load.real_runs, load.large_run, load.soak),
]

known = {measure.__name__: measure for measure in MEASUREMENTS}
if unknown := set(sys.argv[1:]) - known.keys():
    sys.exit(f"There is no {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}.")
with Cluster.connect() as cluster:
    cluster.install()
    for name in sys.argv[1:] or known:
        with cluster.namespace() as namespace:
            contest.provide_volume(namespace)
            known[name](namespace)
