"""The signed-in user that a run's browsers start as."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StringConstraints

from testrun.api.base import Model, Reference, rule, rules

# With no user and password, which would be a secret in the spec.
Address = Annotated[str, StringConstraints(max_length=2048, pattern=r"^https?://[^\x00- \x7f@/?#]+(/[!$-~]*)?$")]


class Session(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(rule("self.provider == 'supabase' || has(self.name)", "is required for oauth2", "name"))
    )

    provider: Literal["supabase", "oauth2"] = "supabase"
    """Who issues the tokens."""
    url: Address
    """The Supabase project, such as https://abc.supabase.co, or the OAuth2 token endpoint."""
    secret_ref: Reference
    """A Secret with `session.json`, or with `email` and `password`, or both; and for Supabase, `publishableKey`.
    The operator saves each new token in it."""
    storage: Literal["cookie", "localStorage"] = "cookie"
    """Where the app looks for the session."""
    name: str | None = Field(default=None, max_length=256, pattern=r"^[!#-+\--:<>-~]+$")
    """The cookie's name, or the key in local storage. Unset, it is Supabase's `sb-<project>-auth-token`."""
    content: Literal["session", "accessToken"] | None = None
    """What the app finds there: the `session`, as @supabase/ssr and supabase-js store it, or the bare `accessToken`.
    Unset, it is the first for Supabase and the second for OAuth2."""
    origins: list[Address] | None = Field(default=None, max_length=20)
    """Sites that get the session, besides that of baseURL."""
    scope: str | None = Field(default=None, max_length=1024)
    """The scope to ask for when signing in through OAuth2."""
    renew_command: str | None = Field(default=None, min_length=1, max_length=4096)
    """A shell command that gets a new session when nothing else can. It runs in a pod of its own, and writes the
    session's JSON to the file $TESTRUN_SESSION_FILE."""
