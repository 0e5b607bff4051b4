"""The private server, and the tokens of any server."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import psutil
import pytest

from mieds.annotate import serve_labelstudio
from mieds.annotate.server.installing import ensure_installed
from mieds.core.errors import MiedsError

SERVE = [sys.executable, "-m", "mieds", "serve-labelstudio", "--port", "0", "--json", "--annotators"]


@pytest.fixture
def own_server(server, monkeypatch):
    monkeypatch.setenv("MIEDS_SERVER_DIR", str(server.folder))
    return server


def test_commands_find_the_server_and_write_no_secret(own_server, cli, windows):
    windows(2)
    said = cli("serve-labelstudio", "--annotators", "Dr Li").output
    said += cli("export-labelstudio", "--annotators", "Dr Li").output + cli("pull-labelstudio").output
    written = b"".join(path.read_bytes() for path in Path().iterdir()) + said.encode()
    assert "Dr Li" in said and own_server.url in said
    assert own_server.token.encode() not in written
    assert own_server.accounts["a"]["password"].encode() not in written


def test_work_for_somebody_without_an_account_is_pointed_out(own_server, cli, windows):
    windows(18)
    said = cli("export-labelstudio", "--annotators", "a,wnag").stderr
    assert "wnag cannot log in yet" in said and "\na cannot" not in f"\n{said}"


def test_only_the_user_can_read_the_secrets(server):
    assert server.folder.stat().st_mode & 0o777 == 0o700
    assert (server.folder / "accounts.json").stat().st_mode & 0o777 == 0o600


def test_sign_up_is_closed_and_the_page_reports_to_nobody(server):
    with httpx.Client(base_url=server.url, trust_env=False) as stranger:
        page = stranger.get("/user/signup/")
        form = {
            "email": "x@example.com",
            "password": "long enough",
            "csrfmiddlewaretoken": page.cookies["csrftoken"],
        }
        assert stranger.post("/user/signup/", data=form).status_code == 403
    page = server.session("a").get("/projects/").text
    assert "sentry.io" not in page and "collect_analytics: false" in page
    # Not the real path, which would call out if the block were missing.
    assert server.session("a").get("/heidi-tips-blocked").json() == {}
    assert server.url.startswith("http://127.0.0.1:")


def test_the_saved_token_goes_to_no_other_address(own_server, proxy, cli, monkeypatch):
    monkeypatch.delenv("LABEL_STUDIO_API_KEY")
    assert "the token is missing" in cli("status", fails=True).stderr
    assert proxy.seen == []


def test_two_starts_give_one_server_and_a_kill_leaves_no_blank_form(
    server, run, windows, tmp_path, monkeypatch
):
    monkeypatch.setenv("MIEDS_SERVER_DIR", str(tmp_path / "server"))
    with ExitStack() as started:
        # A second terminal, while the first is starting.
        both = [
            started.enter_context(subprocess.Popen([*SERVE, name], stdout=subprocess.PIPE)) for name in "ab"
        ]
        for process in both:
            started.callback(process.kill)
        assert len({json.loads(process.stdout.readline())["url"] for process in both}) == 1
        studio = type(server)()
        windows(9)
        run("export-labelstudio", "--by", "dialogue", "--annotators", "a")
        stored = studio.api("GET", f"tasks/{studio.tasks('a')[0]['id']}/")["predictions"][0]["model_version"]
        deadline = time.monotonic() + 120
        while studio.projects()["a"]["model_version"] == stored:
            assert time.monotonic() < deadline, "the suggestions never started"
            time.sleep(0.5)
        [django] = [child for p in both if p.poll() is None for child in psutil.Process(p.pid).children()]
    psutil.wait_procs([django], timeout=10)

    with serve_labelstudio(port=0):
        studio = type(server)()
        assert [shown["model_version"] for shown in studio.next_task("a")["predictions"]] == [stored]
        assert studio.api("GET", "webhooks/", project=studio.projects()["a"]["id"]) == []


def test_a_busy_port_is_refused(cli):
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "--port" in cli("serve-labelstudio", "--port", other.getsockname()[1], fails=True).stderr


def test_an_install_that_failed_does_not_count(tmp_path, monkeypatch):
    def pip_fails(command):
        commands.append(command)
        (tmp_path / "bin").mkdir(exist_ok=True)
        (tmp_path / "bin/python").touch()
        if "pip" in command and len(commands) == 2:
            raise MiedsError("no network")

    commands = []
    monkeypatch.setattr("mieds.annotate.server.installing._run", pip_fails)
    with pytest.raises(MiedsError):
        ensure_installed(tmp_path)
    for _ in range(2):
        ensure_installed(tmp_path)
    assert [command[2] for command in commands] == ["venv", "pip", "venv", "pip"]
    assert commands[2][:4] == [sys.executable, "-m", "venv", "--clear"]


def test_tokens_that_work_and_tokens_that_do_not(studio, cli, run, windows):
    def refusal(token):
        [line] = cli("status", "--token", token, fails=True).stderr.splitlines()
        assert token not in line
        return line

    windows(2)
    personal = studio.api("POST", "token/")["token"]
    try:
        pasted = f"{studio.url}/projects/?page=1"
        assert (
            run("export-labelstudio", "--annotators", "a", "--url", pasted, "--token", personal)["new"] == 2
        )
        assert run("status", "--token", studio.token)["annotators"][0]["left"] == 2
        assert "wrong, expired or disabled" in refusal("0123456789abcdef")
        studio.api("POST", "jwt/settings", {"api_tokens_enabled": True, "legacy_api_tokens_enabled": False})
        assert "legacy tokens are disabled" in refusal(studio.token)
    finally:
        studio.api("POST", "jwt/settings", {"api_tokens_enabled": True, "legacy_api_tokens_enabled": True})
        studio.api("POST", "token/blacklist/", {"refresh": personal})
    assert "wrong, expired or disabled" in refusal(personal)


def test_a_folder_with_its_own_dialogues_takes_no_other_folder_s_campaign(
    studio, cli, run, windows, monkeypatch
):
    windows()
    name = run("export-labelstudio", "--annotators", "a")["campaign"]
    Path("second").mkdir()
    monkeypatch.chdir("second")
    assert run("status")["campaign"] == name  # the only one, and nothing here that it could be mixed with
    windows()
    standing = run("status")
    assert not standing["annotators"] and "export-labelstudio --by dialogue" in standing["next"]
    for command in ["pull-labelstudio"], ["assist"], ["export-labelstudio", "--hand-over", "a"]:
        assert f"--campaign with one of: {name}" in cli(*command, fails=True).stderr
    assert [path.name for path in Path().glob("[!.]*")] == ["windows.parquet"]
    run("pull-labelstudio", "--campaign", name)
    assert run("pull-labelstudio")["campaign"] == run("status")["campaign"] == name
