"""`llm`: ask a language model for the mentions in each utterance, and keep those that check out.

It is shown one utterance at a time, after those before it, so a window's labels depend on no later turn.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from mieds.baseline.endpoint import Server, choose_server
from mieds.baseline.extractor import TrainingJob, scores_of_mentions
from mieds.baseline.llm_prompt import Question, answer_schema, choose_examples, opening_messages, questions_of
from mieds.core.errors import MiedsError
from mieds.core.progress import log, track
from mieds.core.reading import check_version, read_json
from mieds.core.writing import json_digest, to_json
from mieds.schemas.dialogue import Label, Mention, Window
from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import Scores
from mieds.text.terms import fold
from mieds.text.transcript import Transcript

FORMAT_VERSION, SETTINGS_FILE = 1, "llm.json"
NOT_IN_TEXT, NOT_IN_ONTOLOGY = "quotations that are not in the text", "labels outside the ontology"
UNREADABLE = "answers that were cut short or were not the JSON asked for"
AT_ONCE = 4  # requests
# A language model gives no probability. The dev split, if there is one, corrects the first.
_MARKED, _OTHER_STATUSES = 0.7, 0.25
_FIELDS = ("quote", *Label._fields)
_OBJECT = re.compile(r"\{[^{}]*\}")


@dataclass(frozen=True)
class LanguageModel:
    ontology: Ontology
    server: Server
    examples: Sequence[Sequence[str]] = ()  # questions with their answers
    dropped: Counter[str] = field(default_factory=Counter)  # since it was loaded

    def score(self, windows: Sequence[Window]) -> Scores:
        transcript = Transcript.of(windows)
        mentions, late = self._mentions(transcript)
        shown = transcript.shown(mentions)
        for row, end in enumerate(transcript.end):
            last, opening = transcript.depth[end - 1], transcript.opening[end - 1]
            shown[row] = tuple(m for m in shown[row] if (opening, m) not in late or (m.answer or 0) <= last)
        return scores_of_mentions(transcript, shown, self.ontology, _MARKED, _OTHER_STATUSES)

    def save(self, folder: Path) -> None:
        settings = {"version": FORMAT_VERSION, "server": asdict(self.server), "examples": self.examples}
        (folder / SETTINGS_FILE).write_bytes(to_json(settings, indent=True))

    @cached_property
    def prompt(self) -> list[dict[str, str]]:
        return opening_messages(self.ontology, self.examples)

    @cached_property
    def schema(self) -> dict[str, Any]:
        return answer_schema(self.ontology)

    def _mentions(self, transcript: Transcript) -> tuple[list[tuple[int, Mention]], set[tuple[int, Mention]]]:
        """Mentions with their turns; and those that only a reply brought out, with their openings."""
        questions, keys = list(questions_of(transcript)), list(self.ontology.items)
        found: dict[tuple[int, int], Mention] = {}
        marked: dict[tuple[int, int], list[int]] = {}
        late, dropped = set[tuple[int, Mention]](), Counter[str]()
        for question, answer in zip(questions, self._answers(questions, transcript), strict=True):
            dropped.update(answer["dropped"])
            for replies, start, end, item, status in answer["spans"]:
                turn = question.asker if replies and question.asker is not None else question.turn
                category, name = keys[item]
                new = Mention(int(transcript.depth[turn]), start, end, category, name, status, None, _MARKED)
                unknown, earlier = self.ontology.unknown(new.category), marked.setdefault((turn, item), [])
                if not replies:
                    earlier.append(len(found))
                    found[turn, len(found)] = new
                elif status != unknown:
                    reply = int(transcript.depth[question.turn])
                    for key in ((turn, n) for n in earlier if found[turn, n].status == unknown):
                        found[key] = found[key]._replace(status=status, answer=reply)
                    if not earlier:
                        earlier.append(len(found))
                        found[turn, len(found)] = new = new._replace(answer=reply)
                        late.add((int(transcript.opening[turn]), new))
        self.dropped.update(dropped)
        if dropped:
            log.warning("llm: dropped %s.", "; ".join(f"{what} ({n:,})" for what, n in dropped.items()))
        return sorted(((turn, m) for (turn, _), m in found.items()), key=lambda p: (p[0], p[1][:6])), late

    def _answers(self, questions: Sequence[Question], transcript: Transcript) -> list[Any]:
        """Each is cached as it comes, as positions and labels: the cache holds no text."""
        job = json_digest([FORMAT_VERSION, self.server.model, self.prompt, self.schema])

        def key(q: Question) -> str:
            typed = [transcript.turns[turn].text for turn in (q.turn, q.asker) if turn is not None]
            return json_digest([job, q.text, q.start, typed])

        keys, answers = list(map(key, questions)), dict[str, Any]()
        with self.server.cache() as cache:
            for each in keys:
                for (stored,) in cache.execute("SELECT answer FROM answers WHERE request = ?", [each]):
                    answers[each] = orjson.loads(stored)
            waiting = {k: q for k, q in zip(keys, questions, strict=True) if k not in answers}
            if waiting:
                log.info("Asking %s at %s about masked text.", self.server.model, self.server.url)
            for each, text in self._asked(waiting) if waiting else ():
                answers[each] = answer = self._checked(text, waiting[each], transcript)
                if answer["spans"] or UNREADABLE not in answer["dropped"]:
                    cache.execute("REPLACE INTO answers VALUES (?, ?)", [each, to_json(answer)])
        if len(answers) >= AT_ONCE and all(
            a == {"spans": [], "dropped": [UNREADABLE]} for a in answers.values()
        ):
            raise MiedsError(
                f"{self.server.url}: no answer was the JSON asked for. Use a server that follows a JSON "
                "schema, and a model that does not think aloud."
            )
        return [answers[each] for each in keys]

    def _asked(self, waiting: dict[str, Question]) -> Iterator[tuple[str, str]]:
        def ask(question: Question) -> str:
            messages = [*self.prompt, {"role": "user", "content": question.text}]
            return self.server.ask(client, messages, self.schema)

        with self.server.client() as client:
            pool = ThreadPoolExecutor(AT_ONCE)
            try:
                asked = {pool.submit(ask, question): key for key, question in waiting.items()}
                for done in track(as_completed(asked), "Asking", len(asked)):
                    yield asked[done], done.result()
            finally:
                pool.shutdown(wait=False, cancel_futures=True)

    @cached_property
    def _numbers(self) -> dict[tuple[str, str], int]:
        """Items by their category and any of their names. An item's own name outranks another's synonym."""
        items = list(enumerate(self.ontology.items.items()))
        synonyms = {(key[0], fold(word)): number for number, (key, item) in items for word in item.synonyms}
        return synonyms | {(key[0], fold(key[1])): number for number, (key, _) in items}

    def _checked(self, text: str, question: Question, transcript: Transcript) -> dict[str, list[Any]]:
        said, whole = _parsed(text)
        spans, dropped, keys = list[Any](), [UNREADABLE] * (not whole), list(self.ontology.items)
        for mention in said:
            quote, category, name, status = (str(mention.get(name) or "").strip() for name in _FIELDS)
            item = self._numbers.get((category, fold(name)))
            if item is None or Label(*keys[item], status) not in self.ontology.label_index:
                dropped.append(NOT_IN_ONTOLOGY)
                continue
            pattern = re.compile(re.escape(fold(quote)))
            places = [
                (False, *m.span()) for m in pattern.finditer(transcript.texts[question.turn], *question[1:3])
            ]
            if not places and question.asker is not None:
                places = [(True, *m.span()) for m in pattern.finditer(transcript.texts[question.asker])]
            if not quote or not places:
                dropped.append(NOT_IN_TEXT)
                continue
            # The same words, given again, are their next occurrence.
            taken = {tuple(span[:3]) for span in spans if span[3] == item}
            spans += [[*place, item, status] for place in places if place not in taken][:1]
        return {"spans": spans, "dropped": dropped}


def _parsed(text: str) -> tuple[list[dict[str, Any]], bool]:
    """An answer's mentions, and whether it was whole. One that was cut short keeps its finished ones."""
    text = text.rpartition("</think>")[2]
    with suppress(orjson.JSONDecodeError, KeyError, TypeError):
        mentions = orjson.loads(text[text.find("{") : text.rfind("}") + 1])["mentions"]
        if isinstance(mentions, list) and all(isinstance(mention, dict) for mention in mentions):
            return mentions, True
    finished = []
    for part in _OBJECT.findall(text):
        with suppress(orjson.JSONDecodeError):
            finished.append(orjson.loads(part))
    return [mention for mention in finished if "quote" in mention], False


def train(job: TrainingJob) -> LanguageModel:
    return LanguageModel(job.ontology, choose_server(), choose_examples(job))


def load(folder: Path, ontology: Ontology) -> LanguageModel:
    settings = read_json(folder / SETTINGS_FILE)
    check_version(settings["version"], FORMAT_VERSION, folder / SETTINGS_FILE)
    return LanguageModel(ontology, choose_server(Server(**settings["server"])), settings["examples"])
