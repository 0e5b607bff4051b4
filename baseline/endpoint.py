"""The OpenAI-compatible server behind `llm`: which one it is, asking it, and remembering what it said."""

import os
import sqlite3
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click
from platformdirs import user_cache_path

from mieds.core.console import F
from mieds.core.errors import MiedsError
from mieds.core.writing import json_digest

URL_VARIABLE, MODEL_VARIABLE, KEY_VARIABLE = "MIEDS_LLM_URL", "MIEDS_LLM_MODEL", "MIEDS_LLM_KEY"
TIMEOUT_SECONDS, RETRIES, ANSWER_TOKENS = 600, 2, 1024
_named: ContextVar[tuple[str | None, str | None]] = ContextVar("llm", default=(None, None))


@contextmanager
def llm_server(url: str | None = None, model: str | None = None) -> Iterator[None]:
    """Name the server and its model for every `llm` that is trained or loaded inside the block."""
    outer = _named.get()
    token = _named.set((url or outer[0], model or outer[1]))
    try:
        yield
    finally:
        _named.reset(token)


def llm_options(command: F) -> F:
    """For a command that loads a model by name. They hold for as long as it runs."""
    helps = {
        "model": "The model on that server, if it has several.",
        "url": "llm's OpenAI-compatible server.",
    }
    for name, text in helps.items():
        command = click.option(
            f"--llm-{name}",
            expose_value=False,
            callback=lambda context, _, value, name=name: context.with_resource(llm_server(**{name: value})),
            help=text,
        )(command)
    return command


def cache_file(url: str) -> Path:
    """It exists once this user has named the address."""
    return user_cache_path("mieds") / "llm" / f"{json_digest(url)[:16]}.sqlite"


@dataclass(frozen=True)
class Server:
    url: str
    model: str

    @contextmanager
    def cache(self) -> Iterator[sqlite3.Connection]:
        path = cache_file(self.url)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
                database.execute("CREATE TABLE IF NOT EXISTS answers (request TEXT PRIMARY KEY, answer BLOB)")
                yield database
        except sqlite3.Error as error:
            raise MiedsError(f"{path}: the cache of answers failed ({error}). Delete it.") from error

    @contextmanager
    def client(self) -> Iterator[Any]:
        import openai

        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise MiedsError(f"{KEY_VARIABLE} holds characters that no key has. Set it again.")
        # Neither a proxy nor a redirect may take the text elsewhere.
        http = openai.DefaultHttpxClient(
            trust_env=False, follow_redirects=False, verify=ssl.create_default_context()
        )
        settings: dict[str, Any] = {"timeout": TIMEOUT_SECONDS, "max_retries": RETRIES, "http_client": http}
        # Given no key, the client would send this server the user's OPENAI_API_KEY.
        with openai.OpenAI(base_url=self.url, api_key=key or "none", **settings) as client:
            try:
                yield client
            except openai.APIError as error:
                said = " ".join(error.message.split())
                raise MiedsError(self._explained(error, said.replace(key, "…") if key else said)) from None

    def ask(self, client: Any, messages: Sequence[Mapping[str, str]], schema: Mapping[str, Any]) -> str:
        form = {"type": "json_schema", "json_schema": {"name": "mentions", "strict": True, "schema": schema}}
        try:
            reply = client.chat.completions.create(
                model=self.model,
                messages=messages,
                response_format=form,
                temperature=0,
                max_tokens=ANSWER_TOKENS,
            )
            return str(reply.choices[0].message.content or "")
        except (AttributeError, IndexError, TypeError, ValueError):
            raise MiedsError(self._not_compatible()) from None

    def served_models(self) -> list[str]:
        with self.client() as client:
            try:
                return [model.id for model in client.models.list()]
            except (AttributeError, TypeError, ValueError):
                raise MiedsError(self._not_compatible()) from None

    def _not_compatible(self) -> str:
        return f"{self.url}: does not answer as an OpenAI-compatible server. Its address mostly ends in /v1."

    def _explained(self, error: Exception, said: str) -> str:
        status = getattr(error, "status_code", None)
        if status in (401, 403):
            return f"{self.url}: refused the key. Set {KEY_VARIABLE} to the server's key."
        if status and (status < 400 or status in (404, 405)):
            return f"{self._not_compatible()} Check that, and the name given with --llm-model."
        if status == 400:
            return (
                f"{self.url}: refused the request ({said[:200]}). It must accept a JSON schema, and have "
                "room for the prompt: give it a longer context, or cut the ontology down."
            )
        cause = f"failed with status {status}" if status else "did not answer"
        return f"{self.url}: {cause}. Once it is running, the same command goes on where this one stopped."


def choose_server(stored: Server | None = None) -> Server:
    """The server that the user names now, or else the one that a model was made with."""
    url, model = _named.get()
    url, model = url or os.environ.get(URL_VARIABLE), model or (stored.model if stored else None)
    if url:
        url = _checked(url)
    elif stored and cache_file(stored.url).exists():
        url = stored.url
    else:
        # Somebody else's model folder must not decide where this user's text goes.
        example = stored.url if stored else "http://127.0.0.1:11434/v1"
        raise MiedsError(
            f"llm sends text only to a server that you name. Pass --llm-url, or set {URL_VARIABLE}, "
            f"to an address such as {example}"
        )
    if not (model := model or os.environ.get(MODEL_VARIABLE)):
        served = Server(url, "").served_models()
        if len(served) != 1:
            raise MiedsError(
                f"{url}: serves {', '.join(served[:10]) or 'no model'}. "
                f"Name one with --llm-model or {MODEL_VARIABLE}."
            )
        model = served[0]
    server = Server(url, model)
    with server.cache():
        return server


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        whole = False
    if not whole:
        raise MiedsError("--llm-url: give the whole address, such as http://127.0.0.1:11434/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise MiedsError(f"--llm-url: an address may hold no key. Put that in {KEY_VARIABLE}.")
    return url.strip().rstrip("/") + "/v1" * (not parts.path.strip("/"))
