"""What `serve-labelstudio` keeps about its server. It lives outside any project folder, for the user only."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

import platformdirs

from mieds.core.errors import MiedsError
from mieds.core.reading import read_json
from mieds.core.writing import atomic_file, to_json
from mieds.schemas.parquet import check_version

FOLDER_VARIABLE = "MIEDS_SERVER_DIR"
SECRETS_FILE = "accounts.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class LocalServer:
    url: str
    token: str = field(repr=False)
    accounts: dict[str, dict[str, str]] = field(repr=False)  # name -> its email and password


def server_folder() -> Path:
    given = os.environ.get(FOLDER_VARIABLE)
    return Path(given).resolve() if given else platformdirs.user_data_path("mieds") / "label-studio"


def load_local_server() -> LocalServer | None:
    path = server_folder() / SECRETS_FILE
    if not path.exists():
        return None
    data = read_json(path)
    try:
        check_version(data["version"], FORMAT_VERSION, path)
        return LocalServer(data["url"], data["token"], data["accounts"])
    except (KeyError, TypeError) as error:
        raise MiedsError(f"{path}: lacks the server's address, token or accounts. Restore it.") from error


def save_local_server(server: LocalServer) -> None:
    with atomic_file(server_folder() / SECRETS_FILE) as partial:
        partial.touch(0o600)
        partial.write_bytes(to_json({"version": FORMAT_VERSION, **asdict(server)}, indent=True) + b"\n")
