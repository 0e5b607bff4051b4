"""The web application of `serve-model`. Neither its log nor its errors ever hold a request's text."""

import asyncio
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, Field
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from mieds import __version__
from mieds.baseline.model import Model
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.writing import to_json
from mieds.schemas.dialogue import Dialogue, Finding

MAX_MESSAGES = 1000


class Message(BaseModel):
    speaker: str = Field(
        description="patient or doctor, or any name that `mieds segment` knows, such as 患者."
    )
    text: str = Field(min_length=0)  # with any limit, half a surrogate pair is refused


class Consultation(BaseModel):
    messages: list[Message] = Field(
        max_length=MAX_MESSAGES,
        examples=[[{"speaker": "医生", "text": "有胸痛吗？"}, {"speaker": "患者", "text": "没有，就是心慌"}]],
    )


class Findings(BaseModel):
    findings: list[Finding]


@dataclass
class _Gate:
    """Checks the token and then the size, before a body is held in memory or parsed."""

    app: ASGIApp
    token: str | None
    max_bytes: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received, too_large = 0, f"A request may hold {self.max_bytes:,} bytes."

        async def limited() -> Any:
            nonlocal received
            part = await receive()
            received += len(part.get("body", b""))
            if received > self.max_bytes:
                raise HTTPException(413, too_large)
            return part

        app = self.app
        if scope["type"] == "http" and scope["method"] not in ("GET", "HEAD"):
            headers = Headers(scope=scope)
            scheme, _, given = headers.get("authorization", "").partition(" ")
            known = scheme.lower() == "bearer" and secrets.compare_digest(
                given.encode(), (self.token or "").encode()
            )
            if self.token and not known:
                advice = {"detail": "Send the header Authorization: Bearer TOKEN."}
                app = JSONResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
            elif int(headers.get("content-length", 0)) > self.max_bytes:
                app = JSONResponse({"detail": too_large}, 413)
        await app(scope, limited, send)


def make_app(model: Model, token: str | None, max_bytes: int) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="mieds",
        version=__version__,
        summary=f"By the model {model.name} and the ontology {model.ontology.name}.",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.add_middleware(_Gate, token=token, max_bytes=max_bytes)
    # More threads would only share the interpreter. With one, requests are answered in turn.
    worker = ThreadPoolExecutor(1)

    def answer(consultation: Consultation) -> Response:
        dialogue: Dialogue | None = None
        try:
            dialogue = model.prepare([(message.speaker, message.text) for message in consultation.messages])
            return Response(
                to_json({"findings": model.read(dialogue).findings}), media_type="application/json"
            )
        except Exception as error:  # its message, or a traceback, could quote the text
            if dialogue is None and isinstance(error, MiedsError):
                raise HTTPException(422, "Each speaker must be patient or doctor, or 患者 or 医生.") from None
            log.error(
                "A request failed with %s. `mieds predict` on the same text shows why.", type(error).__name__
            )
            raise HTTPException(500, "The model failed on this request.") from None

    @app.post("/extract", response_model=Findings, dependencies=[Depends(HTTPBearer())] if token else [])
    async def extract(consultation: Consultation) -> Response:
        """Clean, mask and join the messages as in training, and give the dialogue's merged findings."""
        return await asyncio.get_running_loop().run_in_executor(worker, answer, consultation)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"model": model.name, "version": model.version, "ontology": model.ontology.name}

    @app.exception_handler(RequestValidationError)
    async def without_the_input(_: Request, error: RequestValidationError) -> Response:
        problems = [{key: problem[key] for key in ("loc", "msg", "type")} for problem in error.errors()[:10]]
        return JSONResponse({"detail": problems}, 422)

    return app
