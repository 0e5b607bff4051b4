"""Live suggestions: linking the backend to a campaign's projects, for as long as it runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mieds.annotate.labelstudio.campaign import DIALOGUE, Campaign, campaign_name, newest, remembered
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT, Client, Refusal, connect
from mieds.annotate.labelstudio.prelabels import LEXICON, ModelSource, prelabeller
from mieds.annotate.labelstudio.projects import (
    Project,
    fetch_tasks,
    find_campaign,
    list_projects,
)
from mieds.annotate.server.launcher.names import ASSIST
from mieds.annotate.suggestions.backend import Backend, listening
from mieds.annotate.suggestions.suggesting import Assistant
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.schemas.parquet import is_path

WATCH_SECONDS = 10


def pushed_model(folder: Path, campaign: str | None) -> Path | None:
    """The folder of the model that the campaign's latest push named."""
    name = campaign and remembered(folder, campaign).get("model")
    return folder / name if name and (folder / name).is_dir() else None


class Assisting:
    """Without a `model`, it takes over only dialogue projects, with the model that pre-marked them."""

    def __init__(
        self, backend: Backend, client: Client, model: ModelSource | None, folder: Path, campaign: str | None
    ) -> None:
        self.backend, self.client, self.model, self.folder = backend, client, model, folder
        self.campaign = campaign  # None for whichever is the folder's
        self.projects: set[int] = set()  # the connected ones
        self.stopped, self._lock = threading.Event(), threading.Lock()
        self._unread: set[int] = set()  # reading fails while a push is under way
        self._started_from: object = None  # the assistant's campaign and model

    @property
    def url(self) -> str:
        """The backend's, as Label Studio calls it."""
        return self.backend.url

    @property
    def assistant(self) -> Assistant | None:
        return self.backend.assistant

    def watch(self) -> None:
        """Wait until interrupted."""
        while not self.stopped.wait(1):  # on Windows, Ctrl+C ends no endless wait
            pass

    def keep_connected(self) -> None:
        said = None
        while not self.stopped.wait(WATCH_SECONDS):
            try:
                self.connect_projects()
            except (MiedsError, OSError) as error:
                if said != str(error):
                    log.warning("%s", error)
                said = str(error)

    def connect_projects(self) -> None:
        """Connect the projects that are new, or that a later push has switched to its own pre-labels."""
        with self._lock:
            campaign, projects = self._wanted()
            if campaign is None:
                return
            assistant = self._assistant_for(campaign)
            self.projects &= {project.id for project in projects}
            for project in projects:
                connected = project.id in self.projects and project.model_version == ASSIST
                if not connected and (self.model is not None or self._is_left_to_us(project, assistant)):
                    self._connect(project)
                    self._unread.add(project.id)
                if project.id in self._unread:
                    assistant.remember(fetch_tasks(self.client, project))
                    self._unread.remove(project.id)

    def _wanted(self) -> tuple[Campaign | None, list[Project]]:
        name = campaign_name(self.folder, self.campaign)
        name = name or (self.assistant.campaign.name if self.assistant else None)
        if self.model is not None:
            campaign, projects = find_campaign(self.client, name, self.folder)
            return campaign, [project for project in projects if not project.review]
        own = list_projects(self.client, name) if name else []
        projects = [project for project in own if project.by == DIALOGUE and not project.review]
        return newest(p.campaign for p in projects if p.campaign) if projects else None, projects

    def _assistant_for(self, campaign: Campaign) -> Assistant:
        source = self.model or pushed_model(self.folder, campaign.name) or LEXICON
        # Each round's model is trained into the same folder.
        saved = {path.stat().st_mtime_ns for path in Path(source).glob("*.json")} if is_path(source) else None
        assistant = self.assistant
        if assistant is None or self._started_from != (campaign.name, source, saved):
            fresh = Assistant(source, campaign)
            self.disconnect()
            assistant = self.backend.assistant = fresh
            self._started_from = campaign.name, source, saved
            threading.Thread(target=assistant.keep_learning, daemon=True).start()
        assistant.follow(campaign)
        return assistant

    def _is_left_to_us(self, project: Project, assistant: Assistant) -> bool:
        """Unasked, replace neither another run of assist nor marks from another source."""
        version = project.model_version
        for backend in self._backends(project.id):
            if backend.title != ASSIST or (backend.url != self.url and backend.state == "CO"):
                return False
            version = backend.description if version == ASSIST else version
        own = prelabeller(assistant.model, replace(assistant.campaign, by=DIALOGUE))
        if pushed_model(self.folder, assistant.campaign.name) or (own and version == own.version):
            return True
        if project.id in self.projects:
            self._release(project.id, self.url)
        return False

    def _backends(self, project: int) -> Any:
        return self.client.call(self.client.sdk.ml.list, project=project)

    def _connect(self, project: Project) -> None:
        earlier = self._release(project.id)
        if self._backends(project.id):
            raise MiedsError(
                f"{project.title} has another model connected. Remove it under Settings > Model."
            )
        # The description keeps the earlier version for the next run, should this one be killed.
        backend: dict[str, Any] = {"url": self.url, "title": ASSIST, "description": earlier}
        try:
            self.client.call(self.client.sdk.ml.create, project=project.id, **backend)
        except Refusal as refusal:
            self._release(project.id)  # a refused webhook leaves it half made
            advice = "If it runs elsewhere or in a container, pass this computer's address as --host"
            if refusal.status == 403:
                advice = "Start Label Studio with ML_BLOCK_LOCAL_IP=false and SSRF_PROTECTION_ENABLED=false"
            elif self.backend.certificate:
                advice = (
                    f"Start it with REQUESTS_CA_BUNDLE naming a copy of {self.backend.certificate}, "
                    "or pass --certificate with one that it trusts"
                )
            raise MiedsError(
                f"{self.client.url}: cannot or will not call assist (HTTP {refusal.status}). "
                f"{advice}; or store pre-labels with `mieds export-labelstudio --model`."
            ) from None
        self.projects.add(project.id)
        self.client.update_project(project.id, model_version=ASSIST)

    def _release(self, project: int, url: str | None = None) -> str:
        """Remove the backend at `url`, or that of any run. Returns the version that then fills the form."""
        client = self.client
        self.projects.discard(project)
        version: str = client.call(client.sdk.projects.get, project).model_version or ""
        for backend in self._backends(project):
            if backend.title == ASSIST and url in (None, backend.url):
                # Left behind, the webhook would post patients' text to whatever takes the port next.
                for webhook in client.call(client.sdk.webhooks.list, project=project):
                    if webhook.url == f"{backend.url}/webhook":
                        client.call(client.sdk.webhooks.delete, webhook.id)
                client.call(client.sdk.ml.delete, backend.id)
                if version == ASSIST:
                    client.update_project(project, model_version=(version := backend.description or ""))
        return version

    def disconnect(self) -> None:
        if self.assistant:
            self.assistant.stop()
        for project in list(self.projects):
            with suppress(Refusal):  # it has been deleted
                self._release(project, self.url)


@contextmanager
def assist(
    model: ModelSource | None = None,
    *,
    port: int | None = None,
    host: str = "127.0.0.1",
    certificate: str | Path | None = None,
    unencrypted: bool = False,
    url: str | None = None,
    token: str | None = None,
    campaign: str | None = None,
    folder: str | Path = ".",
    timeout: float = DEFAULT_TIMEOUT,
) -> Iterator[Assisting]:
    """For the length of the block, fill each form from `model` and the answers so far.

    A window starts from the annotator's previous one. Dialogues are marked by `model` and by `quick`, which
    is retrained as they are submitted. Shared tasks and reviews get no suggestions. Without `model`, it waits
    for the folder's dialogue projects, now or later, and goes on from the model that pre-marked them.

    `host` is the address under which Label Studio reaches this computer. On a network it is served by HTTPS,
    with `certificate` (a PEM file that holds its key too) or else a self-signed one.
    """
    with (
        connect(url, token, timeout) as client,
        listening(host, port, Path(certificate) if certificate else None, unencrypted) as backend,
    ):
        assisting = Assisting(backend, client, model, Path(folder).resolve(), campaign)
        watcher = threading.Thread(target=assisting.keep_connected, daemon=True)
        try:
            # Unasked, it must not keep a server from starting. The watcher says why, and tries again.
            with suppress(MiedsError) if model is None else nullcontext():
                assisting.connect_projects()
            watcher.start()
            yield assisting
        finally:
            assisting.stopped.set()
            if watcher.is_alive():
                watcher.join()
            try:
                assisting.disconnect()
            except MiedsError as error:
                log.warning("Could not disconnect; the next run of assist will. %s", error)
