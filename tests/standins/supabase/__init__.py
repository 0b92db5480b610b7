"""Stand-ins for Supabase Auth and for a plain OAuth2 token endpoint."""

from .auth import EMAIL, PASSWORD, Supabase
from .oauth2 import OAuth2

__all__ = ["EMAIL", "PASSWORD", "OAuth2", "Supabase"]
