"""What each account may do on the server that mieds starts."""

import json
import re
import subprocess
from types import SimpleNamespace

import httpx
import pytest

from mieds.annotate import serve_labelstudio
from mieds.annotate.server.accounts import LEAD
from mieds.annotate.server.installing import ensure_installed
from mieds.annotate.server.serving import _SETTINGS

LIST_ROUTES = """
import json, sys
from django.conf import settings
from label_studio import server
sys.path.insert(0, server.LS_PATH)
settings.RQ_QUEUES = dict.fromkeys(settings.RQ_QUEUES, {"UNIX_SOCKET_PATH": "no-redis", "DB": 0})
server._setup_env()
from django.urls import get_resolver
from django.utils.regex_helper import normalize

def walk(patterns, start):
    for entry in patterns:
        path = start + normalize(entry.pattern.regex.pattern)[0][0]
        yield from walk(entry.url_patterns, path) if hasattr(entry, "url_patterns") else [path]

print(json.dumps(sorted(set(walk(get_resolver().url_patterns, "/")))))
"""
# All that answers an annotator who asks about somebody else's things. None of it names a project.
OPEN_TO_ALL = re.compile(
    r"GET /(|projects/|user/account/\w*|data/avatars/\w+|(api/)?version/)"
    r"|GET /api/(users/|ml/|label_links/|projects/(counts/)?)"
    r"|(GET|PATCH|PUT) /api/current-user/(whoami|token|product-tour|hotkeys/)"
)
PUBLIC = re.compile(
    r"/(static|react-app|dm|label-studio-frontend|sw"
    r"|favicon|health|logout|user/(log|sign)|heidi|api/token/refresh)"
)


@pytest.fixture
def work(studio, cli, windows):
    """A project, a task, an answer, a draft and a tab for each of a and b."""
    windows(24)
    cli("export-labelstudio", "--annotators", "a,b", "--overlap", 0)
    found = {}
    for name in "ab":
        project, (task, other, *_) = studio.projects()[name]["id"], studio.tasks(name)
        found[name] = SimpleNamespace(
            project=project,
            task=task["id"],
            answer=studio.submit(task, by=name)["id"],
            draft=studio.api("POST", f"tasks/{other['id']}/drafts", {"result": []}, by=name)["id"],
            view=studio.api("POST", "dm/views/", {"project": project, "data": {}}, by=name)["id"],
            user=studio.api("GET", "current-user/whoami", by=name)["id"],
        )
    return SimpleNamespace(**found)


def status(studio, method, path, body=None, by="a"):
    return studio.session(by).request(method, path, json=body).status_code


def test_every_route_of_the_server_is_closed_to_other_peoples_things(studio, work, tmp_path):
    environment = _SETTINGS | {"LABEL_STUDIO_BASE_DATA_DIR": str(tmp_path)}
    listed = subprocess.check_output(
        [ensure_installed(), "-I", "-c", LIST_ROUTES], env=environment, cwd=tmp_path
    )
    routes = [route for route in json.loads(listed.splitlines()[-1]) if not PUBLIC.match(route)]
    assert len(routes) > 150
    numbers = {"tasks": "task", "annotations": "answer", "drafts": "draft", "views": "view", "users": "user"}
    reached = []
    for route in routes:
        kind = next((numbers[part] for part in route.split("/") if part in numbers), "project")
        path = re.sub(r"%\(\w+\)s", str(getattr(work.b, "project" if "projects/%" in route else kind)), route)
        for method in "GET", "POST", "PATCH", "PUT", "DELETE":
            code = status(studio, method, path, None if method == "GET" else {})
            unrouted = code == 404 and "%(" in route and status(studio, "OPTIONS", path, by=LEAD) == 404
            if code != 403 and not unrouted and not OPEN_TO_ALL.fullmatch(f"{method} {path}"):
                reached.append((method, path, code))
    assert reached == []


def test_people_see_and_label_only_their_own_projects(studio, work):
    a, b = work.a, work.b
    for path in "projects/", "projects/counts/":
        seen = {project["id"] for project in studio.api("GET", path, by="a", page_size=100)["results"]}
        assert a.project in seen and b.project not in seen
    assert [user["id"] for user in studio.api("GET", "users/", by="a")] == [a.user]
    assert status(studio, "PATCH", f"/api/annotations/{a.answer}/", {"result": []}) == 200
    assert status(studio, "POST", f"/api/dm/actions?id=next_task&project={a.project}", {}) == 200
    everything = {"selectedItems": {"all": True, "excluded": []}}
    refused = [
        ("GET", f"/api/tasks?project={b.project}", None),
        ("GET", f"/api/tasks?project={a.project}&project={b.project}", None),
        ("GET", f"/api/tasks?view={b.view}", None),
        ("GET", f"/api/tasks?view={a.view}", {"project": b.project}),
        ("GET", "/api/dm/views/", {"project": a.project}),
        ("PATCH", f"/api/dm/views/{a.view}/", {"project": b.project}),
        ("PATCH", f"/api/annotations/{a.answer}/", {"task": b.task}),
        ("POST", f"/api/tasks/{a.task}/annotations/", {"result": [], "completed_by": b.user}),
        ("DELETE", f"/api/annotations/{a.answer}/", None),
        ("DELETE", f"/api/tasks/{a.task}/", None),
        ("POST", f"/api/dm/actions?id=delete_tasks&project={a.project}", everything),
        ("GET", f"/api/projects/{a.project}/export", None),
        ("POST", f"/api/projects/{a.project}/exports/", {}),
        ("POST", f"/api/projects/{a.project}/import", {}),
        ("PATCH", f"/api/projects/{a.project}/", {"title": "mine"}),
        ("DELETE", f"/api/projects/{a.project}/", None),
        ("GET", "/api/invite", None),
        ("POST", "/mieds/accounts", {"a@mieds.local": "my own password"}),
    ]
    assert [request for request in refused if status(studio, *request) != 403] == []
    token = {"Authorization": f"Token {studio.api('GET', 'current-user/token', by='a')['token']}"}
    codes = [
        httpx.get(f"{studio.url}/api/tasks/{own.task}/", headers=token, trust_env=False) for own in (a, b)
    ]
    assert [reply.status_code for reply in codes] == [200, 403]


def test_the_leads_look_at_a_stream_makes_nobody_skip_a_task(studio, work):
    looked_at = studio.api("GET", f"projects/{work.a.project}/next")["id"]
    assert studio.next_task("a")["id"] == looked_at


def test_no_export_outlives_its_pull_or_its_project(studio, work, cli):
    cli("pull-labelstudio")
    studio.api("POST", f"projects/{work.a.project}/exports/", {})
    studio.api("GET", f"projects/{work.a.project}/export")
    studio.api("DELETE", f"projects/{work.a.project}/")
    left = [path for path in (studio.folder / "data").rglob("*") if "export" in path.parts and path.is_file()]
    assert left == []


def test_a_login_can_be_handed_over_reset_and_disabled(studio, monkeypatch):
    def logs_in(handout):
        address, email, password = re.findall("：(.+)", handout)
        session = httpx.Client(base_url=address, trust_env=False)
        session.get("/user/login/")
        form = {"csrfmiddlewaretoken": session.cookies["csrftoken"], "email": email, "password": password}
        return session if session.post("/user/login/", data=form).is_redirect else None

    def change(**options):
        with serve_labelstudio("王五", **options) as serving:
            return serving.handouts["王五"].read_text("utf-8") if "王五" in serving.handouts else None

    monkeypatch.setenv("MIEDS_SERVER_DIR", str(studio.folder))
    first = change()
    assert studio.token not in first and studio.accounts["a"]["password"] not in first
    session = logs_in(first)
    second = change(reset="王五")
    assert session.get("/api/projects/").status_code == 401
    assert not logs_in(first) and (session := logs_in(second))
    assert change(disable="王五") is change() is None
    assert session.get("/api/projects/").status_code == 401 and not logs_in(second)
    assert logs_in(change(reset="王五"))


def test_in_the_browser_an_annotator_meets_no_refusal_until_they_stray(studio, work, browser):
    page, refused = browser.new_context(viewport={"width": 1366, "height": 768}).new_page(), []
    page.on("response", lambda reply: reply.status == 403 and refused.append(reply.url))
    page.goto(f"{studio.url}/user/login/")
    for field in "email", "password":
        page.fill(f"input[name={field}]", studio.accounts["a"][field])
    page.keyboard.press("Enter")
    page.locator(f"a[href^='/projects/{work.a.project}/data']").wait_for()
    assert page.locator(f"a[href^='/projects/{work.b.project}/']").count() == 0
    page.locator(f"a[href^='/projects/{work.a.project}/data']").click()
    page.get_by_text("Label All Tasks").click()
    page.get_by_role("button", name=re.compile("skip", re.IGNORECASE)).first.wait_for()
    assert refused == []
    page.goto(f"{studio.url}/projects/{work.b.project}/data")
    assert "只能标注分给自己的项目" in page.inner_text("body")
    page.context.close()
