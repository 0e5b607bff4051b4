"""Running a private Label Studio: its own environment, closed sign-up, accounts and no telemetry."""

import os
import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from importlib.resources import files
from pathlib import Path

import platformdirs

from mieds.annotate.labelstudio.campaign import split_names
from mieds.annotate.labelstudio.client import (
    SECRETS_FILE,
    Client,
    LocalServer,
    connect,
    is_loopback,
    load_local_server,
    save_local_server,
    server_folder,
)
from mieds.annotate.labelstudio.projects import account_emails
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.writing import write_bytes

VERSION = "1.23.2"

_BEGUN, _DONE = "mieds-installing", "mieds-installed"


def ensure_installed(folder: Path | None = None, requirement: str = f"label-studio=={VERSION}") -> Path:
    """The environment's Python. An install that was cut short is begun again."""
    folder = folder or platformdirs.user_cache_path("mieds") / f"label-studio-{VERSION}"
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if (folder / _DONE).exists() and python.exists():
        return python
    log.info("Installing Label Studio %s in %s (about 1 GB, once).", VERSION, folder)
    if (folder / _BEGUN).exists() or not python.exists():
        _run([sys.executable, "-m", "venv", "--clear", str(folder)])
    (folder / _BEGUN).touch()
    _run([str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", requirement])
    (folder / _BEGUN).replace(folder / _DONE)
    return python


def _run(command: list[str]) -> None:
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    if done.returncode:
        cause = " ".join(done.stdout.strip().splitlines()[-2:])
        raise MiedsError(
            f"Could not install Label Studio: {cause} Check the network and free space, and run this again. "
            "pip takes a mirror from PIP_INDEX_URL."
        )


DOMAIN = "mieds.local"


def email_of(name: str) -> str:
    """The address to log in with. Label Studio wants one, in ASCII, but never sends mail to it."""
    name = name.casefold()
    if re.fullmatch(r"[\w+-]+(\.[\w+-]+)*(@[a-z\d-]+(\.[a-z\d-]+)+)?", name, re.ASCII):
        return name if "@" in name else f"{name}@{DOMAIN}"
    return f"u{blake2b(name.encode(), digest_size=3).hexdigest()}@{DOMAIN}"


def sign_up(client: Client, email: str, password: str) -> None:
    import httpx

    invitation = client.call(client.sdk.organizations.reset_token).token
    address = f"{client.url}/user/signup/?token={invitation}"
    try:
        with httpx.Client(trust_env=False, timeout=client.timeout) as browser:
            browser.get(address)
            form = {
                "csrfmiddlewaretoken": browser.cookies.get("csrftoken"),
                "email": email,
                "password": password,
            }
            accepted = browser.post(address, data=form).is_redirect
    except httpx.HTTPError:
        accepted = False
    if not accepted:
        raise MiedsError(f"{client.url}: could not make an account for {email}. Try again, or another name.")


LEAD = "mieds-lead"
DEFAULT_PORT = 8080
START_SECONDS = 900

_SETTINGS = {
    "DJANGO_SETTINGS_MODULE": "label_studio.core.settings.label_studio",
    "NO_PROXY": "*",
    # Label Studio reads a setting with this prefix first, so the user's shell cannot undo these.
    **{
        f"LABEL_STUDIO_{name}": value
        for name, value in {
            "DJANGO_DB": "sqlite",
            "DEBUG": "false",
            "HOST": "",
            "DISABLE_SIGNUP_WITHOUT_LINK": "true",
            "CORS_ALLOW_ALL_ORIGINS": "false",
            "COLLECT_ANALYTICS": "false",
            "SENTRY_DSN": "",
            "FRONTEND_SENTRY_DSN": "",
            "LATEST_VERSION_CHECK": "false",
            "FEATURE_FLAGS_OFFLINE": "true",
            # `mieds assist` listens on loopback, which Label Studio refuses to call unless both are off.
            "ML_BLOCK_LOCAL_IP": "false",
            "SSRF_PROTECTION_ENABLED": "false",
        }.items()
    },
}


@dataclass(frozen=True)
class Serving:
    url: str
    logins: dict[str, str]  # each name's email
    passwords: Path
    process: "subprocess.Popen[bytes] | None" = field(repr=False)  # None if it was running already


@contextmanager
def serve_labelstudio(
    annotators: str | Sequence[str] = (), port: int | None = None, host: str = "127.0.0.1"
) -> Iterator[Serving]:
    """Run the server for the length of the block, installing it first if need be.

    If it is running already, accounts are added and it is left running. Its data and passwords are kept in
    the user's data folder, or in the one that MIEDS_SERVER_DIR names.
    """
    names = split_names(annotators)
    folder = server_folder()
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / SECRETS_FILE).exists() and any(folder.iterdir()):
        raise MiedsError(f"{folder}: holds other files. Name an empty folder in MIEDS_SERVER_DIR.")
    folder.chmod(0o700)
    server = load_local_server() or LocalServer("", secrets.token_hex(20), {LEAD: _new_account(LEAD)})
    if server.url and _answers(server):
        yield _with_accounts(server, names, None)
        return
    port = _free_port(host, port)
    python = ensure_installed()
    server = replace(server, url=f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}")
    save_local_server(server)
    process = _launch(python, folder, server, host, port)
    try:
        _await_start(process, server, folder)
        yield _with_accounts(server, names, process)
    finally:
        process.terminate()
        process.communicate()
        # Another program may take the port, and must not be sent the token or patients' text.
        save_local_server(replace(load_local_server() or server, url=""))


def _new_account(name: str) -> dict[str, str]:
    return {"email": email_of(name), "password": secrets.token_urlsafe(12)}


def _free_port(host: str, wanted: int | None) -> int:
    """Label Studio would move to another port in silence."""
    for port in [wanted] if wanted is not None else range(DEFAULT_PORT, DEFAULT_PORT + 100):
        try:
            with socket.create_server((host, port)) as listener:
                return int(listener.getsockname()[1])
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
    raise MiedsError(f"Cannot listen on {host}:{port} ({cause}). Choose another with --port or --host.")


def _launch(
    python: Path, folder: Path, server: LocalServer, host: str, port: int
) -> "subprocess.Popen[bytes]":
    script = folder / "launch.py"
    write_bytes(script, (files(__package__) / "templates" / "launch.py.txt").read_bytes())
    own = {
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder / "data"),
        "LABEL_STUDIO_DATABASE_NAME": str(folder / "data" / "label_studio.sqlite3"),
        "LABEL_STUDIO_USERNAME": server.accounts[LEAD]["email"],
        "LABEL_STUDIO_PASSWORD": server.accounts[LEAD]["password"],
        "LABEL_STUDIO_USER_TOKEN": server.token,
        "LABEL_STUDIO_ALLOWED_HOSTS": f"localhost,127.0.0.1,{host}" if is_loopback(host) else "*",
    }
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LABEL_STUDIO_")}
    command = [
        str(python),
        "-I",
        "-X",
        "utf8",
        str(script),
        "start",
        "--no-browser",
        "--enable-legacy-api-token",
    ]
    log.info(
        "Starting Label Studio%s.", "" if (folder / "data").exists() else "; the first start takes a minute"
    )
    with (folder / "server.log").open("wb") as output:
        return subprocess.Popen(
            [*command, "--internal-host", host, "--port", str(port)],
            cwd=folder,
            env=inherited | _SETTINGS | own,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
        )


def _answers(server: LocalServer) -> bool:
    try:
        with connect(server.url, server.token) as client:
            client.call(client.sdk.users.whoami)
    except MiedsError:
        return False
    return True


def _await_start(process: "subprocess.Popen[bytes]", server: LocalServer, folder: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not _answers(server):
        if process.poll() is not None or time.monotonic() > deadline:
            raise MiedsError(
                f"Label Studio did not start. The cause is at the end of {folder / 'server.log'}."
            )
        time.sleep(0.5)


def _with_accounts(
    server: LocalServer, names: Sequence[str], process: "subprocess.Popen[bytes] | None"
) -> Serving:
    with connect(server.url, server.token) as client:
        existing = set(account_emails(client).values())
        known = {account["email"] for account in server.accounts.values()} | existing
        accounts = server.accounts | {
            name: _new_account(name) for name in names if email_of(name) not in known
        }
        # Saved first: an account whose password was lost could never be used.
        save_local_server(replace(server, accounts=accounts))
        for account in accounts.values():
            if account["email"] not in existing:
                sign_up(client, account["email"], account["password"])
    logins = {name: account["email"] for name, account in accounts.items()}
    return Serving(server.url, logins, server_folder() / SECRETS_FILE, process)
