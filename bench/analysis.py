"""Analyses a generated repository of 50,000 files: `python -m bench.analysis`. It needs no cluster."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES = 50_000
_BODY = "".join(f"export function step{n}(value: number) {{\n  return value * {n} + offset;\n}}\n" for n in range(40))
_PYTHON = "".join(f"def step{n}(value):\n    return value * {n}\n\n\n" for n in range(60))


def _files() -> dict[str, str]:
    files = {
        "package.json": json.dumps({"dependencies": {"next": "16", "express": "5", "@playwright/test": "1"}}),
        ".gitignore": "".join(f"*.made{n}\nbuild{n}/\n" for n in range(100)),
    }
    for n in range(1000):
        page = f"export default function Page() {{ return <h1>Page {n}</h1> }}\n"
        files[f"app/s{n % 40}/p{n}/page.tsx"] = f"import {{ step1 }} from '@/lib/m{n % 500}/f{n}'\n{_BODY}{page}"
    for n in range(500):
        visit = f"test('{n}', async ({{ page }}) => {{ await page.goto('/s{n % 40}/p{n}') }})\n"
        files[f"e2e/t{n}.spec.ts"] = "import { test } from '@playwright/test'\n" + visit * 10
    for n in range(200):
        views = "".join(f"@app.get('/v{n}/{each}')\ndef view{each}(): pass\n" for each in range(5))
        files[f"api/v{n}.py"] = f"app = FastAPI()\n{views}{_PYTHON}"
    for n in range(10_000):
        files[f"api/m{n % 100}/f{n}.py"] = _PYTHON
    for n in range(FILES - len(files)):
        files[f"lib/m{n % 500}/f{n}.ts"] = f"import {{ step2 }} from './f{n + 500}'\n{_BODY}"
    return files


def _timed(root: Path, *arguments: str) -> None:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    subprocess.run([Path(sys.executable).with_name("testrun"), *arguments], cwd=root, check=True, capture_output=True)
    wall, after = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"testrun {' '.join(arguments)}: {wall:.1f} s, {cpu:.1f} s of CPU")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root, files = Path(scratch), _files()
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        print(f"{len(files)} files, {sum(map(len, files.values())) / 1e6:.0f} MB")
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
        for command in ("init -q", "add .", "commit -qm all"):
            subprocess.run(["git", *identity, *command.split()], cwd=root, check=True)
        (root / "lib/m0/f1000.ts").write_text("")
        _timed(root, "analyze", "-o", "json")
        _timed(root, "analyze", "--base", "HEAD", "-o", "json")
        _timed(root, "suggest", "--base", "HEAD", "--provider", "offline")
        _timed(root, "generate", "--base", "HEAD", "--provider", "offline")


if __name__ == "__main__":
    main()
