"""The exit code: 0 for success, 1 for a run that Failed, and 2 for all else."""

import sys
from typing import Any

import typer


class CommandError(Exception):
    """With a message for the user."""


class RunFailedError(Exception):
    pass


def by_phase(phase: str | None) -> None:
    if phase != "Passed":
        raise RunFailedError if phase == "Failed" else typer.Exit(2)


class App(typer.Typer):
    """Python and Typer exit with 1 for much that is no test's fault."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except RunFailedError:
            sys.exit(1)
        except CommandError as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)
        except SystemExit as ending:
            if isinstance(ending.code, str):
                print(ending.code, file=sys.stderr)
            sys.exit(2 if ending.code else 0)
        except Exception as error:
            sys.__excepthook__(type(error), error, error.__traceback__)
            sys.exit(2)
