"""Label Studio's ML-backend protocol: health, setup, predict, and the webhook that reports each answer."""

import threading
from collections.abc import Iterable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import orjson

from mieds.annotate.labelstudio.campaign import Campaign
from mieds.annotate.labelstudio.prelabels import VersionedScorer
from mieds.annotate.labelstudio.retired import LabelHistory
from mieds.annotate.labelstudio.suggestion import suggest
from mieds.annotate.labelstudio.tasks import Submission, Task, read_submission, read_task, to_prediction
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.schemas.windows import Window

MAX_REQUEST_BYTES = 1 << 26


class Assistant:
    """Remembers each annotator's answers, and suggests the next one from them and the model."""

    def __init__(self, model: VersionedScorer, campaign: Campaign) -> None:
        self.model, self.version = model, f"assist {model.version}"
        self.suggested = 0
        self._answers: dict[tuple[str | None, str, int], tuple[str, Window]] = {}
        self._lock = threading.Lock()
        self.follow(campaign)

    def follow(self, campaign: Campaign) -> None:
        self.campaign, self._labels = campaign, LabelHistory(campaign.ontology, campaign.retired)

    def remember(self, tasks: Iterable[Task]) -> None:
        """Take in earlier work. What the webhook has reported in the meantime is newer, and stays."""
        for task in tasks:
            if task.submissions and (task.assignee, *task.window.key) not in self._answers:
                self._note(task, task.submissions[-1])

    def _note(self, task: Task, submission: Submission) -> None:
        if task.campaign == self.campaign.name and not task.review:
            usable = not submission.skipped and not submission.answer.problem
            window = task.window._replace(labels=submission.answer.labels if usable else None)
            self._answers[task.assignee, *window.key] = submission.id, window

    def hear(self, event: dict[str, Any]) -> None:
        if event.get("action") in ("ANNOTATION_CREATED", "ANNOTATION_UPDATED"):
            self._note(read_task(event["task"], "a webhook"), read_submission(event["annotation"]))
        elif event.get("action") == "ANNOTATIONS_DELETED":
            deleted = {str(annotation["id"]) for annotation in event["annotations"]}
            for key in [key for key, (number, _) in list(self._answers.items()) if number in deleted]:
                self._answers.pop(key, None)

    def predictions(self, record: Any) -> list[dict[str, Any]]:
        """One prediction, or none at all where people must be left to themselves."""
        task = read_task(record, "a request")
        if task.shared or task.review or task.campaign not in (None, self.campaign.name):
            return []
        dialogue, index = task.window.key
        reach = range(index - len(task.window.utterances) - 1, index)
        found = (self._answers.get((task.assignee, dialogue, i)) for i in reach)
        step = self.campaign.options.get("segment", {}).get("step", 1)
        earlier = [
            w._replace(labels=w.labels and self._labels.current(w.labels)) for _, w in filter(None, found)
        ]
        with self._lock:
            labels = suggest(self.model, earlier, task.window, step)
            self.suggested += 1
        allowed = [label for label in labels if label in self.campaign.ontology.label_index]
        return [to_prediction(allowed, self.version)]


class Backend(ThreadingHTTPServer):
    """Answers only under `prefix`, which serves as a password where other computers can connect."""

    def __init__(self, address: tuple[str, int], assistant: Assistant, prefix: str = "") -> None:
        super().__init__(address, _Handler)
        self.assistant, self.prefix = assistant, prefix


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
        match self._route():
            case "/setup":
                return HTTPStatus.OK, {"model_version": assistant.version}
            case "/predict":
                found = [assistant.predictions(task) for task in request["tasks"]]
                return HTTPStatus.OK, {"results": [each[0] if each else [] for each in found]}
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
