"""Files labelled by span: CHIP-MDCFNPC, IMCS-21 and our own lines, read into dialogues with mentions."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from mieds.core.errors import MiedsError
from mieds.core.json_values import is_json, read_document
from mieds.core.reading import check_file, open_text
from mieds.dataset.readers.json_records import SPAN_KEYS, JsonShapes
from mieds.dataset.readers.records import RawOptions, Run, text_array
from mieds.dataset.readers.speakers import unknown_speakers
from mieds.dataset.turns import Turns, join_messages
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue, Mention, Utterance, fingerprint

SYMPTOM = "症状"
UNSTATED = -1  # a mention's `answer`, where the file does not say

_CATEGORIES = {
    "": SYMPTOM,
    "clinical_findings": SYMPTOM,
    "Symptom": SYMPTOM,
    "Drug": "药品",
    "Drug_Category": "药品类别",
    "Medical_Examination": "检查",
    "Operation": "操作",
}
_IMCS_STATUSES = {"0": "阴性", "1": "阳性", "2": "未知"}
_KEYS = {
    "category": ("category", "type"),
    "item": ("item", "name"),
    "status": ("status", "attr"),
    "quote": ("mention", "text", "quote"),
}
# An ontology file takes these for slips of the keyboard.
_MARKS = str.maketrans("，：", ",:")


def json_values(path: Path) -> Iterator[tuple[int, Any]]:
    check_file(path, "a file")
    with open_text(path) as file:
        if not is_json(file.read(10_000)):
            raise MiedsError(
                f"{path}: not JSON or JSON Lines. `mieds segment` reads other files, unlabelled."
            )
    return read_document(path)


def field_of(span: Mapping[str, Any], name: str) -> str:
    value = next((span[key] for key in _KEYS[name] if span.get(key) is not None), "")
    return str(value) if name == "quote" else str(value).strip().translate(_MARKS)


class SpanReader:
    """`notes` counts what was repaired or left out."""

    def __init__(self, speakers: Mapping[str, str] | None = None) -> None:
        self._shapes = JsonShapes(Run(RawOptions(speakers=speakers or {})))
        self.notes: Counter[str] = Counter()

    def read(self, path: Path) -> list[Dialogue]:
        """Each message is an utterance, as typed."""
        dialogues: dict[str, Dialogue] = {}
        for line, value in json_values(path):
            for key, record in self._shapes.dialogues(value):
                try:
                    dialogue = self._dialogue(record, key)
                except ValueError as error:
                    raise MiedsError(
                        f"{path}, line {line}{f', under {key}' if key else ''}: {error}."
                    ) from error
                if not dialogue.utterances:
                    self.notes["dialogues with no message, left out"] += 1
                    continue
                name, number = dialogue.id, 1
                while name in dialogues:
                    name = f"{dialogue.id}-{(number := number + 1)}"
                self.notes["repeated ids, numbered"] += number > 1
                dialogues[name] = replace(dialogue, id=name)
        return list(dialogues.values())

    def _dialogue(self, record: Any, key: str | None) -> Dialogue:
        head = record if isinstance(record, dict) else {}
        keys = self._shapes.keys(head)
        messages = head.get(keys.get("messages", ""), record)
        if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
            raise ValueError(
                'a dialogue needs a list of messages. Write {"id": ..., "messages": [{"speaker": ..., '
                '"text": ..., "mentions": [{"start", "end", "category", "item", "status"}]}]}'
            )
        utterances: list[Utterance] = []
        mentions: list[Mention] = []
        if isinstance(opening := head.get(keys.get("opening", "")), str) and opening.strip():
            utterances.append(Utterance(PATIENT, opening))
            self.notes["self-reports, which have no spans"] += 1
        for message in messages:
            said = self._shapes.message(message)
            name, text = said[0][0] if said else "", "".join(part[1] for part in said)
            role = self._shapes.run.speakers.role(name)
            if said and role is None:
                raise ValueError(unknown_speakers([name]))
            spans = self._spans(message, text)
            if role in (PATIENT, DOCTOR):
                mentions += self._mentions(spans, text, len(utterances))
                utterances.append(Utterance(role, text))
            else:
                self.notes["mentions in dropped messages, left out"] += len(spans)
        texts = text_array([text for _, text in utterances]).to_pylist()
        turns = tuple(Utterance(speaker, text) for (speaker, _), text in zip(utterances, texts, strict=True))
        labelled = any(key in message for message in messages for key in SPAN_KEYS)
        name = self._shapes.id_of(head) or key or fingerprint(turns)
        return Dialogue(name, turns, tuple(mentions) if labelled else None)

    def _spans(self, message: dict[str, Any], text: str) -> list[dict[str, Any]]:
        if message.get("BIO_label"):
            return self._tagged(message, text)
        spans: object = next((message[key] for key in SPAN_KEYS if message.get(key)), [])
        if not isinstance(spans, list) or not all(isinstance(span, dict) for span in spans):
            raise ValueError(
                'mentions must be a list of {"start", "end", "category", "item", "status"}. Fix it'
            )
        return spans

    def _tagged(self, message: dict[str, Any], text: str) -> list[dict[str, Any]]:
        """IMCS-21 has a tag for each character, and lists that name the symptoms' spans in order."""
        tags = message["BIO_label"]
        tags = tags if isinstance(tags, list) else str(tags).split()
        # Where tags are too few, the spaces have none.
        places = [at for at, sign in enumerate(text) if len(tags) >= len(text) or not sign.isspace()]
        self.notes["messages with more or fewer tags than characters"] += len(tags) != len(places)
        spans: list[dict[str, Any]] = []
        previous = ""
        for tag, at in zip(tags, places, strict=False):
            mark, _, kind = str(tag).partition("-")
            if kind and (mark in "BS" or kind != previous):
                spans.append({"start": at, "category": kind})
            if previous := kind:
                spans[-1]["end"] = at + 1
        symptoms = [span for span in spans if span["category"] == "Symptom"]
        named = list(zip_longest(message.get("symptom_norm") or (), message.get("symptom_type") or ()))
        if len(named) != len(symptoms):
            # The order can no longer be trusted, so a name goes only to a span that spells it.
            self.notes["messages whose symptoms and names differ in number"] += 1
            statuses = dict(named)
            quotes = (text[span["start"] : span["end"]] for span in symptoms)
            named = [(quote, statuses[quote]) if quote in statuses else (None, None) for quote in quotes]
        for span, (item, status) in zip(symptoms, named, strict=True):
            span |= {"item": item, "status": _IMCS_STATUSES.get(str(status), status)}
        return spans

    def _mentions(self, spans: Sequence[dict[str, Any]], text: str, utterance: int) -> list[Mention]:
        ranges = list(map(_range, spans))
        taken = set(ranges)
        mentions: dict[tuple[object, ...], Mention] = {}
        for span, (start, end) in zip(spans, ranges, strict=True):
            quote = field_of(span, "quote")
            if not 0 <= start < end <= len(text) or quote not in ("", text[start:end]):
                found = [match.span() for match in re.finditer(re.escape(quote.strip()), text) if match[0]]
                if not found:
                    self.notes["mentions that are not in their message, left out"] += 1
                    continue
                start, end = min((place in taken, abs(place[0] - start), place) for place in found)[2]
                taken.add((start, end))
                self.notes["wrong ranges, repaired"] += 1
            category, item, status = (field_of(span, name) for name in ("category", "item", "status"))
            answer, probability = span.get("answer", UNSTATED), span.get("probability")
            mention = Mention(
                utterance,
                start,
                end,
                _CATEGORIES.get(category, category),
                "" if item == "undefined" else item,
                status,
                answer if answer is None or type(answer) is int else UNSTATED,
                probability if isinstance(probability, int | float) else None,
            )
            self.notes["mentions that stand twice, kept once"] += mention[:6] in mentions
            mentions[mention[:6]] = mention
        return [mentions[key] for key in sorted(mentions)]


def _range(span: Mapping[str, Any]) -> tuple[int, int]:
    try:
        start, end = span.get("range") or (span["start"], span["end"])
        return int(start), int(end)
    except (KeyError, TypeError, ValueError):
        return 0, 0


def joined(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    """With each speaker's consecutive messages joined as in `segment`, and the mentions moved along."""
    wholes = join_messages(Turns.of(dialogues))[0].dialogues()
    return list(map(_with_mentions, wholes, dialogues))


def _with_mentions(whole: Dialogue, typed: Dialogue) -> Dialogue:
    places: list[tuple[int, int]] = []
    utterance, cursor, previous = -1, 0, ""
    for speaker, text in typed.utterances:
        if speaker != previous:
            utterance, cursor, previous = utterance + 1, 0, speaker
        cursor = whole.utterances[utterance].text.index(text, cursor)
        places.append((utterance, cursor))
        cursor += len(text)

    def moved(mention: Mention) -> Mention:
        (utterance, shift), answer = places[mention.utterance], mention.answer
        if answer is not None and answer != UNSTATED:
            answer = places[answer][0] if 0 <= answer < len(places) else UNSTATED
        return mention._replace(
            utterance=utterance, start=mention.start + shift, end=mention.end + shift, answer=answer
        )

    return replace(whole, mentions=typed.mentions and tuple(map(moved, typed.mentions)))
