"""Measurements on the test cluster: `make bench`."""
