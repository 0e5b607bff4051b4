"""Reaching a Label Studio server through its SDK, with every failure turned into one clear message."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

import orjson

from mieds.annotate.server.accounts import LocalServer, load_local_server
from mieds.core.errors import MiedsError
from mieds.core.writing import to_json

if TYPE_CHECKING:
    import httpx

URL_VARIABLE = "LABEL_STUDIO_URL"
TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"
DEFAULT_TIMEOUT = 60.0

_AGAIN = "Run the command again; nothing is lost or doubled by that."
_NEW_TOKEN = (
    f"Copy a token from Account & Settings in Label Studio, and set {TOKEN_VARIABLE} or pass --token."
)


class Refusal(MiedsError):
    """The server understood the request and said no."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Reply(NamedTuple):
    content: Any
    date: str | None  # by the server's clock


def is_loopback(host: str | None) -> bool:
    return host in ("localhost", "::1") or bool(re.fullmatch(r"127(\.\d+){3}", host or ""))


class Client:
    """The SDK's client. Nothing is retried, since a repeated import would double its tasks."""

    def __init__(self, url: str, token: str, session: "httpx.Client", timeout: float) -> None:
        from label_studio_sdk import LabelStudio

        self.url, self.timeout, self._token = url, timeout, token
        self._session, self._credentials = session, ""
        session.event_hooks["request"].append(self._note_credentials)
        with self._explained():
            self.sdk = LabelStudio(
                base_url=f"{url}/", api_key=token, httpx_client=session, timeout=timeout, max_retries=0
            )

    def call(self, method: Callable[..., Any], *arguments: object, rows: int = 0, **options: object) -> Any:
        """Call a method of `sdk`. `rows` is the number of tasks involved, which lengthens the wait."""
        with self._explained():
            return method(*arguments, **options, request_options={"timeout_in_seconds": self._patience(rows)})

    def download(self, method: Callable[..., Any], *arguments: object, rows: int = 0) -> Iterator[Any]:
        """The entries of a JSON list as a method of `sdk` downloads it: whole, it is ten times its size."""
        import ijson

        parsed = ijson.sendable_list()
        parser = ijson.items_coro(parsed, "item", use_float=True)
        with self._explained():
            try:
                for chunk in filter(None, self.call(method, *arguments, rows=rows)):
                    parser.send(chunk)
                    yield from parsed
                    parsed.clear()
                parser.close()
            except ijson.JSONError:
                raise self._not_understood() from None
        yield from parsed

    def send(self, method: str, path: str, body: object = None, rows: int = 0, **query: Any) -> Reply:
        """Plain JSON in and out, for what the SDK lacks, and for tasks, which it converts value by value."""
        content = None if body is None else to_json(body)

        def attempt() -> "httpx.Response":
            headers = {"Authorization": self._credentials, "Content-Type": "application/json"}
            address, timeout = f"{self.url}/api/{path}", self._patience(rows)
            return self._session.request(
                method, address, content=content, params=query, headers=headers, timeout=timeout
            )

        with self._explained():
            if not self._credentials or (reply := attempt()).status_code == 401:
                with suppress(Refusal):
                    self.call(self.sdk.users.whoami)  # the SDK renews a short-lived token
                reply = attempt()
            if not reply.is_success:
                raise self._failure(reply.status_code, reply.text)
            return Reply(orjson.loads(reply.content), reply.headers.get("Date"))

    def update_project(self, project: int, **settings: Any) -> None:
        self.call(self.sdk.projects.update, project, **settings)

    def awaited(self, path: str, rows: int) -> Any:
        """A job's last state. A server with a job queue answers first, and imports or exports later."""
        deadline = time.monotonic() + self._patience(5 * rows)
        while True:
            job = self.send("GET", path).content
            if job.get("status") not in ("created", "in_progress") or time.monotonic() > deadline:
                return job
            time.sleep(0.5)

    @property
    def local(self) -> LocalServer | None:
        """The server's secrets, if `serve-labelstudio` runs it."""
        local = load_local_server()
        return local if local and local.is_at(self.url) else None

    def _patience(self, rows: int) -> float:
        return self.timeout * (1 + rows / 5000)

    def _note_credentials(self, request: "httpx.Request") -> None:
        self._credentials = request.headers.get("Authorization", self._credentials)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        import httpx
        from label_studio_sdk.core.api_error import ApiError

        try:
            yield
        except ApiError as error:
            text = error.body if isinstance(error.body, str) else to_json(error.body).decode()
            if (error.status_code or 401) < 300:
                raise self._not_understood() from None
            raise self._failure(error.status_code or 401, text) from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise MiedsError(
                f"{self.url}: no Label Studio answers ({error}). "
                "Start one with `mieds serve-labelstudio`, or correct --url."
            ) from None
        except httpx.TimeoutException:
            raise MiedsError(f"{self.url}: no reply came in time (see --timeout). {_AGAIN}") from None
        except httpx.HTTPError as error:
            raise MiedsError(f"{self.url}: the connection broke ({type(error).__name__}). {_AGAIN}") from None
        except ValueError:
            raise self._not_understood() from None

    def _not_understood(self) -> MiedsError:
        return MiedsError(
            f"{self.url}: the reply was cut short, or is not Label Studio's. Check --url. {_AGAIN}"
        )

    def _failure(self, status: int, text: str) -> MiedsError:
        if status == 401:
            if "legacy" in text.lower():
                return MiedsError(
                    f"{self.url}: legacy tokens are disabled there. Use a personal access token. {_NEW_TOKEN}"
                )
            return MiedsError(f"{self.url}: the token is wrong, expired or disabled. {_NEW_TOKEN}")
        if status >= 500 or status in (408, 429):
            return MiedsError(f"{self.url}: the server failed with HTTP {status}. {_AGAIN}")
        if status < 400:
            return MiedsError(f"{self.url}: redirects elsewhere. Give the final address (https?) as --url.")
        if not text.startswith(("{", "[")):
            return Refusal(f"{self.url}: HTTP {status}, and not from Label Studio. Check --url.", status)
        reply = orjson.loads(text)
        cause = (reply.get("validation_errors") or reply.get("detail")) if isinstance(reply, dict) else None
        detail = " ".join(str(cause or reply).replace(self._token, "***").split())[:300]
        return Refusal(f"{self.url}: refused with HTTP {status}: {detail}", status)


@contextmanager
def connect(
    url: str | None = None, token: str | None = None, timeout: float = DEFAULT_TIMEOUT
) -> Iterator[Client]:
    """Use the arguments, else the environment, else the server that `serve-labelstudio` set up."""
    import httpx

    url = url or os.environ.get(URL_VARIABLE)
    token = (token or os.environ.get(TOKEN_VARIABLE) or "").strip()
    url = _root(url) if url else None
    local = None if url and token else load_local_server()
    # The saved token goes to no other address.
    if local and local.url and local.is_at(url or local.url):
        url, token = local.url, token or local.token
    if not url:
        raise MiedsError(
            "No Label Studio is running. Start one with `mieds serve-labelstudio`, or name yours with "
            f"{URL_VARIABLE} and {TOKEN_VARIABLE} (or --url and --token)."
        )
    if not re.fullmatch(r"[!-~]+", token):
        raise MiedsError(
            f"{url}: the token is {'not one word of ASCII' if token else 'missing'}. {_NEW_TOKEN}"
        )
    # A system-wide proxy must not be handed text that is meant for this very machine.
    with httpx.Client(trust_env=not is_loopback(urlsplit(url).hostname), timeout=timeout) as session:
        yield Client(url, token, session, timeout)


def _root(url: str) -> str:
    """The server's own address, also from one pasted out of the browser."""
    try:
        parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or parts.username:
        raise MiedsError("The server's address should read like http://127.0.0.1:8080. Correct --url.")
    path = re.sub(r"/(projects|api|user|organization)(/.*)?$", "", parts.path).rstrip("/")
    return f"{parts.scheme}://{parts.netloc}{path}"
