"""Starts Label Studio with the changes that its environment variables cannot make."""

import os
import re
import shutil
import sqlite3
import sys
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.servers.basehttp import WSGIRequestHandler
from django.http import HttpResponse, JsonResponse
from label_studio import server

from .names import ASSIST

SCRIPT_PATH = "/mieds/labelling.js"
_SCRIPT = Path(__file__).parents[2] / "labelstudio" / "templates" / "labelling.js"
_EMPTY_DATABASE = Path(sys.prefix) / "empty.sqlite3"


def own_pages(get_response: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Middleware for what needs no account, such as adding the script for annotators to every page."""

    def respond(request: Any) -> Any:
        # The interface asks for /heidi-tips, which would make the server call GitHub.
        if request.path.startswith("/heidi-tips"):
            return JsonResponse({}, status=404)
        if request.path == SCRIPT_PATH:
            headers = {"Cache-Control": "no-cache"}
            return HttpResponse(_SCRIPT.read_bytes(), "text/javascript; charset=utf-8", headers=headers)
        response = get_response(request)
        # Deleting a project sends no signal for its exports.
        project = re.fullmatch(r"/api/projects/(\d+)/?", request.path)
        if project and request.method == "DELETE" and response.status_code == 204:
            shutil.rmtree(
                Path(settings.MEDIA_ROOT, settings.DELAYED_EXPORT_DIR, project[1]), ignore_errors=True
            )
        if not response.streaming and response.get("Content-Type", "").startswith("text/html"):
            tag = f'<script src="{SCRIPT_PATH}"></script></head>'.encode()
            response.content = response.content.replace(b"</head>", tag, 1)
            response["Content-Length"] = len(response.content)
        return response

    return respond


def _migrate(migrate: Callable[[], None], database: Path, is_new: bool) -> None:
    """An empty database takes half a minute to build, so one is kept to copy."""
    migrate()
    if is_new and not _EMPTY_DATABASE.exists():
        partial = _EMPTY_DATABASE.with_suffix(f".{os.getpid()}")
        with suppress(sqlite3.Error), closing(sqlite3.connect(database)) as built:
            built.execute("VACUUM INTO ?", [str(partial)])
            partial.replace(_EMPTY_DATABASE)


def _keep_no_exports() -> None:
    """Label Studio leaves each export's file behind, with all the text, even once its project is deleted."""
    from data_export.models import ConvertedFormat, DataExport, Export
    from django.db.models.signals import post_delete

    for model in Export, ConvertedFormat:
        post_delete.connect(
            lambda instance, **_: instance.file and instance.file.delete(save=False), model, False
        )
    save, generate, saved = DataExport.save_export_files, DataExport.generate_export_file, threading.local()

    def save_and_note(*arguments: Any) -> str:
        saved.path = Path(save(*arguments))
        return str(saved.path)

    def generate_and_remove(*arguments: Any, **options: Any) -> Any:
        try:
            return generate(*arguments, **options)
        finally:
            if path := vars(saved).pop("path", None):
                path.unlink(missing_ok=True)
                path.with_stem(f"{path.stem}-info").unlink(missing_ok=True)

    DataExport.save_export_files, DataExport.generate_export_file = save_and_note, generate_and_remove
    listed = {
        Path(row.file.name).name for m in (Export, ConvertedFormat) for row in m.objects.all() if row.file
    }
    for folder in Path(settings.EXPORT_DIR), Path(settings.MEDIA_ROOT, settings.DELAYED_EXPORT_DIR):
        for path in folder.rglob("*"):
            if path.is_file() and path.name not in listed:
                path.unlink()


def _restore_signals() -> None:
    """Deleting a project mutes all signals. Django would remember that, and keep later exports' files."""
    from core.utils.common import temporary_disconnect_all_signals as muting

    reconnect = muting.reconnect

    def reconnect_and_forget(muted: Any, signal: Any) -> None:
        reconnect(muted, signal)
        signal.sender_receivers_cache.clear()

    muting.reconnect = reconnect_and_forget


def _lock_no_tasks() -> None:
    """A project is one person's. A lock would only make them skip a task that the lead had looked at."""
    from tasks.models import Task, TaskLock

    Task.set_lock = lambda *_: None
    TaskLock.objects.all().delete()


def _outlive_suggestions() -> None:
    """When suggestions are killed, forms go back to their stored pre-labels."""
    from projects.models import Project
    from tasks.models import Task

    # Those from before this start would be sent the token and the text, whatever has taken their port.
    for project in Project.objects.filter(ml_backends__title=ASSIST):
        for backend in project.ml_backends.filter(title=ASSIST):
            project.webhooks.filter(url=f"{backend.url}/webhook").delete()
            earlier = backend.description if project.model_version == ASSIST else project.model_version
            backend.delete()
            Project.objects.filter(pk=project.pk).update(model_version=earlier or "")
    live = Task.get_predictions_for_prelabeling

    def live_or_stored(task: Any) -> Any:
        if (found := live(task)) is not None:
            return found
        return task.predictions.filter(model_version=task.project.ml_backend.description)

    Task.get_predictions_for_prelabeling = live_or_stored


def _stop_with_mieds() -> None:
    os.read(0, 1)
    os._exit(0)


def main() -> None:
    sys.path.insert(0, server.LS_PATH)
    database = Path(settings.DATABASES["default"]["NAME"])
    is_new, migrate = not database.exists(), server._apply_database_migrations
    if is_new and _EMPTY_DATABASE.exists():
        shutil.copyfile(_EMPTY_DATABASE, database)

    def when_ready() -> None:
        _migrate(migrate, database, is_new)
        _keep_no_exports()
        _restore_signals()
        _lock_no_tasks()
        _outlive_suggestions()

    server._apply_database_migrations = when_ready
    # Otherwise each reply's body waits 40 ms for its headers to be acknowledged.
    WSGIRequestHandler.disable_nagle_algorithm = True
    settings.MIDDLEWARE.insert(0, f"{__name__}.own_pages")
    settings.MIDDLEWARE.append(f"{__package__}.roles.Roles")
    # There is no job queue, so do not knock at whichever Redis runs on this machine.
    nowhere = {"UNIX_SOCKET_PATH": str(Path(settings.BASE_DATA_DIR, "no-redis")), "DB": 0}
    settings.RQ_QUEUES = dict.fromkeys(settings.RQ_QUEUES, nowhere)
    # With a write-ahead log, annotators can go on submitting while a project is pulled.
    pragmas = "PRAGMA journal_mode=WAL; PRAGMA secure_delete=FAST"
    # A transaction that starts by reading cannot wait for another's write: it fails at once, half done.
    options = {"timeout": 60, "init_command": pragmas, "transaction_mode": "IMMEDIATE"}
    settings.DATABASES["default"]["OPTIONS"] = options
    # On Windows, a thread that waits on standard input can block the loading of libraries.
    if os.name == "posix":
        threading.Thread(target=_stop_with_mieds, daemon=True).start()
    server.main()
