"""Printing for programs."""

import json
import sys

from testrun.cli.options import Format


def document(value: object, output: Format) -> None:
    if output is Format.YAML:
        import yaml

        yaml.safe_dump(value, sys.stdout, sort_keys=False)
    else:
        print(json.dumps(value, indent=2))
