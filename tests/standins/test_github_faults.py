import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.standins.github import RateLimits


@pytest.mark.parametrize(
    ("github", "limit"),
    [
        ({"rate_limits": RateLimits(**{name: value})}, name)
        for name, value in {
            "per_hour": 2,
            "points_per_minute": 10,
            "content_per_minute": 2,
            "content_per_hour": 2,
        }.items()
    ],
    indirect=["github"],
)
def test_rate_limits(api, sha, violation, limit):
    first, _, third = (api.post("/check-runs", json={"name": "e2e", "head_sha": sha}) for _ in range(3))
    assert first.headers["x-ratelimit-used"] == "1"
    assert ("retry-after" in third.headers) != (third.headers["x-ratelimit-remaining"] == "0")
    violation(third, 403, limit)


@pytest.mark.parametrize("github", [{"rate_limits": RateLimits(concurrent=2)}], indirect=True)
def test_concurrency_limit(github, api, violation):
    github.latency = 0.5
    with ThreadPoolExecutor() as pool:
        responses = sorted(pool.map(api.get, ["/pulls"] * 3), key=lambda response: response.status_code)
    assert responses[1].status_code == 200
    violation(responses[2], 403, "concurrent")


def test_a_forced_limit_blames_only_the_impatient(github, api, violation):
    assert "x-ratelimit-limit" not in api.get("/pulls").headers
    github.faults.rate_limit("secondary", 0.9, status=429)
    assert api.get("/pulls").headers["retry-after"] == "1"
    assert github.violations == []
    violation(api.get("/pulls"), 429, "before the wait")
    time.sleep(1)
    assert api.get("/pulls").status_code == 200
    github.faults.rate_limit("primary", 30)
    headers = api.get("/pulls").headers
    assert headers["x-ratelimit-remaining"] == "0"
    assert int(headers["x-ratelimit-reset"]) == pytest.approx(time.time() + 30, abs=3)


def test_outage_and_failures(github, api):
    github.faults.start_outage()
    assert api.get("/pulls").status_code == 503
    github.faults.end_outage()
    github.faults.fail("GET .*/pulls$", 502, times=2)
    assert api.get("/commits/main").status_code == 200
    assert [api.get("/pulls").status_code for _ in range(3)] == [502, 502, 200]


def test_a_lost_response_is_still_applied(github, api, repo, sha):
    github.faults.lose_response("check-runs")
    api.get("/commits/main/check-runs")
    with pytest.raises(httpx.TransportError):
        api.post("/check-runs", json={"name": "e2e", "head_sha": sha})
    assert len(repo.check_runs) == 1
    assert (github.requests[-1].operation, github.requests[-1].status) == ("checks/create", None)
