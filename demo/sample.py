"""The bundled sample: fictional consultations with model-made labels, and simulated annotators."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mieds.annotate.labelstudio.dialogue_form import read_dialogue, to_result
from mieds.core.reading import read_json
from mieds.core.writing import write_json
from mieds.schemas.dialogue import (
    CHINESE_SPEAKERS,
    DOCTOR,
    PADDING,
    PATIENT,
    Dialogue,
    Label,
    Mention,
    Window,
)
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.table import Kind, Table
from mieds.text.terms import PhraseBook, fold, listed_phrases

_SIZE = 5
_SPEAKERS = {"P": PATIENT, "D": DOCTOR}
_STATUSES = {"+": "阳性", "-": "阴性", "++": "医生阳性", "--": "医生阴性", "?": "未知"}
_MARK = re.compile(r"(\^?)(\w+)([-+?]+)")


@dataclass(frozen=True)
class _Turn:
    speaker: str
    messages: list[str]
    labels: list[Label]
    answers: list[Label]  # labels that need the turn before


def raw_consultations() -> list[dict[str, object]]:
    """The sample as `segment` reads it."""
    return [
        {
            "id": dialogue_id,
            "messages": [
                {"speaker": CHINESE_SPEAKERS[t.speaker], "text": m} for t in turns for m in t.messages
            ],
        }
        for dialogue_id, turns in _dialogues().items()
    ]


def labelled_sample() -> Table:
    """The sample's windows with their labels. The text is as written, neither cleaned nor masked."""
    windows = []
    for dialogue_id, turns in _dialogues().items():
        for index in range(len(turns)):
            shown = turns[max(0, index + 1 - _SIZE) : index + 1]
            padding = (PADDING,) * (_SIZE - len(shown))
            labels = cardiology().merge([shown[0].labels, *(t.labels + t.answers for t in shown[1:])])
            speakers = padding + tuple(turn.speaker for turn in shown)
            utterances = padding + tuple("，".join(turn.messages) for turn in shown)
            windows.append(Window(dialogue_id, index, speakers, utterances, tuple(labels), index))
    return Table.from_windows(Kind.LABELLED, windows, cardiology(), decision=["imported"] * len(windows))


def _dialogues() -> dict[str, list[_Turn]]:
    _, *blocks = Path(__file__).with_name("sample.txt").read_text(encoding="utf-8").split("\n\n")
    return {f"fictional-{n:02}": list(map(_turn, block.splitlines())) for n, block in enumerate(blocks, 1)}


def _turn(line: str) -> _Turn:
    text, _, marks = line[2:].partition(" # ")
    category_of = {item: category for category, item in cardiology().items}
    turn = _Turn(_SPEAKERS[line[0]], text.split("|"), [], [])
    for answers, item, status in _MARK.findall(marks):
        (turn.answers if answers else turn.labels).append(Label(category_of[item], item, _STATUSES[status]))
    return turn


def answer_tasks(tasks: Path, exports: Path, mistakes: float, seed: int) -> None:
    """Answer each file of dialogue tasks in the folder `tasks`, and write what Label Studio would export."""
    turns = _dialogues()
    for path in sorted(tasks.glob("*.json")):
        chance = random.Random(f"{seed} {path.name}")
        answered = read_json(path)
        for number, task in enumerate(answered, 1):
            dialogue = read_dialogue(task["data"])
            mentions = _with_mistakes(_mentions(dialogue, turns[dialogue.id]), mistakes, chance)
            annotation = {
                "id": number,
                "result": to_result(dialogue, mentions, cardiology()),
                "lead_time": round(chance.uniform(30, 120), 1),
            }
            task |= {"id": number, "annotations": [annotation | {"parent_prediction": None}]}
        write_json(exports / path.name, answered)


def _mentions(dialogue: Dialogue, turns: Sequence[_Turn]) -> list[Mention]:
    """The sample's labels, each on the words that name its item. A question takes its answer's status."""
    book, items, found = PhraseBook(listed_phrases(cardiology())), list(cardiology().items), []
    for number, ((_, text), turn) in enumerate(zip(dialogue.utterances, turns, strict=True)):
        spans = {items[match.phrase.item]: match[:2] for match in book.find(fold(text))}
        answers = turns[number + 1].answers if number + 1 < len(turns) else []
        for label in {label[:2]: label for label in turn.labels + answers}.values():
            if label[:2] in spans:
                found.append(Mention(number, *spans[label[:2]], *label))
    return found


def _with_mistakes(mentions: Sequence[Mention], rate: float, chance: random.Random) -> list[Mention]:
    """Half of the mistakes miss a mention, and half give it a random status."""
    answer = []
    for mention in mentions:
        draw = chance.random()
        if draw >= rate:
            answer.append(mention)
        elif draw >= rate / 2:
            statuses = list(cardiology().category(mention.category).statuses)
            answer.append(mention._replace(status=chance.choice(statuses)))
    return answer
