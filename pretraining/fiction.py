"""The fictional consultations with their mentions. consultations.txt explains their marks."""

import re
from pathlib import Path

from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue, Mention, Utterance
from mieds.schemas.ontology_file import cardiology

MARK = re.compile(r"\[([^][|]+?)(?:\|([^][|]+?))?(\^?)(\+\+|--|[-+?])\]")
SPEAKERS = {"P": PATIENT, "D": DOCTOR}
STATUSES = {"+": "阳性", "-": "阴性", "++": "医生阳性", "--": "医生阴性", "?": "未知"}
UNNAMED = {"症": ("症状", ""), "查": ("检查", ""), "术": ("手术", ""), "况": ("一般信息", "")}
ITEMS = {item: (category, item) for category, item in cardiology().items} | UNNAMED


def fiction():
    _, *blocks = Path(__file__).with_name("consultations.txt").read_text(encoding="utf-8").split("\n\n")
    return [read_dialogue(f"fiction-{n}", block.splitlines()) for n, block in enumerate(blocks)]


def read_dialogue(name, lines):
    utterances, mentions = [], []
    for number, line in enumerate(lines):
        marked = line[2:]
        for mark in MARK.finditer(marked):
            words, item, answered, status = mark.groups()
            start = len(MARK.sub(r"\1", marked[: mark.start()]))
            answer = number + 1 if answered and status != "?" else None
            label = *ITEMS[(item or words).lower()], STATUSES[status]
            mentions.append(Mention(number, start, start + len(words), *label, answer))
        utterances.append(Utterance(SPEAKERS[line[0]], MARK.sub(r"\1", marked)))
    return Dialogue(name, tuple(utterances), tuple(mentions))
