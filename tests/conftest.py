import os

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
    os.environ.pop(name, None)
# Cluster tests name their own kubeconfig, so nothing can reach the one that the developer's shell points at.
os.environ["KUBECONFIG"] = os.devnull
