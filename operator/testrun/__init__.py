"""Runs Playwright suites on Kubernetes."""
