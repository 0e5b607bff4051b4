"""A real Label Studio for the whole session, people who use it, and a proxy that makes it fail."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from mieds.annotate.labelstudio.campaign import campaign_name
from mieds.annotate.labelstudio.forms import to_result
from mieds.annotate.labelstudio.tasks import read_window
from mieds.annotate.server.accounts import LEAD, load_local_server, server_folder
from mieds.annotate.server.serving import serve_labelstudio
from mieds.schemas.parquet import write_table
from mieds.schemas.table import Kind, Table


class Studio:
    """Speaks to the server in plain HTTP, so that mieds is not checked against itself."""

    def __init__(self):
        self.folder, local = server_folder(), load_local_server()
        self.url, self.token, self.accounts = local.url, local.token, local.accounts
        self._sessions = {}

    def session(self, name=LEAD):
        if name not in self._sessions:
            session = self._sessions[name] = httpx.Client(base_url=self.url, timeout=300, trust_env=False)
            session.get("/user/login/")
            form = {"csrfmiddlewaretoken": session.cookies["csrftoken"], **self.accounts[name]}
            assert session.post("/user/login/", data=form).is_redirect
        return self._sessions[name]

    def api(self, method, path, body=None, by=LEAD, **query):
        reply = self.session(by).request(method, f"/api/{path}", json=body, params=query)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def account(self, name):
        return self.api("GET", "current-user/whoami", by=name)["id"]

    def projects(self, review=False):
        """The projects of the current folder's campaign, by person; of its second unit, as `a 整段`."""
        found = self.api("GET", "projects/", title=campaign_name(Path()), include="id,title,model_version")
        titled = [(p["title"].split(" · "), p) for p in found["results"]]
        chosen = [
            (" ".join([name.removesuffix(" 审核"), *unit]), p)
            for (name, _, *unit), p in titled
            if name.endswith(" 审核") == review
        ]
        assert len(dict(chosen)) == len(chosen), "somebody has two projects"
        return dict(chosen)

    def tasks(self, name, review=False):
        project = self.projects(review)[name]["id"]
        found = self.api("GET", "tasks/", project=project, page_size=10_000, include="id,data")
        return sorted(found["tasks"], key=lambda task: task["id"])

    def holders(self):
        """Who has each window; a person who has it twice is named twice."""
        holders = {}
        for name in sorted(self.projects()):
            for task in self.tasks(name):
                holders.setdefault(read_window(task["data"]).key, []).append(name)
        return holders

    def next_task(self, name):
        """What the labelling stream shows this person."""
        return self.api("GET", f"projects/{self.projects()[name]['id']}/next", by=name.split()[0])

    def submit(self, task, labels=(), by=LEAD, **fields):
        annotation = {"result": to_result(labels), "lead_time": 4.0} | fields
        return self.api("POST", f"tasks/{task['id']}/annotations/", annotation, by=by)

    def submit_all(self, name, labels_of):
        """Answer all of a person's tasks under their account.

        One request each would take minutes, so the tasks are imported again with their answers.
        """
        project, account = self.projects()[name]["id"], {"email": self.accounts[name]["email"]}
        answered = [
            {"data": data, "annotations": [{"completed_by": account, "result": to_result(labels)}]}
            for data, labels in ((t["data"], labels_of(read_window(t["data"]))) for t in self.tasks(name))
        ]
        everything = {"selectedItems": {"all": True, "excluded": []}}
        self.api("POST", "dm/actions", everything, id="delete_tasks", project=project)
        self.api("POST", f"projects/{project}/import", answered)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """To skip the slow first start, name the folder of a server kept for tests in MIEDS_TEST_SERVER_DIR."""
    folder = os.environ.get("MIEDS_TEST_SERVER_DIR") or str(tmp_path_factory.mktemp("server"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MIEDS_SERVER_DIR", folder)
        with serve_labelstudio("a,b,c,张三", port=0):
            studio = Studio()
            patch.undo()
            yield studio
            patch.setenv("MIEDS_SERVER_DIR", folder)


@pytest.fixture(autouse=True)
def no_project_is_left(request):
    """Every command lists the server's projects, so each one left would slow all later tests."""
    server = request.getfixturevalue("server") if "server" in request.fixturenames else None
    yield
    for project in server.api("GET", "projects/", include="id", page_size=100)["results"] if server else ():
        server.api("DELETE", f"projects/{project['id']}/")


@pytest.fixture
def studio(server, cli, monkeypatch):
    """The server as one that somebody else started: the commands know only its address and a token."""
    monkeypatch.setenv("LABEL_STUDIO_URL", server.url)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", server.token)
    return server


@pytest.fixture
def windows(cli, sample):
    """Write the first `count` sample windows, or the given ones, as windows.parquet."""

    def write(count=12, ontology=sample.ontology, given=None):
        chosen = given or sample.windows[:count]
        blank = [window._replace(labels=None) for window in chosen]
        write_table(Table.from_windows(Kind.WINDOWS, blank, ontology), "windows.parquet")
        return chosen

    return write


@pytest.fixture
def run(cli):
    """A command's result as JSON."""
    return lambda *arguments: json.loads(cli(*arguments, "--json").stdout)


class Proxy(ThreadingHTTPServer):
    """Passes requests on, except that the one chosen by `fail` meets a fault."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Relay)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream = httpx.Client(base_url=target, timeout=300, trust_env=False)
        self.arrived, self.release, self.delivered = (threading.Event() for _ in range(3))
        self.fail(None)

    def fail(self, fault, when="", skip=0):
        """The fault strikes the first request after `skip` others whose method and path hold `when`."""
        self.fault, self.when, self.skip, self.seen = fault, when, skip, []

    def fault_for(self, line):
        self.seen.append(line)
        return (
            self.fault
            if self.when in line and sum(self.when in s for s in self.seen) == self.skip + 1
            else None
        )


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = proxy.fault_for(f"{self.command} {self.path}")
        if fault == "refused":
            return self.reply(503, b"busy")
        if fault == "forbidden":
            return self.reply(403, b'{"detail": "The provided URL was not valid."}')
        if fault == "old":
            return self.reply(200, b'{"release": "1.13.1"}')
        if fault == "queued":
            proxy.queue = [(self.path, body), "in_progress"]
            return self.reply(201, b'{"import": 7}')
        if "/imports/7/" in self.path:
            return self.reply(200, json.dumps(self.queued_import()).encode())
        if fault == "late":
            proxy.release.wait(120)
        headers = {
            name: self.headers[name] for name in ("Authorization", "Content-Type") if name in self.headers
        }
        reply = proxy.upstream.request(self.command, self.path, content=body, headers=headers)
        if fault == "late":
            return proxy.delivered.set()
        if fault == "silent":
            proxy.arrived.set()
            return proxy.release.wait(120)
        if fault == "504":
            return self.reply(504, b"<html>Gateway Timeout</html>")
        if fault == "cut":
            return self.reply(
                reply.status_code, reply.content[: len(reply.content) // 2], len(reply.content) + 1
            )
        if fault == "one short":
            return self.reply(reply.status_code, json.dumps(reply.json()[:-1]).encode())
        return self.reply(reply.status_code, reply.content)

    do_GET = do_POST = do_PATCH = do_DELETE = relay

    def queued_import(self):
        """As the paid edition has it: not done when first asked, and then ending as `proxy.ending` says."""
        proxy = self.server
        if len(proxy.queue) > 1 or proxy.ending in ("failed", "in_progress"):
            return {"status": proxy.queue.pop() if len(proxy.queue) > 1 else proxy.ending}
        if proxy.ending == "short":
            return {"status": "completed", "task_count": 0}
        path, body = proxy.queue[0]
        headers = {"Authorization": self.headers["Authorization"], "Content-Type": "application/json"}
        return proxy.upstream.post(path, content=body, headers=headers).json() | {"status": "completed"}

    def reply(self, status, body, length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def proxy(studio, monkeypatch):
    with Proxy(studio.url) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("LABEL_STUDIO_URL", proxy.url)
        yield proxy
        proxy.release.set()
        proxy.shutdown()
