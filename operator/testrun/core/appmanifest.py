"""Creating a GitHub App from a manifest, and the resources that use it."""

from pydantic import BaseModel, Field

from testrun.api.base import API_VERSION, Json
from testrun.api.payloads import PAYLOADS
from testrun.api.project import WEBHOOK_ROUTE, GitHubSettings
from testrun.core.readiness import APP_PERMISSIONS


class CreatedApp(BaseModel):
    id: int
    html_url: str
    pem: str = Field(repr=False)
    webhook_secret: str = Field(repr=False)


def manifest(github: GitHubSettings, public_url: str, redirect_url: str) -> Json:
    return {
        "name": f"testrun-{github.repository.replace('/', '-')}"[:34],
        "url": f"{github.site_url}/{github.repository}",
        "hook_attributes": {"url": public_url.rstrip("/").removesuffix(WEBHOOK_ROUTE) + WEBHOOK_ROUTE},
        "redirect_url": redirect_url,
        "public": False,
        "default_permissions": APP_PERMISSIONS,
        "default_events": list(PAYLOADS),
    }


def form_url(github: GitHubSettings, *, personal: bool) -> str:
    owner = "" if personal else f"/organizations/{github.repository.partition('/')[0]}"
    return f"{github.site_url}{owner}/settings/apps/new"


def secret(github: GitHubSettings, namespace: str, app: CreatedApp | None) -> Json:
    values = {"appId": str(app.id), "privateKey": app.pem, "webhookSecret": app.webhook_secret} if app else {}
    metadata = {"name": github.secret_ref.name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values}


def project(github: GitHubSettings, namespace: str, name: str) -> Json:
    metadata = {"name": name, "namespace": namespace}
    return {
        "apiVersion": API_VERSION,
        "kind": "TestProject",
        "metadata": metadata,
        "spec": {"github": github.to_json()},
    }
