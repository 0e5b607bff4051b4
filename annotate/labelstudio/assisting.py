"""Connecting the suggestion backend to a campaign's projects, and disconnecting it again."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from mieds.annotate.labelstudio.backend import Assistant, Backend
from mieds.annotate.labelstudio.campaign import campaign_name
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT, Client, Refusal, connect, is_loopback
from mieds.annotate.labelstudio.prelabels import ModelSource, model_for
from mieds.annotate.labelstudio.projects import Project, fetch_tasks, find_campaign
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.schemas.windows import PATIENT, Window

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
        if self.client.request("GET", "ml/", project=project.id):
            raise MiedsError(
                f"{project.title} has another model connected. Remove it under Settings > Model."
            )
        # The description keeps the earlier version for the next run, should this one be killed.
        backend = {"project": project.id, "url": self.url, "title": TITLE, "description": earlier}
        try:
            self.client.request("POST", "ml/", backend)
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
        self.client.request("PATCH", f"projects/{project}/", {"model_version": version})

    def _remove_backend(self, project: int, url: str | None = None) -> str | None:
        """Remove the one at `url`, or that of any run. Returns the model version that it had displaced."""
        displaced = None
        for backend in self.client.request("GET", "ml/", project=project):
            if backend["title"] == TITLE and url in (None, backend["url"]):
                displaced = backend["description"] or ""
                # Left behind, the webhook would post patients' text to whatever takes the port next.
                for webhook in self.client.request("GET", "webhooks/", project=project):
                    if webhook["url"] == f"{backend['url']}/webhook":
                        self.client.request("DELETE", f"webhooks/{webhook['id']}/")
                self.client.request("DELETE", f"ml/{backend['id']}")
        return displaced

    def disconnect(self) -> None:
        for project, earlier in self.projects.items():
            with suppress(Refusal):  # the project has been deleted
                if self._remove_backend(project, self.url) is None:
                    continue  # a later run has taken over
                if self.client.request("GET", f"projects/{project}/")["model_version"] in (TITLE, "", None):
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
