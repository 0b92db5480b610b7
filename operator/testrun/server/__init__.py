"""The operator's HTTP endpoints."""
