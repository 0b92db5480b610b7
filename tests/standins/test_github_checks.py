import pytest

NOTE = {"path": "a.spec.ts", "start_line": 3, "end_line": 3, "annotation_level": "failure", "message": "failed"}
BUTTON = {"label": "Re-run", "description": "Run again", "identifier": "rerun"}


def output(**fields):
    return {"output": {"title": "Tests", "summary": "Running"} | fields}


def test_life_of_a_check_run(api, repo, sha):
    url = api.post("/check-runs", json={"name": "e2e", "head_sha": sha}).json()["url"]
    api.patch(url, json={"status": "in_progress", **output(annotations=[NOTE] * 50)})
    api.patch(url, json={"conclusion": "failure", **output(summary="x" * 65535, annotations=[NOTE] * 50)})
    [run] = repo.check_runs
    assert run.history == [("queued", None), ("in_progress", None), ("completed", "failure")]
    assert len(run.times) == 3
    assert api.get(url).json()["output"]["annotations_count"] == 100
    assert len(api.get(f"{url}/annotations?page=4").json()) == 10


def test_bodies_that_github_refuses(api, repo, sha, violation):
    url = api.post("/check-runs", json={"name": "e2e", "head_sha": sha}).json()["url"]
    for body, text in [
        ({"colour": "red"}, "colour"),
        ({"details_url": None}, "details_url"),
        ({"status": "completed"}, "conclusion"),
        ({"status": "waiting"}, "status"),
        ({"completed_at": "2026-01-01T00:00:00Z"}, "conclusion"),
        ({"started_at": "2026-01-01T00:00:00"}, "date-time"),
        ({"conclusion": "stale"}, "stale"),
        ({"output": {"summary": "Running"}}, "title"),
        (output(summary="é" * 32768), "bytes"),
        (output(text="é" * 32768), "bytes"),
        (output(annotations=[NOTE] * 51), "too long"),
        (output(annotations=[NOTE | {"line": 1}]), "'line'"),
        (output(annotations=[NOTE | {"start_line": 0}]), "start at 1"),
        (output(annotations=[NOTE | {"end_line": 4, "start_column": 1}]), "one line"),
        (output(annotations=[NOTE | {"title": "x" * 256}]), "255"),
        (output(annotations=[NOTE | {"message": "x" * 65537}]), "bytes"),
        ({"actions": [BUTTON] * 4}, "too long"),
        ({"actions": [BUTTON | {"label": "x" * 21}]}, "label"),
    ]:
        violation(api.post("/check-runs", json={"name": "e2e", "head_sha": sha} | body), 422, text)
        violation(api.patch(url, json=body), 422, text)
    assert [run.history for run in repo.check_runs] == [[("queued", None)]]


def test_a_completed_run_stays_completed(api, sha, violation):
    url = api.post("/check-runs", json={"name": "e2e", "head_sha": sha, "conclusion": "success"}).json()["url"]
    violation(api.patch(url, json={"status": "in_progress"}), 422, "reopened")
    assert api.patch(url, json=output()).json()["status"] == "completed"


@pytest.mark.parametrize("unknown", ["f" * 40, "main"])
def test_unknown_commits(github, connect, api, unknown):
    assert api.post("/check-runs", json={"name": "e2e", "head_sha": unknown}).status_code == 422
    person = connect(github.personal_token(), "/repos/acme/shop")
    assert person.post(f"/statuses/{unknown}", json={"state": "pending"}).status_code == 422


def test_listing_check_runs(github, api, repo):
    [sha] = repo.register_commits(1)
    ids = [api.post("/check-runs", json={"name": name, "head_sha": sha}).json()["id"] for name in ("e2e", "e2e", "a")]

    def listed(**query):
        return [run["id"] for run in api.get(f"/commits/{sha}/check-runs", params=query).json()["check_runs"]]

    assert listed(check_name="e2e", app_id=github.app_id) == [ids[1]]
    assert listed(filter="all") == ids[::-1]
    assert listed(filter="all", per_page=2, page=2) == [ids[0]]
    assert listed(app_id=1) == []


def test_status_limits(github, connect, repo, sha, violation):
    person = connect(github.personal_token(), "/repos/acme/shop")

    def post(**body):
        return person.post(f"/statuses/{sha}", json={"state": "pending", "context": "e2e"} | body)

    violation(post(description="x" * 141), 422, "140")
    violation(post(description="\N{PARTY POPPER}"), 422, "4-byte")
    assert post(description="é" * 140).status_code == 201
    repo.statuses *= 999
    assert post(state="success").status_code == 201
    violation(post(context="E2E"), 422, "1000")
    assert person.get("/commits/heads/main/statuses").json()[0]["state"] == "success"
