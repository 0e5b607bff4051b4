"""Dialogues and their mentions, and the two views of them: windows and findings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise, starmap
from typing import TYPE_CHECKING, NamedTuple, Self

if TYPE_CHECKING:
    from mieds.schemas.ontology import Ontology

PATIENT = "patient"
DOCTOR = "doctor"
PADDING = ""
CHINESE_SPEAKERS = {PATIENT: "患者", DOCTOR: "医生"}
# Published corpora let an utterance differ by a character from one window to the next.
_SAME_TEXT_PERCENT = 90


class Label(NamedTuple):
    category: str
    item: str
    status: str

    def __str__(self) -> str:
        return "/".join(self)


class Utterance(NamedTuple):
    speaker: str
    text: str


class Mention(NamedTuple):
    """Code points `start` to `end` of an utterance, which name an item."""

    utterance: int  # its position in the dialogue
    start: int
    end: int
    category: str
    item: str  # empty for a span that nobody named, which gives no label
    status: str  # of a question, the status of its answer
    answer: int | None = None  # the utterance that answered it
    probability: float | None = None  # None unless a model found it

    @property
    def label(self) -> Label:
        return Label(self.category, self.item, self.status)


@dataclass(frozen=True, slots=True)
class Dialogue:
    id: str  # only a name: see `mieds.dataset.identity`
    utterances: tuple[Utterance, ...]
    mentions: tuple[Mention, ...] | None = None  # None where only window labels are known, or nothing is

    def quote(self, mention: Mention) -> str:
        return self.utterances[mention.utterance].text[mention.start : mention.end]


class Window(NamedTuple):
    """An utterance and those before it, oldest first and padded on the left.

    `labels` is `()` for "nothing here" and `None` for "not labelled".
    """

    dialogue_id: str
    window_index: int
    speakers: tuple[str, ...]
    utterances: tuple[str, ...]
    labels: tuple[Label, ...] | None = None
    position: int | None = None  # of its newest utterance in the dialogue; a table works it out if it is None
    mentions: tuple[Mention, ...] | None = None  # those in the utterances that it shows

    @property
    def key(self) -> tuple[str, int]:
        return self.dialogue_id, self.window_index

    @property
    def turns(self) -> tuple[Utterance, ...]:
        """The utterances without padding. A speaker with no text is a turn."""
        return tuple(Utterance(*turn) for turn in zip(self.speakers, self.utterances, strict=True) if turn[0])

    def showing(self, mentions: Iterable[Mention], ontology: "Ontology") -> Self:
        """This window, with its share of its dialogue's ordered mentions and the labels that they give."""
        last = self.window_index if self.position is None else self.position
        shown = tuple(m for m in mentions if 0 <= last - m.utterance < len(self.utterances))
        return self._replace(labels=window_labels(shown, last, ontology), mentions=shown)


def window_labels(shown: Iterable[Mention], last: int, ontology: "Ontology") -> tuple[Label, ...]:
    """The labels of a window that ends at utterance `last`, from the mentions that it shows, in order.

    A question counts as unknown until the window shows its answer.
    """
    labels = (
        Label(m.category, m.item, m.status if (m.answer or 0) <= last else ontology.unknown(m.category))
        for m in shown
    )
    allowed = [label for label in labels if label in ontology.label_index]
    if len({label[:2] for label in allowed}) == len(allowed):
        return tuple(allowed)  # nothing to merge, as in most windows
    return tuple(ontology.merge([label] for label in allowed))


@dataclass(frozen=True)
class Finding:
    """An entry of a patient's record: a label that survives the merge of a dialogue's windows."""

    category: str
    item: str
    status: str
    probability: float | None  # in the window that is surest of it; None unless a model found it
    utterance: int  # the evidence's position in the dialogue, from 0
    speaker: str
    text: str
    start: int | None = None  # the mention in `text`, where mentions are known
    end: int | None = None
    answer: int | None = None  # the utterance that answered it, if the mention is a question

    @property
    def label(self) -> Label:
        return Label(self.category, self.item, self.status)


# For each of a window's labels: its probability, and the place in the window's utterances that supports it.
Support = tuple[Sequence[float], Sequence[int]]


def dialogue_findings(
    windows: Sequence[Window], ontology: "Ontology", support: Mapping[int, Support] | None = None
) -> tuple[Finding, ...]:
    """The record of one dialogue, from its windows in order. `support` is a model's, by window index."""
    dialogue, newest = rebuild_dialogue(windows)
    surest: dict[Label, tuple[float | None, int]] = {}
    for window, last in zip(windows, newest, strict=True):
        if support is None:
            surest |= {label: (None, last) for label in window.labels or () if label not in surest}
            continue
        for label, probability, slot in zip(window.labels or (), *support[window.window_index], strict=True):
            back = min(len(window.utterances) - 1 - slot, sum(map(bool, window.speakers)) - 1)
            surest[label] = max(surest.get(label, (-1.0, 0)), (round(probability, 4), last - back))
    by_label: dict[Label, list[Mention]] = {}
    for mention in dialogue.mentions or ():
        by_label.setdefault(mention.label, []).append(mention)

    def finding(label: Label) -> Finding:
        probability, place = surest[label]
        if label not in by_label:
            return Finding(*label, probability, place, *dialogue.utterances[place])
        m = min(by_label[label], key=lambda m: (m.answer is not None, abs(m.utterance - place)))
        return Finding(*label, probability, m.utterance, *dialogue.utterances[m.utterance], *m[1:3], m.answer)

    return tuple(map(finding, ontology.merge(window.labels or () for window in windows)))


def fingerprint(utterances: Iterable[tuple[str, str]]) -> str:
    """A short checksum of who said exactly what."""
    text = "\x1e".join(f"{speaker}\x1f{text}" for speaker, text in utterances)
    return blake2b(text.encode(), digest_size=8).hexdigest()


def group_dialogues(windows: Iterable[Window]) -> dict[str, list[Window]]:
    """Each dialogue's windows in window order, with dialogues in order of first appearance."""
    groups: dict[str, list[Window]] = {}
    for window in windows:
        groups.setdefault(window.dialogue_id, []).append(window)
    for group in groups.values():
        group.sort(key=lambda window: window.window_index)
    return groups


def in_dialogue_order(windows: Iterable[Window]) -> list[Window]:
    return [window for group in group_dialogues(windows).values() for window in group]


def rebuild_dialogue(windows: Sequence[Window]) -> tuple[Dialogue, list[int]]:
    """The dialogue that its windows show, and where in it each window's newest utterance stands.

    Utterances that no window shows, because windows are missing, are left out.
    """
    utterances: list[Utterance] = []
    newest: list[int] = []
    places: dict[int, int] = {}
    reached = -1
    for window, position in zip(windows, locate(windows), strict=True):
        for back in reversed(range(min(position - reached, len(window.speakers)))):
            if speaker := window.speakers[-1 - back]:
                places[position - back] = len(utterances)
                utterances.append(Utterance(speaker, window.utterances[-1 - back]))
        reached = max(reached, position)
        newest.append(len(utterances) - 1)
    mentions = None
    if known := [window.mentions for window in windows if window.mentions is not None]:
        shown = {m[:6]: m for each in known for m in each if m.utterance in places}
        mentions = tuple(shown[key] for key in sorted(shown))
        if reached >= len(utterances):
            mentions = tuple(
                m._replace(utterance=places[m.utterance], answer=m.answer and places.get(m.answer))
                for m in mentions
            )
    return Dialogue(windows[0].dialogue_id, tuple(utterances), mentions), newest


def locate(windows: Sequence[Window], step: int | None = None) -> list[int]:
    """The positions of one dialogue's windows, given in order: as stored, or else from their shared text."""
    stored = [window.position for window in windows if window.position is not None]
    if len(stored) == len(windows):
        return stored
    first = windows[0]
    starts_with_one = step in (None, 1) and first.window_index == 0 and len(first.turns) == 1
    if starts_with_one and all(starmap(_moves_on_by_one, pairwise(windows))):
        return list(range(len(windows)))  # as nearly always
    turns = [window.turns for window in windows]
    # A dialogue's first window shows one step of it.
    step = step or (len(turns[0]) if first.window_index == 0 else 1)
    opens = first.window_index == 0 or not first.speakers[0]
    positions = [max(len(turns[0]), 0 if opens else (first.window_index + 1) * step) - 1]
    for number, (earlier, later) in enumerate(pairwise(turns), 1):
        expected = (windows[number].window_index - windows[number - 1].window_index) * step
        # A dialogue's last window may advance by less than a step.
        fewer = range(max(expected - step + 1, 1), expected) if number == len(turns) - 1 else ()
        likely = [expected, *fewer] if expected < len(later) else [*fewer, expected]
        if not windows[number].speakers[0] and len(later) == positions[-1] + 1 + expected:
            positions.append(len(later) - 1)  # it shows the dialogue from its start
            continue
        advances = (*likely, *range(1, len(later) + 1))
        positions.append(positions[-1] + next(n for n in advances if _overlaps(earlier, later, n)))
    return positions


def _moves_on_by_one(earlier: Window, later: Window) -> bool:
    same = earlier.utterances[1:] == later.utterances[:-1] and earlier.speakers[1:] == later.speakers[:-1]
    return same and later.window_index == earlier.window_index + 1


def _overlaps(earlier: Sequence[Utterance], later: Sequence[Utterance], advance: int) -> bool:
    """Whether `later` can be `earlier` moved on by `advance` utterances."""
    from rapidfuzz.fuzz import ratio

    theirs = later[: max(len(later) - advance, 0)]
    ours = earlier[len(earlier) - len(theirs) :]
    if ours == theirs:
        return True
    same_speakers = [turn.speaker for turn in ours] == [turn.speaker for turn in theirs]
    texts = ("".join(turn.text for turn in side) for side in (ours, theirs))
    return same_speakers and len(ours) > 1 and _SAME_TEXT_PERCENT < ratio(*texts) < 100
