"""How a client finds the operator that it may hand a token to.

The chart grants every user a made-up URL that names the operator. Anyone may ask for their own rights, and only a
cluster's administrator can grant them; a label on a Service could be set by whoever wanted to collect tokens.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_LABEL = "[a-z0-9][-a-z0-9]{0,62}"
_SIGNPOST = re.compile(rf"/testrun\.dev/operators/({_LABEL})/({_LABEL})(?:/({_LABEL}))?")


@dataclass(frozen=True, order=True)
class Operator:
    namespace: str
    name: str

    def proxy(self, service: str) -> str:
        return f"/api/v1/namespaces/{self.namespace}/services/{self.name}-{service}:http/proxy"

    @property
    def account(self) -> str:
        """For people whose kubeconfig has no token."""
        return f"{self.name}-user"


def serving(granted_urls: Iterable[str], namespace: str | None) -> list[Operator]:
    """Those that name the namespace, else those of the whole cluster. For None, those come first and any will do."""
    found = [match for url in granted_urls if (match := _SIGNPOST.fullmatch(url))]
    named = [each for each in found if namespace and each[3] == namespace]
    general = [each for each in found if each[3] is None]
    return sorted({Operator(each[1], each[2]) for each in named or general or ([] if namespace else found)})


def is_shared_account(user: str) -> bool:
    return re.fullmatch("system:serviceaccount:[^:]+:[^:]*testrun[^:]*-user", user) is not None
