"""A front-end project's lockfile, of about 900 packages: `python -m bench.packages` makes it, and prints where."""

import json
import subprocess
from pathlib import Path

FOLDER = Path(__file__).parents[1] / ".cache" / "bench-packages"
_WANTED = {
    "@babel/core": "7.26.0",
    "@babel/preset-env": "7.26.0",
    "@playwright/test": "1.66.1",
    "eslint": "8.57.1",
    "eslint-plugin-import": "2.31.0",
    "jest": "29.7.0",
    "postcss-cli": "11.0.0",
    "prettier": "3.3.3",
    "stylelint": "16.10.0",
    "typescript": "5.6.3",
    "webpack": "5.96.1",
    "webpack-dev-server": "5.1.0",
}


def files():
    return {name: (FOLDER / name).read_text() for name in ("package.json", "package-lock.json")}


def count():
    return len(json.loads(files()["package-lock.json"])["packages"]) - 1


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / "package.json").write_text(json.dumps({"private": True, "devDependencies": _WANTED}))
    command = ["npm", "install", "--package-lock-only", "--omit-lockfile-registry-resolved", "--no-audit", "--silent"]
    subprocess.run(command, cwd=FOLDER, check=True)
    print(FOLDER)
