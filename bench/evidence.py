"""What collecting evidence costs a suite that does little but make requests."""

import re
import statistics

from tests.cluster.harness import REPO
from tests.cluster.suites import IMPORTS, config, logs

TESTS, REQUESTS = 20, 100
SUITE = f"""{IMPORTS}for (let i = 0; i < {TESTS}; i++) test(`t${{i}}`, async ({{ page }}) => {{
  await page.goto('http://127.0.0.1:3000/');
  await page.evaluate(async () => {{
    for (let n = 0; n < {REQUESTS}; n++) await (await fetch(`/200/${{n % 10}}/paid`)).json();
  }});
}});"""
# From the global setup to its teardown. The CPU time is that of all the pod's processes, the runner included.
CLOCKS = """const fs = require('fs');
const ticks = pid => fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').pop().split(' ').slice(11, 15);
const cpu = () => fs.readdirSync('/proc').filter(Number).flatMap(ticks).reduce((sum, each) => sum + each / 100, 0);
module.exports = () => {
  const [began, used] = [Date.now(), cpu()];
  return () => console.log(`took ${(Date.now() - began) / 1000} ${cpu() - used}`);
};"""
RULES = {
    "requests": [{"path": f"/200/{number}/{{state}}"} for number in range(1, 5)]
    + [{"path": "/200/0/{state}", "json": {"booking": {"state": "paid"}}}],
    "maxConsoleErrors": 0,
    "maxFailedRequests": 0,
    "maxErrorResponses": 0,
}


def _seconds(namespace, name, trace, **spec):
    server = "webServer: { command: 'node app.cjs', port: 3000 }"
    files = config(f"globalSetup: './clocks.cjs', use: {{ trace: '{trace}' }}, {server}") | {
        "a.spec.js": SUITE,
        "clocks.cjs": CLOCKS,
        "app.cjs": (REPO / "tests/cluster/evidence/app.cjs").read_text(),
    }
    run = namespace.run(files, name, workers=1, **spec)
    run.passes()
    return [float(each) for each in re.search(r"took (\S+) (\S+)", logs(run.artifacts())).groups()]


def collecting(namespace, count=3, traces=("retain-on-failure", "off")):
    for trace in traces:
        rounds = [
            _seconds(namespace, f"without-{trace}-{number}", trace)
            + _seconds(namespace, f"with-{trace}-{number}", trace, evidence=RULES)
            for number in range(count)
        ]
        wall, cpu, wall_with, cpu_with = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{TESTS * REQUESTS} requests, a tenth with their bodies read, trace {trace}, median of {count}: "
            f"{wall:.1f} s and {cpu:.1f} s of CPU without evidence, {wall_with:.1f} s and {cpu_with:.1f} s with it; "
            f"{(cpu_with - cpu) / (TESTS * REQUESTS) * 1000:.2f} ms of CPU for each request"
        )
