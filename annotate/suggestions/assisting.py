"""Live suggestions: linking the backend to a campaign's projects, for as long as it runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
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
    of_campaign,
)
from mieds.annotate.suggestions.backend import Backend, listening
from mieds.annotate.suggestions.suggesting import Assistant
from mieds.core.errors import MiedsError
from mieds.core.progress import log

TITLE = "mieds assist"
WATCH_SECONDS = 10


def pushed_model(folder: Path, campaign: str | None) -> Path | None:
    """The folder of the model that the campaign's latest push named."""
    name = campaign and remembered(folder, campaign).get("model")
    return folder / name if name and (folder / name).is_dir() else None


@dataclass
class Assisting:
    backend: Backend = field(repr=False)
    client: Client = field(repr=False)
    # Without a model, it takes over only dialogue projects, with the model that pre-marked them.
    model: ModelSource | None = field(repr=False)
    folder: Path
    campaign: str | None  # None for whichever is the folder's
    # Each connected project, with the model version whose stored pre-labels filled its form before.
    projects: dict[int, str] = field(default_factory=dict)
    stopped: threading.Event = field(default_factory=threading.Event, repr=False)
    _unread: set[int] = field(default_factory=set, repr=False)  # reading fails while a push is under way
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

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
            except MiedsError as error:
                if said != str(error):
                    log.warning("%s", error)
                said = str(error)

    def connect_projects(self) -> None:
        """Connect the projects that are new, or that a later push has switched to its own pre-labels."""
        with self._lock:
            self._connect_projects()

    def _connect_projects(self) -> None:
        name = campaign_name(self.folder, self.campaign) or (self.assistant and self.assistant.campaign.name)
        if self.model is not None:
            campaign, projects = find_campaign(self.client, name or None)
            projects = [project for project in projects if not project.review]
        else:
            own = of_campaign(list_projects(self.client), name) if name else []
            projects = [project for project in own if project.by == DIALOGUE and not project.review]
            if not projects:
                return
            campaign = newest(project.campaign for project in projects if project.campaign)
        assistant = self._assistant_for(campaign)
        self.projects = {p.id: self.projects[p.id] for p in projects if p.id in self.projects}
        for project in projects:
            connected = project.id in self.projects and project.model_version == TITLE
            if not connected and (self.model is not None or self._is_left_to_us(project, assistant)):
                self._connect(project)
                self._unread.add(project.id)
            if project.id in self._unread:
                assistant.remember(fetch_tasks(self.client, project))
                self._unread.remove(project.id)

    def _assistant_for(self, campaign: Campaign) -> Assistant:
        source = self.model or pushed_model(self.folder, campaign.name) or LEXICON
        assistant = self.assistant
        if assistant is None or (assistant.campaign.name, assistant.source) != (campaign.name, source):
            self.disconnect()
            assistant = self.backend.assistant = Assistant(source, campaign)
            threading.Thread(target=assistant.keep_learning, daemon=True).start()
        assistant.follow(campaign)
        return assistant

    def _is_left_to_us(self, project: Project, assistant: Assistant) -> bool:
        """Unasked, replace neither another run of assist nor marks from another source."""
        version = project.model_version
        for backend in self.client.call(self.client.sdk.ml.list, project=project.id):
            if backend.title != TITLE or (backend.url != self.url and backend.state == "CO"):
                return False
            version = backend.description if version == TITLE else version
        own = prelabeller(assistant.model, replace(assistant.campaign, by=DIALOGUE))
        if own is not None and version == own.version:
            return True
        self._release(project.id)
        return False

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
                else f"Start it with REQUESTS_CA_BUNDLE naming a copy of {self.backend.certificate}, "
                "or pass --certificate with one that it trusts"
                if self.backend.certificate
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

    def _release(self, project: int) -> None:
        earlier = self.projects.pop(project, None)
        with suppress(Refusal):  # the project has been deleted
            if earlier is None or self._remove_backend(project, self.url) is None:
                return  # it was never ours, or a later run has taken over
            if self.client.call(self.client.sdk.projects.get, project).model_version in (TITLE, "", None):
                self._fill_from(project, earlier)

    def disconnect(self) -> None:
        if self.assistant:
            self.assistant.stop()
        for project in list(self.projects):
            self._release(project)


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
