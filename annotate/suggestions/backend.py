"""The ML backend that Label Studio calls: plain HTTP on this computer, and HTTPS on a network."""

import secrets
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import orjson
import platformdirs

from mieds.annotate.labelstudio.client import is_loopback
from mieds.annotate.suggestions.suggesting import Assistant
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.writing import write_bytes

ASSIST_PORT = 9090
MAX_REQUEST_BYTES = 1 << 26


class Backend(ThreadingHTTPServer):
    """Answers only under `prefix`, which serves as a password where other computers can connect."""

    def __init__(
        self, address: tuple[str, int], assistant: Assistant | None = None, prefix: str = ""
    ) -> None:
        super().__init__(address, _Handler)
        self.assistant, self.prefix = assistant, prefix
        self.url = f"http://{address[0]}:{self.server_port}{prefix}"
        self.certificate: Path | None = None  # the one that Label Studio must trust

    def encrypt(self, context: ssl.SSLContext) -> None:
        # Each connection's own thread shakes hands, so that a silent one holds up no other.
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = self.url.replace("http", "https", 1)

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.debug("A request from %s failed.", client_address, exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: Backend
    timeout = 10

    def do_GET(self) -> None:
        if self._route() in ("/health", "/", ""):
            self._reply(HTTPStatus.OK, {"status": "UP"})
        else:
            self._reply(HTTPStatus.NOT_FOUND, {"error": "no such path"})

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
            self._reply(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, {"error": "the request is too large"})
            return
        body = self.rfile.read(int(length))
        # A web page can post plain text to this machine, but not JSON.
        if self.headers.get_content_type() != "application/json":
            self._reply(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, {"error": "send application/json"})
            return
        try:
            self._reply(*self._answer(orjson.loads(body)))
        except (MiedsError, ValueError, KeyError, TypeError, AttributeError) as error:
            log.warning("Could not answer a request: %s", error)
            self._reply(HTTPStatus.BAD_REQUEST, {"error": str(error)})

    def _answer(self, request: Any) -> tuple[HTTPStatus, object]:
        assistant = self.server.assistant
        if assistant is None:
            return HTTPStatus.SERVICE_UNAVAILABLE, {"error": "there is no campaign yet"}
        match self._route():
            case "/setup":
                return HTTPStatus.OK, {"model_version": assistant.version}
            case "/predict":
                return HTTPStatus.OK, {
                    "results": [assistant.prediction(task) or [] for task in request["tasks"]]
                }
            case "/webhook":
                assistant.hear(request)
                return HTTPStatus.OK, {}
        return HTTPStatus.NOT_FOUND, {"error": "no such path"}

    def _route(self) -> str | None:
        path = self.path.partition("?")[0]
        return path.removeprefix(self.server.prefix) if path.startswith(self.server.prefix) else None

    def _reply(self, status: HTTPStatus, content: object) -> None:
        body = orjson.dumps(content)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)


@contextmanager
def listening(host: str, port: int | None, certificate: Path | None, unencrypted: bool) -> Iterator[Backend]:
    """Label Studio sends its backend the lead's token and patients' text."""
    if certificate and unencrypted:
        raise MiedsError("--certificate and --unencrypted contradict each other. Leave one out.")
    with _bound(host, port) as backend:
        if certificate or not (unencrypted or is_loopback(host)):
            backend.certificate, key = (certificate, None) if certificate else _own_certificate(host)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            try:
                context.load_cert_chain(backend.certificate, key, password="")
            except OSError:
                raise MiedsError(
                    f"{backend.certificate}: should hold a certificate and its key, as PEM with no password. "
                    "Correct --certificate, or leave it out."
                ) from None
            backend.encrypt(context)
        threading.Thread(target=backend.serve_forever, daemon=True).start()
        try:
            yield backend
        finally:
            backend.shutdown()


def _bound(host: str, wanted: int | None) -> Backend:
    prefix = "" if is_loopback(host) else f"/{secrets.token_urlsafe(16)}"
    for port in range(ASSIST_PORT, ASSIST_PORT + 100) if wanted is None else [wanted]:
        try:
            return Backend((host, port), prefix=prefix)
        except OSError as error:
            cause = error.strerror
    raise MiedsError(f"Cannot listen on {host}:{port} ({cause}). Choose another with --port or --host.")


def _own_certificate(host: str) -> tuple[Path, Path]:
    """A self-signed certificate for this address, and its key. They are kept, to be trusted only once."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    folder = platformdirs.user_data_path("mieds") / "assist"
    certificate, key_file = folder / f"{host}.crt", folder / f"{host}.key"
    if certificate.exists() and key_file.exists():
        return certificate, key_file
    try:
        address: x509.GeneralName = x509.IPAddress(ip_address(host))
    except ValueError:
        address = x509.DNSName(host.encode("idna").decode())
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "mieds assist")])
    valid = now - timedelta(days=1), now + timedelta(days=3650)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *valid)
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_bytes(key_file, secret, private=True)
    write_bytes(certificate, signed.public_bytes(pem))
    return certificate, key_file
