import json

import pytest

from mieds.dataset.readers.records import RawOptions
from mieds.dataset.segmenting import read_dialogues


@pytest.fixture
def save(tmp_path):
    """Write bytes, text, or a list of records as JSON Lines."""

    def write(content, name="raw.txt", encoding="utf-8"):
        if isinstance(content, list):
            content = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in content)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture(scope="session")
def read():
    """Dialogues as {id: ["p:text", "d:text"]}."""

    def run(paths, **options):
        dialogues = read_dialogues(paths, RawOptions(**options))
        return {d.id: [f"{speaker[0]}:{text}" for speaker, text in d.utterances] for d in dialogues}

    return run


@pytest.fixture(scope="session")
def record():
    """The plainest record, from messages written as "p:text" and "d:text"."""

    def build(name, *messages):
        speakers = {"p": "患者", "d": "医生"}
        return {"id": name, "messages": [{"speaker": speakers[m[0]], "text": m[2:]} for m in messages]}

    return build
