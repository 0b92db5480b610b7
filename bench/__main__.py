from bench import deliveries, runs
from tests.cluster.harness import Cluster

with Cluster.connect() as cluster:
    cluster.install()
    for measure in (runs.apply_to_verdict, runs.large_suite, deliveries.time_to_queued_check, deliveries.burst):
        with cluster.namespace() as namespace:
            measure(namespace)
