"""Which of a campaign's dialogues a table's are. Text decides, and an id never passes to other text."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mieds.annotate.labelstudio.tasks import Task, same_turns
from mieds.annotate.server.launcher.names import email_of
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.reading import read_json
from mieds.core.writing import locked, write_json
from mieds.schemas.dialogue import PATIENT, Window, fingerprint, group_dialogues, rebuild_dialogue

KEY_FILE = "campaign-key.json"

_LOOKALIKE_PERCENT = 90
# This many lookalikes in a table with nothing unchanged are other patients, who filled in the same form.
_NEW_BATCH = 3

Dialogues = Mapping[str, Sequence[Window]]


@dataclass(frozen=True)
class Matched:
    dialogues: dict[str, Sequence[Window]]  # the table's, under the campaign's ids
    origins: dict[str, str]  # of those and of all that the campaign has; see `Task.origin`
    known: set[str]  # those that were handed out before


def other_id(name: str, origin: str) -> str:
    """For a dialogue whose id belongs to another."""
    return f"{name}-{origin[:6]}"


def match_dialogues(windows: Sequence[Window], tasks: Sequence[Task], replace_changed: bool) -> Matched:
    ours = group_dialogues(windows)
    latest = sorted(tasks, key=lambda task: (not task.edited, task.id))
    pushed = group_dialogues({window.key: window for task in latest for window in task.windows}.values())
    origins = {task.window.dialogue_id: task.origin for task in latest}
    own = {name: _origin(group) for name, group in ours.items()}

    by_origin = {origin: name for name, origin in origins.items()}
    names = {name: by_origin[origin] for name, origin in own.items() if origin in by_origin}
    names |= _same_text(_without(ours, names), _without(pushed, set(names.values())))
    free = pushed.keys() - names.values()
    namesakes = (ours.keys() - names.keys()) & free
    edits = {n for n in namesakes if _covers(ours[n], pushed[n]) and look_alike(ours[n], pushed[n])}
    if not names and len(edits) >= _NEW_BATCH and not replace_changed:
        edits = set()

    dialogues: dict[str, Sequence[Window]] = {}
    left = 0
    for name, group in ours.items():
        new = names.get(name) or (other_id(name, own[name]) if name in pushed and name not in edits else name)
        origins.setdefault(new, own[name])
        dialogues[new] = group if new == name else [window._replace(dialogue_id=new) for window in group]
        replaceable = replace_changed and name in names and _covers(group, pushed[new])
        if name in names and not replaceable and differ(group, pushed[new]):
            dialogues[new], left = pushed[new], left + 1
    if left:
        log.info(
            "%d dialogues were handed out with other masking, punctuation or windows, and stay as they are. "
            "--replace-changed has them labelled anew.",
            left,
        )
    if moved := sum(name in pushed for name in ours.keys() - names.keys() - edits):
        log.info("%d new dialogues have the ids of earlier ones, so theirs get an ending.", moved)
    return Matched(dialogues, origins, dialogues.keys() & pushed.keys())


def _origin(windows: Sequence[Window]) -> str:
    text = rebuild_dialogue(windows)[0].utterances
    return fingerprint([("", windows[0].dialogue_id), *text])


def _without(dialogues: Dialogues, names: Collection[str]) -> Dialogues:
    return {name: group for name, group in dialogues.items() if name not in names}


def _same_text(ours: Dialogues, pushed: Dialogues) -> dict[str, str]:
    """Our ids with theirs, one to one: a table may hold the same text twice."""
    # Either side may hold only some of a dialogue's windows.
    names = {name: name for name in ours.keys() & pushed.keys() if agree(ours[name], pushed[name])}
    ours, pushed = _without(ours, names), _without(pushed, names)
    if not ours or not pushed:
        return names
    from mieds.dataset.identity import identities

    found = identities([rebuild_dialogue(group)[0] for group in (*ours.values(), *pushed.values())])
    mine, theirs = dict(zip(ours, found, strict=False)), dict(zip(pushed, found[len(ours) :], strict=True))
    names |= {name: name for name, identity in mine.items() if theirs.get(name) == identity}
    free = defaultdict(list)
    for name in reversed(theirs):
        if name not in names:
            free[theirs[name]].append(name)
    return names | {
        n: free[identity].pop() for n, identity in mine.items() if n not in names and free[identity]
    }


def differ(ours: Iterable[Window], theirs: Iterable[Window]) -> bool:
    """Whether any window that both have shows other text."""
    shown = {window.window_index: window for window in ours}
    return not all(same_turns(shown.get(window.window_index, window), window) for window in theirs)


def agree(ours: Sequence[Window], theirs: Sequence[Window]) -> bool:
    """Whether they can be parts of one dialogue, and have more in common than a greeting."""
    return not differ(ours, theirs) and look_alike(ours, theirs)


def _covers(ours: Sequence[Window], theirs: Sequence[Window]) -> bool:
    """Otherwise the end of the old text would stay behind the new."""
    return {window.window_index for window in theirs} <= {window.window_index for window in ours}


def look_alike(ours: Iterable[Window], theirs: Iterable[Window]) -> bool:
    """Whether the patient mostly says the same. Doctors say the same to many."""
    from rapidfuzz.fuzz import ratio

    turns = [dict.fromkeys(turn for window in side for turn in window.turns) for side in (ours, theirs)]
    one, other = ([text for speaker, text in side if speaker == PATIENT] for side in turns)
    if not one or not other:
        return not turns[0].keys().isdisjoint(turns[1])
    kept, shorter = sum(map(len, set(one) & set(other))), min(sum(map(len, side)) for side in (one, other))
    return 2 * kept >= shorter or ratio("".join(one), "".join(other)) >= _LOOKALIKE_PERCENT


def _stand_ins(folder: Path) -> dict[str, str]:
    key = read_json(folder / KEY_FILE) if (folder / KEY_FILE).exists() else {}
    if not isinstance(key, dict):
        raise MiedsError(f"{folder / KEY_FILE}: not as mieds wrote it. Restore it, or move it away.")
    return key


def stand_ins(ids: Iterable[str], folder: Path) -> dict[str, str]:
    """The ids that tasks show in place of those with a name or number in them, as a file's name may have."""
    from mieds.dataset.clean.mask import personal_labels

    names = list(dict.fromkeys(ids))
    if not names or not (personal := [names[position] for position in personal_labels(names)]):
        return {}
    with locked(folder / KEY_FILE):
        key = {name: f"d{secrets.token_hex(6)}" for name in personal} | _stand_ins(folder)
        write_json(folder / KEY_FILE, key, private=True)
    return key


def with_own_ids(tasks: list[Task], folder: Path) -> list[Task]:
    own = {shown: name for name, shown in _stand_ins(folder).items()}
    return [task.renamed(own[name]) if (name := task.window.dialogue_id) in own else task for task in tasks]


def as_known(names: Iterable[str], tasks: Iterable[Task]) -> list[str]:
    """People's names as their tasks spell them. Li and li have one account, and are not two annotators."""
    assignees = sorted({task.assignee for task in tasks})
    known = {email_of(name): name for name in assignees}
    return [name if name in assignees else known.get(email_of(name), name) for name in names]
