"""The private server's secrets and accounts, and the login file that each person is handed."""

import os
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import platformdirs

from mieds.annotate.server.launcher.names import ACCOUNTS_PATH, email_of
from mieds.core.errors import MiedsError
from mieds.core.reading import own_json, read_text
from mieds.core.writing import locked, write_bytes, write_json

LEAD = "mieds-lead"
SECRETS_FILE = "accounts.json"
ADDRESS_FILE = "address.txt"  # as other computers reach the server; unlike its `url`, kept while it is down
FORMAT_VERSION = 1


@dataclass(frozen=True)
class LocalServer:
    url: str  # empty while it is down
    token: str = field(repr=False)
    accounts: dict[str, dict[str, str]] = field(repr=False)  # name -> its email and password

    def is_at(self, url: str) -> bool:
        return url.replace("//localhost:", "//127.0.0.1:") == self.url


def server_folder() -> Path:
    given = os.environ.get("MIEDS_SERVER_DIR")
    return Path(given).resolve() if given else platformdirs.user_data_path("mieds") / "label-studio"


def new_local_server() -> LocalServer:
    return LocalServer("", secrets.token_hex(20), {LEAD: _new_account(LEAD)})


def load_local_server() -> LocalServer | None:
    path = server_folder() / SECRETS_FILE
    if not path.exists():
        return None
    with own_json(path, FORMAT_VERSION, "lacks the server's address, token or accounts. Restore it.") as data:
        return LocalServer(data["url"], data["token"], data["accounts"])


def save_local_server(server: LocalServer) -> None:
    write_json(server_folder() / SECRETS_FILE, {"version": FORMAT_VERSION, **asdict(server)}, private=True)


def _new_account(name: str) -> dict[str, str]:
    return {"email": email_of(name), "password": secrets.token_urlsafe(12)}


def change_accounts(
    add: Sequence[str], reset: Sequence[str], disable: Sequence[str]
) -> tuple[LocalServer, dict[str, Path]]:
    """Change the running server's accounts. Returns it, with the login file of each account that works."""
    with locked(server_folder() / SECRETS_FILE):
        server = load_local_server()
        assert server
        active, accounts = _set_passwords(server, {}), dict(server.accounts)
        name_of = {account["email"]: name for name, account in accounts.items()}
        for name in *reset, *disable:
            if email_of(name) not in active.keys() - {email_of(LEAD)}:
                others = ", ".join(sorted(accounts.keys() - {LEAD})) or "none yet"
                raise MiedsError(
                    f"{name} has no annotator's account to reset or disable. There are: {others}."
                )
        for name in *(name for name in add if email_of(name) not in {*name_of, *active}), *reset:
            accounts[name_of.get(email_of(name), name)] = _new_account(name)
        # Saved first: an account whose password was lost could never be used.
        save_local_server(server := replace(server, accounts=accounts))
        unchanged = active.keys() - set(map(email_of, reset))
        passwords = {a["email"]: a["password"] for a in accounts.values() if a["email"] not in unchanged}
        active = _set_passwords(server, passwords | dict.fromkeys(map(email_of, disable)))
        return server, _write_handouts({name: a for name, a in accounts.items() if active[a["email"]]})


def _set_passwords(server: LocalServer, passwords: Mapping[str, str | None]) -> dict[str, bool]:
    """None disables. Returns every account's address, and whether it may log in."""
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


def _write_handouts(accounts: Mapping[str, Mapping[str, str]]) -> dict[str, Path]:
    """A file for each person that can be sent on as it is. Those of other accounts go."""
    folder, address = server_folder() / "logins", read_text(server_folder() / ADDRESS_FILE)
    paths = {}
    for name, account in accounts.items():
        email, stem = account["email"], re.sub(r"\W+", "-", name)
        if not email.startswith(f"{stem.casefold()}@"):
            stem += f"-{email[:7]}"  # other names may give the same stem
        paths[name] = folder / f"{stem}.txt"
        handout = f"{name} 的标注账号\n网址：{address}\n账号：{email}\n密码：{account['password']}\n"
        write_bytes(paths[name], handout.encode(), private=True)
    for path in set(folder.glob("*.txt")) - set(paths.values()):
        path.unlink()
    return paths
