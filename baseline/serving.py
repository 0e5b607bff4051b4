"""Running an extractor as a web service."""

import gc
import os
import socket
from ipaddress import ip_address
from pathlib import Path

from mieds.baseline.model import ModelSource, load_model
from mieds.core.errors import MiedsError, require_extra
from mieds.core.progress import log
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import load_ontology

TOKEN_VARIABLE = "MIEDS_TOKEN"
MAX_KILOBYTES = 256
_SHORTEST_TOKEN = 16


def serve_model(
    model: ModelSource,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    ontology: str | Path | Ontology | None = None,
    max_kilobytes: int = MAX_KILOBYTES,
) -> None:
    """Answer `POST /extract` until interrupted. Port 0 takes any free one.

    If MIEDS_TOKEN is set, requests must carry it. On any address but loopback, it must be set.
    """
    require_extra("serve", "fastapi", "fastapi_offline", "uvicorn")
    import uvicorn

    from mieds.baseline.service import make_app

    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    try:
        address = ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise MiedsError(
            f"--host {host}: give one of this machine's IP addresses, or 0.0.0.0 for all."
        ) from None
    if (token or not address.is_loopback) and not (len(token) >= _SHORTEST_TOKEN and token.isascii()):
        raise MiedsError(
            f"Set {TOKEN_VARIABLE} to a secret of {_SHORTEST_TOKEN} or more letters and digits"
            + ("." if address.is_loopback else f": other machines can reach {host}. Or leave out --host.")
        )
    loaded = load_model(model, load_ontology(ontology) if ontology else None)
    # The first call loads dictionaries, and tries an llm's server.
    loaded(
        [
            ("患者", "我叫张三，" + "，".join(item for _, item in list(loaded.ontology.items)[:5])),
            ("医生", "多久了"),
        ]
    )
    app = make_app(loaded, token or None, max_kilobytes * 1024)
    family, shown = (
        (socket.AF_INET6, f"[{address}]") if address.version == 6 else (socket.AF_INET, str(address))
    )
    try:
        listener = socket.create_server((str(address), port), family=family, backlog=1024)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise MiedsError(
            f"Cannot listen on {shown}:{port} ({cause}). Choose another --port or --host."
        ) from error
    with listener:
        # asyncio sets this only on sockets that it made. Without it, each reply waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        gc.freeze()  # or each full collection would walk the dictionaries
        log.info("Serving %s. Try it at http://%s:%d/docs", loaded.name, shown, listener.getsockname()[1])
        uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning")).run([listener])
