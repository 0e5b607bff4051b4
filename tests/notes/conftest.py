"""Small fictional corpora, made from patterns, and writers trained on them."""

import csv
import json
import random

import pytest

from mieds.notes.training import open_writer, train_notes
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue, Utterance

CASES = [
    ("咳嗽", "支气管炎", "氨溴索"),
    ("腹泻", "消化不良", "蒙脱石散"),
    ("发热", "感冒", "布洛芬"),
    ("皮疹", "湿疹", "氯雷他定"),
]


def chinese_record(number, draw):
    (symptom, diagnosis, drug), (absent, _, _) = draw.sample(CASES, 2)
    days, hedge = draw.choice(["两天", "3天", "一周"]), draw.choice(["", "考虑"])
    turns = [
        f"医生你好，宝宝{symptom}{days}了",
        f"有没有{absent}？",
        draw.choice(["没有", f"嗯，没有{absent}"]),
        f"{hedge}是{diagnosis}。可以吃点{drug}，多喝水",
        f"好的，谢谢医生，第{number}次咨询",
    ]
    note = {
        "来由": f"{symptom}{days}。",
        "经过": f"患儿{days}前出现{symptom}，无{absent}，无明显诱因。",
        "旧病": "既往体健。",
        "判断": f"{hedge}{diagnosis}。",
        "处理": f"口服{drug}，多喝水。",
    }
    messages = [{"speaker": (PATIENT, DOCTOR)[at % 2], "text": text} for at, text in enumerate(turns)]
    return {"id": f"z{number}", "messages": messages, "notes": [note, {**note, "旧病": ""}]}


def english_row(number, draw):
    if number % 2:
        drug = draw.choice(["penicillin", "codeine", "aspirin"])
        dialogue = (
            f"Doctor: Do you have allergies?\nPatient: Um, I am allergic to {drug}.\nDoctor: Room {number}."
        )
        return [number, "ALLERGY", f"Allergic to {drug}.", dialogue]
    present, absent = draw.sample(["headache", "cough", "fever", "nausea"], 2)
    dialogue = f"Doctor: What is wrong?\nPatient: I have a {present}.\nDoctor: Any {absent}?\nPatient: No."
    dialogue += f"\nDoctor: Room {number}."
    return [number, "HISTORY", f"The patient has a {present}. No {absent}.", dialogue]


@pytest.fixture(scope="session")
def corpora(tmp_path_factory):
    folder, draw = tmp_path_factory.mktemp("corpora"), random.Random(0)
    for name, numbers in ("train", range(60)), ("dev", range(60, 72)):
        lines = [json.dumps(chinese_record(number, draw), ensure_ascii=False) for number in numbers]
        (folder / f"{name}.jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            header = ["ID", "section_header", "section_text", "dialogue"]
            csv.writer(file).writerows([header, *(english_row(number, draw) for number in numbers)])
    return folder


@pytest.fixture(scope="session")
def note_model(corpora):
    train_notes(corpora / "train.jsonl", corpora / "dev.jsonl", corpora / "model")
    return corpora / "model"


@pytest.fixture(scope="session")
def faithful(note_model):
    return open_writer(note_model).writer


@pytest.fixture(scope="session")
def talk():
    """A dialogue in which the patient and the doctor take turns, the patient first."""

    def make(*texts):
        return Dialogue("d", tuple(Utterance((PATIENT, DOCTOR)[at % 2], t) for at, t in enumerate(texts)))

    return make
