"""Where the operator sends a request whose URL a tenant chose.

Over https, only a server with a trusted certificate for that name gets it. The operator's own ports, the Kubernetes
API and a cloud's metadata service have none, whatever a name resolves to. Plain http proves nothing of the kind.
"""

import re
from collections.abc import Collection


def is_open(scheme: str, host: str, plain_hosts: Collection[str]) -> bool:
    """To every tenant."""
    return scheme == "https" or host.lower() in map(str.lower, plain_hosts)


def own_service(host: str, namespace: str, domain: str) -> str | None:
    """The full name of the namespace's Service that `host` stands for."""
    service, _, rest = host.lower().removesuffix(".").partition(".")
    full = f"{namespace}.svc.{domain}"
    is_own = namespace and re.fullmatch("[-a-z0-9]+", service) and rest in (namespace, f"{namespace}.svc", full)
    return f"{service}.{full}" if is_own else None


def cluster_domain(resolv_conf: str) -> str:
    found = re.search(r"^search\b.*?\ssvc\.(\S+)", resolv_conf, re.MULTILINE)
    return found[1].removesuffix(".") if found else "cluster.local"


def refusal(host: str, namespace: str) -> str:
    own = f", or a Service of namespace {namespace} that is no ExternalName" if namespace else ""
    return (
        f"The operator does not call {host} over plain http. Use https{own}, or add it to the chart's plainHTTPHosts."
    )
