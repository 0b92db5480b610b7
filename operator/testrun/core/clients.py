"""Telling the clients of a public endpoint apart."""

import ipaddress
from collections.abc import Sequence


def address(peer: str, forwarded_for: Sequence[str], trusted_proxies: int) -> str:
    """Each proxy appends the address that it saw, so only that many from the right are not the client's own claim."""
    hops = [hop.strip() for header in forwarded_for for hop in header.split(",")] + [peer]
    try:
        client = ipaddress.ip_address(hops[max(0, len(hops) - 1 - trusted_proxies)])
    except ValueError:
        return peer
    if isinstance(client, ipaddress.IPv6Address):  # one client has a whole /64
        return str(client.ipv4_mapped or ipaddress.ip_network((int(client), 64), strict=False))
    return str(client)
