"""Running a private Label Studio: its own environment, closed sign-up, accounts and no telemetry."""

import os
import platform
import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from mieds.annotate.labelstudio.campaign import split_names
from mieds.annotate.labelstudio.client import (
    SECRETS_FILE,
    LocalServer,
    connect,
    is_loopback,
    load_local_server,
    save_local_server,
    server_folder,
)
from mieds.annotate.server.launcher.logins import ACCOUNTS_PATH
from mieds.annotate.server.launcher.logins import email_of as email_of
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.reading import read_text
from mieds.core.writing import atomic_file, locked, write_bytes

VERSION = "1.23.2"
NEWEST_PYTHON = (3, 13)

_BEGUN, _DONE = "mieds-installing", "mieds-installed"


def ensure_installed(folder: Path | None = None, requirement: str = f"label-studio=={VERSION}") -> Path:
    """The environment's Python. An install that was cut short is begun again."""
    folder = folder or platformdirs.user_cache_path("mieds") / f"label-studio-{VERSION}"
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if (folder / _DONE).exists() and python.exists():
        return python
    if sys.version_info[:2] > NEWEST_PYTHON:
        raise MiedsError(
            f"Label Studio {VERSION} cannot be installed on Python {platform.python_version()}, for which "
            f"its numpy has no wheel. Install mieds with Python 3.11 to 3.{NEWEST_PYTHON[1]}."
        )
    with locked(folder):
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


LEAD = "mieds-lead"
DEFAULT_PORT = 8080
START_SECONDS = 900
_ADDRESS_FILE = "address.txt"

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
    passwords: Path  # the lead's own file, with the token
    handouts: dict[str, Path]  # for each person, a file with their login alone
    disabled: list[str]
    process: "subprocess.Popen[bytes] | None" = field(repr=False)  # None if it was running already
    token: str = field(repr=False)  # the lead's


@contextmanager
def serve_labelstudio(
    annotators: str | Sequence[str] = (),
    port: int | None = None,
    host: str = "127.0.0.1",
    *,
    reset: str | Sequence[str] = (),
    disable: str | Sequence[str] = (),
) -> Iterator[Serving]:
    """Run the server for the length of the block, installing it first if need be.

    If it is running already, its accounts are changed and it is left running. `reset` gives people a new
    password, and `disable` shuts them out until they are reset; their answers stay. The data and passwords
    are kept in the user's data folder, or in the one that MIEDS_SERVER_DIR names.
    """
    names = split_names(annotators), split_names(reset), split_names(disable)
    folder = server_folder()
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / SECRETS_FILE).exists() and any(folder.iterdir()):
        raise MiedsError(f"{folder}: holds other files. Name an empty folder in MIEDS_SERVER_DIR.")
    folder.chmod(0o700)
    server = load_local_server() or LocalServer("", secrets.token_hex(20), {LEAD: _new_account(LEAD)})
    if answers(server):
        yield _with_accounts(server, *names, None, None)
        return
    port = _free_port(host, port, folder / _ADDRESS_FILE)
    python = ensure_installed()
    server = replace(server, url=f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}")
    save_local_server(server)
    process = _launch(python, folder, server, host, port)
    try:
        _await_start(process, server, folder)
        yield _with_accounts(
            server,
            *names,
            process,
            server.url.replace("127.0.0.1", socket.gethostname()) if host == "0.0.0.0" else server.url,
        )
    finally:
        process.terminate()
        process.communicate()
        # Another program may take the port, and must not be sent the token or patients' text.
        save_local_server(replace(load_local_server() or server, url=""))


def _new_account(name: str) -> dict[str, str]:
    return {"email": email_of(name), "password": secrets.token_urlsafe(12)}


def _free_port(host: str, wanted: int | None, last_address: Path) -> int:
    """Label Studio would move to another port in silence. The last one is in people's bookmarks."""
    last = [urlsplit(read_text(last_address)).port or DEFAULT_PORT] if last_address.is_file() else []
    for port in [wanted] if wanted is not None else [*last, *range(DEFAULT_PORT, DEFAULT_PORT + 100)]:
        try:
            with socket.create_server((host, port)) as listener:
                return int(listener.getsockname()[1])
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
    raise MiedsError(f"Cannot listen on {host}:{port} ({cause}). Choose another with --port or --host.")


def _launch(
    python: Path, folder: Path, server: LocalServer, host: str, port: int
) -> "subprocess.Popen[bytes]":
    start = "import sys; sys.path.append(sys.argv.pop(1)); from launcher.launch import main; main()"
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
        "-B",
        "-c",
        start,
        str(Path(__file__).parent),
        "start",
        "--no-browser",
        "--enable-legacy-api-token",
    ]
    log.info(
        "Starting Label Studio%s.",
        "" if (folder / "data").exists() else "; the first start may take a minute",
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


def answers(server: LocalServer) -> bool:
    if not server.url:
        return False
    try:
        with connect(server.url, server.token) as client:
            client.call(client.sdk.users.whoami)
    except MiedsError:
        return False
    return True


def _await_start(process: "subprocess.Popen[bytes]", server: LocalServer, folder: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not answers(server):
        if process.poll() is not None or time.monotonic() > deadline:
            raise MiedsError(
                f"Label Studio did not start. The cause is at the end of {folder / 'server.log'}."
            )
        time.sleep(0.5)


def _with_accounts(
    server: LocalServer,
    names: Sequence[str],
    reset: Sequence[str],
    disable: Sequence[str],
    process: "subprocess.Popen[bytes] | None",
    address: str | None,
) -> Serving:
    """`address` is the one that other computers use, if the server has just been started."""
    folder = server_folder()
    with locked(folder / SECRETS_FILE):
        server, active = load_local_server() or server, _change_accounts(server, {})
        accounts, name_of = dict(server.accounts), {a["email"]: name for name, a in server.accounts.items()}
        for name in *reset, *disable:
            if email_of(name) not in active.keys() - {email_of(LEAD)}:
                others = ", ".join(accounts.keys() - {LEAD}) or "none yet"
                raise MiedsError(
                    f"{name} has no annotator's account to reset or disable. There are: {others}."
                )
        for name in *(name for name in names if email_of(name) not in {*name_of, *active}), *reset:
            accounts[name_of.setdefault(email_of(name), name)] = _new_account(name)
        # Saved first: an account whose password was lost could never be used.
        save_local_server(replace(server, accounts=accounts))
        renewed = set(map(email_of, reset))
        changes: dict[str, str | None] = {
            a["email"]: a["password"]
            for a in accounts.values()
            if a["email"] in renewed or a["email"] not in active
        }
        active = _change_accounts(server, changes | dict.fromkeys(map(email_of, disable)))
        working = {name: account for name, account in accounts.items() if active[account["email"]]}
        handouts = _write_handouts(folder / "logins", working, address)
    logins = {name: account["email"] for name, account in accounts.items()}
    disabled = [name for name in accounts if name not in working]
    return Serving(server.url, logins, folder / SECRETS_FILE, handouts, disabled, process, server.token)


def _change_accounts(server: LocalServer, passwords: Mapping[str, str | None]) -> dict[str, bool]:
    """Set passwords, where None disables. Returns every account's address, and whether it may log in."""
    import httpx

    headers = {"Authorization": f"Token {server.token}"}
    try:
        reply = httpx.post(
            server.url + ACCOUNTS_PATH, json=passwords, headers=headers, trust_env=False, timeout=300
        )
        if reply.is_client_error:
            raise MiedsError(
                f"{server.url}: an older mieds started it, without roles. Stop it, and start it again."
            )
        return dict(reply.raise_for_status().json())
    except httpx.HTTPError as error:
        raise MiedsError(f"{server.url}: could not change the accounts. Run the command again.") from error


def _write_handouts(
    folder: Path, accounts: Mapping[str, Mapping[str, str]], address: str | None
) -> dict[str, Path]:
    """A file for each person that can be sent on as it is. Those of disabled accounts go."""
    remembered = folder.with_name(_ADDRESS_FILE)
    if address:
        write_bytes(remembered, address.encode())
    address, paths = read_text(remembered), {}
    for name, account in accounts.items():
        email = account["email"]
        plain = re.sub(r"\W+", "-", name)
        paths[name] = (
            folder / f"{plain if email.startswith(f'{plain.casefold()}@') else f'{plain}-{email[:7]}'}.txt"
        )
        lines = f"{name} 的标注账号", f"网址：{address}", f"账号：{email}", f"密码：{account['password']}", ""
        with atomic_file(paths[name], private=True) as partial:
            partial.write_text("\n".join(lines), encoding="utf-8")
    for path in set(folder.glob("*.txt")) - set(paths.values()):
        path.unlink()
    return paths
