"""Finding the operator and getting a token for it, with nothing but a kubeconfig."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from testrun.adapters.kube import Kube
from testrun.api.exchange import AUDIENCE, SHARED_ACCOUNT, ApiError
from testrun.core import operators
from testrun.core.operators import Operator

SHORTEST, LONGEST = timedelta(minutes=10), timedelta(days=365)  # the first is Kubernetes' own limit


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    expires_at: datetime
    account: str  # as namespace/name


async def find_operator(kube: Kube, namespace: str | None) -> Operator:
    # In any other namespace, its own administrators could add to the rules.
    rules = await kube.review("SelfSubjectRulesReview", {"namespace": "kube-system"})
    urls = [url for rule in rules.get("nonResourceRules") or [] for url in rule.get("nonResourceURLs") or []]
    found = operators.serving(urls, namespace)
    if not found:
        where = f"namespace {namespace}" if namespace else "this cluster"
        raise ApiError(404, f"No testrun operator serves {where}. Install the chart, with api.enabled.")
    if len(found) > 1:
        listed = ", ".join(f"{each.namespace}/{each.name}" for each in found)
        advice = "Two releases must not serve one namespace" if namespace else "Name a namespace with -n"
        raise ApiError(409, f"There are several testrun operators: {listed}. {advice}.")
    return found[0]


async def own_token(kube: Kube) -> str:
    scheme, _, token = str((await kube.request_options())["headers"].get("Authorization", "")).partition(" ")
    if scheme != "Bearer":
        raise ApiError(400, "Your kubeconfig has no token. Without --own, you get a ServiceAccount's.")
    return token


async def issue(kube: Kube, namespace: str | None, lifetime: timedelta, account: str | None = None) -> Token:
    """A ServiceAccount's token that only our API accepts. Kubernetes decides who may have one."""
    if not SHORTEST <= lifetime <= LONGEST:
        raise ApiError(400, "A token lasts from 10m to 8760h.")
    if account:
        accounts = [(namespace or "default", account)]
    else:
        operator = await find_operator(kube, namespace)
        accounts = [(operator.namespace, operator.account), *([(namespace, SHARED_ACCOUNT)] if namespace else [])]
    for where, name in accounts:
        if status := await kube.request_token(where, name, AUDIENCE, lifetime):
            return Token(status["token"], datetime.fromisoformat(status["expirationTimestamp"]), f"{where}/{name}")
    tried = " or ".join("/".join(each) for each in accounts)
    where, name = accounts[-1]
    raise ApiError(
        403,
        f"You may not create a token for ServiceAccount {tried}, or it does not exist. You need `create` on "
        f"serviceaccounts/token for {name} in namespace {where}, and that account needs rights on testruns. "
        "If your kubeconfig has a token, `testrun token --own` prints it.",
    )
