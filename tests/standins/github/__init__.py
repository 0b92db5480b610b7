"""A strict stand-in for GitHub Enterprise Server: the REST API, git over HTTP, and webhooks."""

from . import payloads
from .accounts import App
from .checks import CheckRun
from .hooks import Delivery, Hook, signed
from .limits import RateLimits
from .repository import ZERO_SHA, Change, Pull, Repository
from .server import GitHub
from .spec import webhook_examples

__all__ = [
    "ZERO_SHA",
    "App",
    "Change",
    "CheckRun",
    "Delivery",
    "GitHub",
    "Hook",
    "Pull",
    "RateLimits",
    "Repository",
    "payloads",
    "signed",
    "webhook_examples",
]
