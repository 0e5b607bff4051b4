"""The private server, and the tokens of any server."""

import socket
import sys
from pathlib import Path

import httpx
import pytest

from mieds.annotate.server.serving import ensure_installed
from mieds.core.errors import MiedsError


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
    monkeypatch.setattr("mieds.annotate.server.serving._run", pip_fails)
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


def test_status_takes_no_other_folders_campaign_for_its_own(studio, run, windows, monkeypatch):
    windows()
    run("export-labelstudio", "--annotators", "a")
    Path("second").mkdir()
    monkeypatch.chdir("second")
    windows()
    standing = run("status")
    assert not standing["annotators"] and "export-labelstudio --by dialogue" in standing["next"]
