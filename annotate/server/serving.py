"""Running a private Label Studio, with closed sign-up and no telemetry."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from mieds.annotate.labelstudio.campaign import split_names
from mieds.annotate.labelstudio.client import connect, is_loopback
from mieds.annotate.server.accounts import (
    ADDRESS_FILE,
    LEAD,
    SECRETS_FILE,
    LocalServer,
    change_accounts,
    load_local_server,
    new_local_server,
    save_local_server,
    server_folder,
)
from mieds.annotate.server.installing import ensure_installed
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.reading import read_text
from mieds.core.writing import locked, write_bytes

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
    if not (folder / SECRETS_FILE).exists() and any(folder.glob("[!.]*")):
        raise MiedsError(f"{folder}: holds other files. Name an empty folder in MIEDS_SERVER_DIR.")
    folder.chmod(0o700)
    with ExitStack() as running:
        # Or a second terminal would start another server on the same database while the first is starting.
        with locked(folder / "data"):
            server = load_local_server() or new_local_server()
            process = None if is_running(server) else running.enter_context(_started(server, host, port))
        server, handouts = change_accounts(*names)
        logins = {name: account["email"] for name, account in server.accounts.items()}
        disabled = [name for name in logins if name not in handouts]
        yield Serving(server.url, logins, folder / SECRETS_FILE, handouts, disabled, process, server.token)


def is_running(server: LocalServer) -> bool:
    if not server.url:
        return False
    try:
        with connect(server.url, server.token) as client:
            client.call(client.sdk.users.whoami)
    except MiedsError:
        return False
    return True


@contextmanager
def _started(server: LocalServer, host: str, port: int | None) -> Iterator["subprocess.Popen[bytes]"]:
    folder = server_folder()
    port, python = _free_port(host, port, folder / ADDRESS_FILE), ensure_installed()
    own_name, public_name = ("127.0.0.1", socket.gethostname()) if host == "0.0.0.0" else (host, host)
    save_local_server(server := replace(server, url=f"http://{own_name}:{port}"))
    write_bytes(folder / ADDRESS_FILE, f"http://{public_name}:{port}".encode())
    process = _launch(python, folder, server, host, port)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_running(server):
            if process.poll() is not None or time.monotonic() > deadline:
                raise MiedsError(
                    f"Label Studio did not start. The cause is at the end of {folder / 'server.log'}."
                )
            time.sleep(0.5)
        yield process
    finally:
        process.terminate()
        process.communicate()
        # Another program may take the port, and must not be sent the token or patients' text.
        save_local_server(replace(load_local_server() or server, url=""))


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
    own = {
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder / "data"),
        "LABEL_STUDIO_DATABASE_NAME": str(folder / "data" / "label_studio.sqlite3"),
        "LABEL_STUDIO_USERNAME": server.accounts[LEAD]["email"],
        "LABEL_STUDIO_PASSWORD": server.accounts[LEAD]["password"],
        "LABEL_STUDIO_USER_TOKEN": server.token,
        "LABEL_STUDIO_ALLOWED_HOSTS": f"localhost,127.0.0.1,{host}" if is_loopback(host) else "*",
    }
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LABEL_STUDIO_")}
    script = "import sys; sys.path.append(sys.argv.pop(1)); from launcher.launch import main; main()"
    launcher = [str(python), "-I", "-X", "utf8", "-B", "-c", script, str(Path(__file__).parent)]
    options = ["--no-browser", "--enable-legacy-api-token", "--internal-host", host, "--port", str(port)]
    slow = "" if (folder / "data").exists() else "; the first start may take a minute"
    log.info("Starting Label Studio%s.", slow)
    with (folder / "server.log").open("wb") as output:
        return subprocess.Popen(
            [*launcher, "start", *options],
            cwd=folder,
            env=inherited | _SETTINGS | own,
            stdin=subprocess.PIPE,  # it stops when this closes, however mieds ends
            stdout=output,
            stderr=subprocess.STDOUT,
        )
