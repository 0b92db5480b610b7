"""Thin clients of the outside world."""
