"""Small apps to analyse."""

import json
import subprocess

from testrun.suggest import providers
from testrun.suggest.advisor import Advisor
from testrun.suggest.analysis import analyze
from testrun.suggest.source import Source
from tests.runner.harness import write

IMPORTS = "import { test, expect } from '@playwright/test';\n"


def package(*names):
    return {"package.json": json.dumps({"dependencies": dict.fromkeys(names, "1")})}


SITE = package("next") | {
    "app/page.tsx": "export default function Home() { return <h1>Home</h1> }",
    "app/about/page.tsx": "export default function About() { return <h1>About us</h1> }",
    "app/cart/page.tsx": "import { Sum } from '@/parts/sum'\nexport default () => <main><h1>Cart</h1><Sum /></main>",
    "app/items/[id]/page.tsx": "export default function Item() { return <h1>{name}</h1> }",
    "parts/sum.tsx": "import { price } from './price'\nexport const Sum = () => <b>{price()}</b>",
    "parts/price.ts": "export const price = () => 1",
    "e2e/home.spec.ts": IMPORTS + "test('Home', async ({ page }) => {\n  await page.goto('/');\n});\n",
}


def analysed(folder, files, changed=None):
    write(folder, files)
    return analyze(Source(folder), changed)


def advisor(folder, files, changed=None, target=None):
    write(folder, files)
    source = Source(folder)
    return Advisor(source, analyze(source, changed), providers.choose(), target)


def git(folder, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, "-C", folder, *args], check=True, capture_output=True)


def ideas(*routes):
    each = [{"route": route, "title": f"Try {route}", "reason": "Why not.", "steps": ["Open it"]} for route in routes]
    return {"summary": "Little is tested.", "suggestions": each}
