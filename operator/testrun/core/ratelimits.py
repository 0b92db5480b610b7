"""Reading GitHub's rate limit answers."""

from collections.abc import Mapping


def wait_seconds(status: int, headers: Mapping[str, str], message: str, now: float, strikes: int) -> float | None:
    """How long to send nothing more, if at all. `strikes` counts the refusals in a row before this answer."""
    refused = status in (403, 429)
    if refused and (retry_after := headers.get("retry-after", "")).isdecimal():
        return float(retry_after)
    if headers.get("x-ratelimit-remaining") == "0" and (reset := headers.get("x-ratelimit-reset", "")).isdecimal():
        return max(0.0, float(reset) - now) + 1
    if status == 429 or (refused and "rate limit" in message.lower()):
        return 60.0 * (1 << min(strikes, 4))
    return None
