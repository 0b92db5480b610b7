"""Runs inside test pods, on Python 3.10 or later, with the standard library alone."""
