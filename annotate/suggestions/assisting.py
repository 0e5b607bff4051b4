"""Live suggestions: the next answer, the ML backend that serves it, and its link to a campaign's projects."""

import secrets
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile
from pathlib import Path
from typing import Any

import orjson

from mieds.annotate.labelstudio.campaign import Campaign, LabelHistory, campaign_name
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT, Client, Refusal, connect, is_loopback
from mieds.annotate.labelstudio.prelabels import ModelSource, VersionedScorer, model_for
from mieds.annotate.labelstudio.projects import Project, fetch_tasks, find_campaign
from mieds.annotate.labelstudio.tasks import Submission, Task, read_submission, read_task, to_prediction
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.schemas.dialogue import PATIENT, Label, Window
from mieds.schemas.scores import Scorer, to_label_sets

# How far a label's probability must move for its coming or going to count. Anything from 0.2 to 0.4 will do.
MARGIN = 0.3


def suggest(model: Scorer, earlier: Sequence[Window], window: Window, step: int = 1) -> list[Label]:
    """`earlier` holds the dialogue's windows before this one, in order, with the annotator's own labels.

    Neighbouring windows share most of their text, and about that text the annotator is a better judge than
    the model. So the model is asked only what differs between the two windows.
    """
    span = -(-len(window.utterances) // step)  # how many windows show an utterance
    answered = [w for w in earlier if w.labels is not None]
    if not answered or window.window_index - answered[-1].window_index >= span:
        return list(to_label_sets(model.score([window]).chosen, model.ontology)[0])
    previous = answered[-1]
    scores = model.score([previous._replace(labels=None), window])
    before, now = to_label_sets(scores.chosen, model.ontology)
    rise = scores.probabilities[1] - scores.probabilities[0]
    column = model.ontology.label_index
    answer = previous.labels or ()

    def has_gone(label: Label) -> bool:
        if label in now:
            return False
        shown_by = list(takewhile(lambda w: label in (w.labels or ()), reversed(answered)))
        return (
            window.window_index - shown_by[-1].window_index == span  # the utterance that brought it has left
            or (_names(before, label) and not _names(now, label))
            or (label in before and rise[column[label]] < -MARGIN)
        )

    def has_come(label: Label) -> bool:
        declined = _names(before, label) and not _names(answer, label)
        return label not in before and label not in answer and rise[column[label]] > MARGIN and not declined

    return [label for label in answer if not has_gone(label)] + [label for label in now if has_come(label)]


def _names(labels: Sequence[Label], label: Label) -> bool:
    """Whether the labels hold this one's item, in any status."""
    return any(other[:2] == label[:2] for other in labels)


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


TITLE = "mieds assist"
ASSIST_PORT = 9090
WATCH_SECONDS = 15


@dataclass
class Assisting:
    url: str  # the backend's, as Label Studio calls it
    assistant: Assistant = field(repr=False)
    client: Client = field(repr=False)
    # Each connected project, with the model version whose stored pre-labels filled its form before.
    projects: dict[int, str] = field(default_factory=dict)

    def watch(self) -> None:
        """Keep the campaign's projects connected, until interrupted."""
        while True:
            time.sleep(WATCH_SECONDS)
            try:
                self.connect_projects()
            except MiedsError as error:
                log.warning("%s", error)

    def connect_projects(self) -> None:
        """Connect the projects that are new, or that a later push has switched to its own pre-labels."""
        campaign, projects = find_campaign(self.client, self.assistant.campaign.name)
        self.assistant.follow(campaign)
        self.projects = {p.id: self.projects[p.id] for p in projects if p.id in self.projects}
        for project in projects:
            if not project.review and project.id not in self.projects:
                self._connect(project)
                self.assistant.remember(fetch_tasks(self.client, project))
            elif not project.review and project.model_version != TITLE:
                self.projects[project.id] = project.model_version
                self._fill_from(project.id, TITLE)

    def _connect(self, project: Project) -> None:
        displaced = self._remove_backend(project.id)
        earlier = (displaced or "") if project.model_version == TITLE else project.model_version
        if self.client.call(self.client.sdk.ml.list, project=project.id):
            raise MiedsError(
                f"{project.title} has another model connected. Remove it under Settings > Model."
            )
        # The description keeps the earlier version for the next run, should this one be killed.
        backend: dict[str, Any] = {
            "project": project.id,
            "url": self.url,
            "title": TITLE,
            "description": earlier,
        }
        try:
            self.client.call(self.client.sdk.ml.create, **backend)
        except Refusal as refusal:
            self._remove_backend(project.id)  # a refused webhook leaves it half made
            advice = (
                "Start Label Studio with ML_BLOCK_LOCAL_IP=false and SSRF_PROTECTION_ENABLED=false"
                if refusal.status == 403
                else "If it runs elsewhere or in a container, pass this computer's address as --host"
            )
            raise MiedsError(
                f"{self.client.url}: cannot or will not call assist (HTTP {refusal.status}). "
                f"{advice}; or store pre-labels with `mieds export-labelstudio --model`."
            ) from None
        self.projects[project.id] = earlier
        self._fill_from(project.id, TITLE)

    def _fill_from(self, project: int, version: str) -> None:
        self.client.call(self.client.sdk.projects.update, project, model_version=version)

    def _remove_backend(self, project: int, url: str | None = None) -> str | None:
        """Remove the one at `url`, or that of any run. Returns the model version that it had displaced."""
        displaced = None
        for backend in self.client.call(self.client.sdk.ml.list, project=project):
            if backend.title == TITLE and url in (None, backend.url):
                displaced = backend.description or ""
                # Left behind, the webhook would post patients' text to whatever takes the port next.
                for webhook in self.client.call(self.client.sdk.webhooks.list, project=project):
                    if webhook.url == f"{backend.url}/webhook":
                        self.client.call(self.client.sdk.webhooks.delete, webhook.id)
                self.client.call(self.client.sdk.ml.delete, backend.id)
        return displaced

    def disconnect(self) -> None:
        for project, earlier in self.projects.items():
            with suppress(Refusal):  # the project has been deleted
                if self._remove_backend(project, self.url) is None:
                    continue  # a later run has taken over
                if self.client.call(self.client.sdk.projects.get, project).model_version in (TITLE, "", None):
                    self._fill_from(project, earlier)


@contextmanager
def assist(
    model: ModelSource,
    *,
    port: int | None = None,
    host: str = "127.0.0.1",
    url: str | None = None,
    token: str | None = None,
    campaign: str | None = None,
    folder: str | Path = ".",
    timeout: float = DEFAULT_TIMEOUT,
) -> Iterator[Assisting]:
    """For the length of the block, fill each form from the annotator's previous answer and `model`.

    `model` comes from `load_model`. `host` is the address under which Label Studio reaches this computer.
    Windows that two people label, and review projects, get no suggestions.
    """
    with connect(url, token, timeout) as client:
        found, _ = find_campaign(client, campaign_name(Path(folder), campaign))
        assistant = Assistant(model_for(model, found.ontology), found)
        # A model's first answer loads libraries, which no annotator should wait for.
        assistant.model.score([Window("", 0, (PATIENT,), ("你好",))])
        with _listening(assistant, host, port) as backend:
            threading.Thread(target=backend.serve_forever, daemon=True).start()
            assisting = Assisting(f"http://{host}:{backend.server_port}{backend.prefix}", assistant, client)
            try:
                assisting.connect_projects()
                yield assisting
            finally:
                try:
                    assisting.disconnect()
                except MiedsError as error:
                    log.warning("Could not disconnect; the next run of assist will. %s", error)
                backend.shutdown()


def _listening(assistant: Assistant, host: str, wanted: int | None) -> Backend:
    prefix = "" if is_loopback(host) else f"/{secrets.token_urlsafe(16)}"
    for port in range(ASSIST_PORT, ASSIST_PORT + 100) if wanted is None else [wanted]:
        try:
            return Backend((host, port), assistant, prefix)
        except OSError as error:
            cause = error.strerror
    raise MiedsError(f"Cannot listen on {host}:{port} ({cause}). Choose another with --port or --host.")
