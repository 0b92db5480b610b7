"""The `testrun` command."""
