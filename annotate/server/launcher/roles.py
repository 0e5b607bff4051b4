"""Roles, which the free Label Studio lacks: the lead may do everything, and others label their own work.

Whatever is not listed here is refused, so a route that a later Label Studio adds is closed.
"""

import json
import os
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from data_manager.models import View
from django.db import transaction
from django.http import HttpResponse, HttpResponseRedirect, JsonResponse
from projects.api import ProjectCountsListAPI, ProjectListAPI
from projects.models import Project
from rest_framework.authentication import TokenAuthentication
from rest_framework.authtoken.models import Token
from rest_framework.exceptions import APIException
from rest_framework_simplejwt.token_blacklist.models import BlacklistedToken, OutstandingToken
from tasks.models import Annotation, AnnotationDraft, Prediction, Task
from users.api import UserAPI
from users.models import User

from .names import ACCOUNTS_PATH, OWNER, email_of

_READ, _EDIT = "GET HEAD", "GET HEAD PUT PATCH"
# The paths that are open without logging in. Signing up needs the lead's invitation.
_PUBLIC = re.compile(
    r"/(?:(?:static|react-app|dm|label-studio-frontend)/.*|(?:sw|sw-fallback)\.js|favicon\.ico"
    r"|(?:health|logout|user/login|user/signup|api/token/refresh)/?)"
)
# For all but the lead: a path, the methods allowed on it, and what the number in it stands for.
_ALLOWED: list[tuple[str, str, Any]] = [
    (r"|/projects|/user/account(?:/[\w-]+)?|/data/avatars/.+|(?:/api)?/version", _READ, None),
    (r"/api/current-user/(?:whoami|token)|/api/users|/api/projects(?:/counts)?", _READ, None),
    (r"/api/current-user/(?:product-tour|hotkeys)", _EDIT, None),
    (r"/api/users/(\d+)", _EDIT, User),
    (r"/projects/(\d+)(?:/data)?", _READ, Project),
    (r"/api/projects/(\d+)(?:/(?:next|label-stream-history|model-versions|annotators))?", _READ, Project),
    (r"/api/tasks|/api/dm/(?:columns|project)", _READ, Project),
    (r"/api/dm/(?:actions|views)", f"{_READ} POST", Project),
    (r"/api/dm/views/(\d+)", f"{_EDIT} DELETE", View),
    (r"/api/tasks/(\d+)(?:/agreement)?", _READ, Task),
    (r"/api/tasks/(\d+)/(?:annotations|drafts|annotations/\d+/drafts)", f"{_READ} POST", Task),
    (r"/api/annotations/(\d+)", f"{_EDIT} DELETE", Annotation),
    (r"/api/annotations/(\d+)/convert-to-draft", "POST", Annotation),
    (r"/api/drafts/(\d+)", f"{_EDIT} DELETE", AnnotationDraft),
]
# The parameters by which a request can name further things, each of which must be the person's own too.
_NAMES = {
    "project": Project,
    "view": View,
    "task": Task,
    "annotation": Annotation,
    "annotation_id": Annotation,
    "parent_prediction": Prediction,
    "completed_by": User,
}
# The labelling page asks for these settings, and does as well without them.
_EMPTY = {"/api/ml": [], "/api/label_links": {"count": 0, "results": []}}
_OWNER = re.compile(OWNER.format("(.+?)"))
_NEXT_TASK = "next_task"
_NOT_YOURS = "这个账号只能标注分给自己的项目。其他操作请联系项目负责人。"


def is_lead(user: Any) -> bool:
    return bool(user.is_authenticated and user.email == os.environ["LABEL_STUDIO_USERNAME"])


def owns(user: Any, project: Any) -> bool:
    """mieds names the owner in a project's description and tasks. The lead may add an address there."""
    description = project.description or ""
    if user.email in re.findall(r"[\w.+-]+@[\w.-]+\w", description.lower(), re.ASCII):
        return True
    if named := _OWNER.match(description):
        return bool(email_of(named[1]) == user.email)
    first = project.tasks.order_by("id").values_list("data", flat=True).first() or {}
    return bool(email_of(str(first.get("assignee") or "")) == user.email)


def _is_own(user: Any, model: Any, number: object, changes: bool) -> bool:
    found = (
        model.objects.filter(pk=str(number)).first() if re.fullmatch(r"[0-9]{1,18}", str(number)) else None
    )
    if found is None or model is User:
        return bool(found == user)
    author = {Annotation: "completed_by_id", AnnotationDraft: "user_id"}.get(model)
    if author and changes and getattr(found, author) != user.id:
        return False
    return owns(user, found if model is Project else getattr(found, "task", found).project)


def _named(request: Any, arguments: dict[str, Any]) -> Iterator[tuple[Any, object]]:
    """All that a request names, in its path, query or body. Raises ValueError for a body that is not JSON."""
    body = {}
    if request.body:
        if request.content_type != "application/json" or (request.encoding or "utf-8").lower() != "utf-8":
            raise ValueError("not JSON")
        body = json.loads(request.body.decode())
    if not isinstance(body, dict):
        raise ValueError("not an object")
    for name, model in _NAMES.items():
        for value in (*request.GET.getlist(name), body.get(name), arguments.get(name)):
            value = value.get("id") if isinstance(value, dict) else value
            if value not in (None, "") and (model is not View or str(value) != "0"):
                yield model, value


def may(user: Any, request: Any, arguments: dict[str, Any]) -> bool:
    path = request.path.rstrip("/")
    rules = ((re.fullmatch(pattern, path), methods, model) for pattern, methods, model in _ALLOWED)
    match, methods, model = next((rule for rule in rules if rule[0]), (None, "", None))
    if match is None or request.method not in methods.split():
        return False
    changes = request.method not in _READ.split()
    try:
        named = list(_named(request, arguments))
    except (ValueError, RecursionError):
        return False
    if match.lastindex:
        named.append((model, match[1]))
    elif model:
        # Left unnamed, the project would be the server's first, or all of them.
        in_query = request.GET.get("project") or (
            path == "/api/tasks" and request.GET.get("view", "0") != "0"
        )
        if not (in_query or (changes and path == "/api/dm/views" and any(m is Project for m, _ in named))):
            return False
    if path == "/api/dm/actions" and changes and request.GET.getlist("id") != [_NEXT_TASK]:
        return False
    # Taking back a skip deletes it. An answer can only be corrected.
    skips = Annotation.objects.filter(was_cancelled=True)
    if model is Annotation and request.method == "DELETE":
        return _is_own(user, model, match[1], changes) and bool(skips.filter(pk=match[1]).exists())
    return all(_is_own(user, kind, number, changes and kind is model) for kind, number in named)


def _caller(request: Any) -> Any:
    """The account, found as the API will find it: by token before session."""
    try:
        by_token = TokenAuthentication().authenticate(request)
    except APIException:
        return None
    return by_token[0] if by_token else request.user if request.user.is_authenticated else None


def _narrow(view: Any, visible: Callable[[Any, Any], Any]) -> None:
    """Let a list show others than the lead only what `visible` keeps of it."""
    everything = view.get_queryset

    def get_queryset(self: Any) -> Any:
        return (
            everything(self) if is_lead(self.request.user) else visible(everything(self), self.request.user)
        )

    view.get_queryset = get_queryset


class Roles:
    """Django middleware."""

    def __init__(self, get_response: Callable[[Any], Any]) -> None:
        self.get_response = get_response
        for view in ProjectListAPI, ProjectCountsListAPI:
            _narrow(
                view,
                lambda rows, user: rows.filter(pk__in=[p.pk for p in Project.objects.all() if owns(user, p)]),
            )
        _narrow(UserAPI, lambda rows, user: rows.filter(pk=user.pk))

    def __call__(self, request: Any) -> Any:
        if request.path == ACCOUNTS_PATH:
            user = _caller(request)
            # By token only, so that no other site can make the lead's browser post here.
            allowed = user and is_lead(user) and "Token" in request.headers.get("Authorization", "")
            return _change_accounts(user, json.loads(request.body)) if allowed else _refusal(request)
        response = self.get_response(request)
        if getattr(request, "restricted", False) and response.status_code == 200:
            _hide_what_is_refused(request.path.rstrip("/"), response)
        return response

    def process_view(self, request: Any, view: Any, _: Any, arguments: dict[str, Any]) -> Any:
        if _PUBLIC.fullmatch(request.path):
            return None
        user = _caller(request)
        if user is None:
            if request.path.startswith("/api/"):
                return JsonResponse({"detail": "Log in, or give a valid token."}, status=401)
            return HttpResponseRedirect(f"/user/login/?next={quote(request.get_full_path())}")
        if is_lead(user):
            return None
        request.restricted = True
        if request.method == "GET" and request.path == "/":
            return HttpResponseRedirect("/projects/")
        if request.method == "GET" and (empty := _EMPTY.get(request.path.rstrip("/"))) is not None:
            return JsonResponse(empty, safe=False)
        return None if may(user, request, arguments) else _refusal(request)


def _refusal(request: Any) -> Any:
    if "text/html" in request.headers.get("Accept", ""):
        page = f'<!doctype html><meta charset="utf-8"><p>{_NOT_YOURS}<p><a href="/projects/">我的项目</a>'
        return HttpResponse(page, status=403)
    return JsonResponse({"detail": _NOT_YOURS}, status=403, json_dumps_params={"ensure_ascii": False})


def _hide_what_is_refused(path: str, response: Any) -> None:
    """The interface draws its menus from these two replies."""
    if path == "/api/dm/actions" and isinstance(actions := json.loads(response.content), list):
        response.content = json.dumps([action for action in actions if action["id"] == _NEXT_TASK])
    elif path == "/api/current-user/whoami":
        me = json.loads(response.content)
        kept = [
            p for p in me.get("permissions", ()) if re.match(r"annotations|views|(projects|tasks)\.view", p)
        ]
        response.content = json.dumps(me | {"permissions": kept})


def _change_accounts(lead: Any, changes: dict[str, str | None]) -> Any:
    """Give each address its password, making the account if need be. Without a password it is disabled."""
    with transaction.atomic():
        for email, password in changes.items():
            user = User.objects.filter(email=email).first()
            if user is None:
                user = User.objects.create_user(email, password, username=email.partition("@")[0])
                lead.active_organization.add_user(user)
                user.active_organization = lead.active_organization
            else:
                # A new password ends the account's sessions. Its tokens must end too.
                user.set_password(password)
                Token.objects.filter(user=user).delete()
                Token.objects.create(user=user)
                for token in OutstandingToken.objects.filter(user=user):
                    BlacklistedToken.objects.get_or_create(token=token)
            user.is_active = password is not None
            user.save()
    return JsonResponse({user.email: user.is_active for user in User.objects.all()})
