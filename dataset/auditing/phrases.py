"""Frequent phrases that an ontology misses, and the ontology file that has them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import yaml

from mieds.core.language import gettext
from mieds.core.writing import write_bytes
from mieds.dataset.items import labelled_items, named_items
from mieds.dataset.split_folder import Corpus, read_corpus
from mieds.dataset.synonyms import PhraseMiner
from mieds.schemas.ontology import Category, Item, Ontology
from mieds.schemas.ontology_file import check_new_file, general, ontology_to_data
from mieds.schemas.table import Table
from mieds.text.clauses import cut_words, whole_words
from mieds.text.matches import listed_matches
from mieds.text.terms import Phrase, PhraseBook, fold, listed_phrases, lower
from mieds.text.transcript import Transcript

MIN_DIALOGUES = 3
MIN_PRECISION = 0.6
SAMPLE_WINDOWS = 20_000  # frequent phrases show in a sample

# The endings of Chinese words for complaints, diseases, tests and operations.
_ENDING = "[痛疼痒晕肿胀闷慌炎瘤癌疹泻咳喘鸣镜超]|感染|常规|功能"
_STRETCH = re.compile(rf"[^\W\d_]+(?:{_ENDING}|[病症术])[^\W\d_]{{0,3}}")
_CLINICAL = re.compile(rf".+(?:{_ENDING})|..+[病症术]")
# Words that deny, treat or only grade a complaint; classes of illness; and look-alikes.
_FILLER = re.compile(
    "^[不没无有很好太更最较挺还又也会就止抗消退镇致做动发]"
    "|(?:[常多少罕][见发]|[急慢]性|并发|后遗|适应|禁忌|遗传|传染|流行|基础|职业|老年|[危急]重|疑难|[疾毛看治生]|手)[病症术]$"
    "|[眼墨目]镜$|^(?:高超|多功能|.*技术)$"
)
# General medicine's items for whatever has no better name.
_CATCH_ALLS = ("不适", "疼痛", "炎症", "感染", "损伤", "手术")

Key = tuple[str, str]  # an item's category and name


@dataclass(frozen=True)
class MissedPhrase:
    phrase: str
    dialogues: int
    category: str | None = None  # with `item`, the ontology's item that the phrase likely names
    item: str | None = None
    precision: float | None = None  # the share of the phrase's windows that have that item, if labels say so
    new_category: str | None = None  # with `new_item`, the item to add where the ontology has none for it
    new_item: str | None = None

    @property
    def key(self) -> Key:
        return self.category or self.new_category or "", self.item or self.new_item or ""


def find_missed_phrases(table: Table) -> list[MissedPhrase]:
    """Likely synonyms of items, and then terms that no item covers, each sort commonest first."""
    table = _sample(table)
    transcript = Transcript.of(table.windows)
    found = {p.phrase: p for p in _by_labels(table, transcript)} if table.label_counts() else {}
    for missed in _by_wording(table.ontology, transcript):
        found.setdefault(missed.phrase, missed)
    return sorted(found.values(), key=lambda p: (p.item is None, p.precision is None, -p.dialogues))


def by_item(phrases: Sequence[MissedPhrase]) -> dict[Key, list[MissedPhrase]]:
    groups: dict[Key, list[MissedPhrase]] = {}
    for phrase in phrases:
        groups.setdefault(phrase.key, []).append(phrase)
    return groups


def _sample(table: Table) -> Table:
    """Whole dialogues from all over the table, labelled ones first, in dialogue and window order."""
    dialogue = table.dialogue_numbers()
    sizes, labelled = np.bincount(dialogue), np.bincount(dialogue, table.rows["labels"].is_valid()) > 0
    order = np.lexsort([np.random.default_rng(0).random(len(sizes)), ~labelled])
    chosen = order[np.cumsum(sizes[order]) - sizes[order] < SAMPLE_WINDOWS]
    rows = np.concatenate(table.parts())
    return table.take(rows[np.isin(dialogue[rows], chosen)])


def _by_labels(table: Table, transcript: Transcript) -> Iterator[MissedPhrase]:
    """The phrases that `quick` would learn, where they are whole words, and frequent and sure enough."""
    miner = PhraseMiner(transcript, table.windows, table.ontology)
    learned = [p for p in miner.phrases(np.ones(len(transcript.turns), np.bool_)) if p.precision < 1]
    book, rows_with = PhraseBook(learned), defaultdict[Phrase, list[int]](list)
    widened = defaultdict[Phrase, Counter[str]](Counter)
    for row, turn in enumerate((transcript.end - 1).tolist()):
        text = transcript.texts[turn]
        for phrase, match in {match.phrase: match for match in book.find_every(text)}.items():
            rows_with[phrase].append(row)
            if len(phrase.text) > 1 and len(rows_with[phrase]) <= 50:
                start, end = match[:2] if phrase.marked else whole_words(text, *match[:2])
                widened[phrase][lower(transcript.turns[turn].text[start:end])] += 1
    held, named = labelled_items(table), named_items(table)[0]
    known, dialogue = table.rows["labels"].is_valid().to_numpy(), table.dialogue_numbers()
    items, listed = list(table.ontology.items), PhraseBook(listed_phrases(table.ontology))
    for phrase, spellings in widened.items():
        all_rows, item = rows_with[phrase], phrase.item
        # Where a listed word names the item, the phrase gets no credit for the label.
        rows = np.array(all_rows)[known[all_rows] & ~named[all_rows, item]]
        if len(set(dialogue[rows[held[rows, item]]])) >= MIN_DIALOGUES:
            precision, ((word, times),) = float(held[rows, item].mean()), spellings.most_common(1)
            new = word.isalpha() and not listed.find_every(fold(word))
            if new and precision >= MIN_PRECISION and 2 * times >= spellings.total():
                yield MissedPhrase(word, len(set(dialogue[all_rows])), *items[item], precision)


def _by_wording(ontology: Ontology, transcript: Transcript) -> Iterator[MissedPhrase]:
    """The terms of general medicine that the ontology lacks, and other words that end as clinical ones do."""
    own, common = PhraseBook(listed_phrases(ontology)), PhraseBook(listed_phrases(general()))
    heard = defaultdict[tuple[str, int | None], set[int]](set)
    for turn, text, dialogue in zip(transcript.turns, transcript.texts, transcript.opening, strict=True):
        rest = list(lower(turn.text))
        for start, end, *_ in own.find_whole(text):
            rest[start:end] = " " * (end - start)
        for start, end, phrase, *_ in listed_matches(common, text):
            if end - start > 1:
                if " " not in (word := "".join(rest[start:end])) and len(word) == len(phrase.text):
                    heard[word, phrase.item].add(dialogue)
                rest[start:end] = " " * (end - start)
        for stretch in _STRETCH.findall("".join(rest)):
            for word in cut_words(stretch, guess_new_words=False):
                heard[word, None].add(dialogue)
    placing = _Placing(ontology, own, common)
    for (word, item), dialogues in heard.items():
        clinical = item is not None or (_CLINICAL.fullmatch(word) and not _FILLER.search(word))
        if not clinical or len(dialogues) < MIN_DIALOGUES:
            continue
        key = placing.of_word(word) if item is None else placing.of_general(item)
        if key not in ontology.items and key[1] not in _CATCH_ALLS:
            yield MissedPhrase(word, len(dialogues), new_category=key[0], new_item=key[1])
        # 血压 is as much a part of 高血压 as of 测血压.
        elif key in ontology.items and len({p.item for p in own.phrases if word in p.text}) < 2:
            yield MissedPhrase(word, len(dialogues), *key)


class _Placing:
    """Where a term belongs in an ontology: under one of its items, or as a new item of some category."""

    def __init__(self, ontology: Ontology, own: PhraseBook, common: PhraseBook) -> None:
        self._own, self._common = own, common
        self._items, self._general = list(ontology.items), list(general().items)
        listed = {phrase.text: self._items[phrase.item] for phrase in reversed(own.phrases)}
        # An item's name comes before its synonyms, and says more of which of ours is the same.
        self._same = {p.item: listed[p.text] for p in reversed(common.phrases) if p.text in listed}
        # Cardiology keeps diseases with its symptoms, so that is where another disease goes.
        pairs = Counter((self._general[item][0], key[0]) for item, key in self._same.items())
        self._category = {
            theirs: ours
            for (theirs, ours), _ in reversed(pairs.most_common())
            if _statuses_fit(ontology.category(ours), general().category(theirs))
        }
        self._category |= {category.name: category.name for category in ontology.categories}

    def of_general(self, item: int) -> Key:
        category, name = self._general[item]
        return self._same.get(item) or (self._category.get(category, category), name)

    def of_word(self, word: str) -> Key:
        """胸口痛 is a looser 胸痛. Any other word goes with those that end as it does."""
        text = fold(word)
        if loose := [m for m in self._own.find(text) if m[:2] == (0, len(text))]:
            return self._items[loose[0].phrase.item]
        alike = Counter(self._general[p.item][0] for p in self._common.phrases if p.text[-1] == text[-1])
        category = max(alike, key=alike.__getitem__, default=self._items[0][0])
        return self._category.get(category, category), word


def _statuses_fit(ours: Category, theirs: Category) -> bool:
    """Pregnancy does not go with sleep and appetite, whose 阳性 means normal."""
    status, meaning = next(iter(ours.statuses.items()))
    return theirs.statuses.get(status, meaning) == meaning or meaning == status


def with_phrases(ontology: Ontology, phrases: Sequence[MissedPhrase]) -> Ontology:
    """A category that the ontology lacks comes from `general`, with its statuses."""
    categories = {category.name: category for category in ontology.categories}
    roles = dict(ontology.roles)
    for (name, item), group in by_item(phrases).items():
        if name not in categories:
            categories[name] = replace(general().category(name), items=())
            roles = {status: general().roles[status] for status in categories[name].statuses} | roles
        items = {each.name: each for each in categories[name].items}
        old = items.get(item, Item(item))
        synonyms = dict.fromkeys([*old.synonyms, *(found.phrase for found in group if found.phrase != item)])
        items[item] = replace(old, synonyms=tuple(synonyms))
        categories[name] = replace(categories[name], items=tuple(items.values()))
    return Ontology(ontology.name, tuple(categories.values()), roles)


def write_ontology(path: Path, ontology: Ontology, phrases: Sequence[MissedPhrase]) -> None:
    """A line for each item, with a remark on what was added, so that it is quick to check and to undo."""

    def line(depth: int, key: str, value: object = None) -> str:
        pair = yaml.safe_dump(
            {key: value}, allow_unicode=True, default_flow_style=True, sort_keys=False, width=1e9
        )
        return "  " * depth + pair.strip()[1:-1].removesuffix(" null")

    check_new_file(path)
    data, added = ontology_to_data(with_phrases(ontology, phrases)), by_item(phrases)
    heading = gettext("Check the lines marked +, and delete what you do not want. Numbers count dialogues.")
    lines = [f"# {heading}", line(0, "name", data["name"]), line(0, "roles", data["roles"]), "categories:"]
    for name, category in data["categories"].items():
        about = [line(2, key, category[key]) for key in ("gloss", "statuses")]
        lines += [line(1, name), *about, line(2, "items")]
        for item, fields in category["items"].items():
            words = ", ".join(f"{found.phrase} {found.dialogues}" for found in added.get((name, item), ()))
            new = "" if (name, item) in ontology.items else gettext("new item") + ": "
            remark = f"  # + {new}{' '.join(words.split())}" if words else ""
            lines.append(line(3, item, fields if fields["gloss"] else fields["synonyms"]) + remark)
    write_bytes(path, "\n".join([*lines, ""]).encode())


def grow_ontology(source: Corpus, output: str | Path | None = None) -> Ontology:
    """The table's ontology with the synonyms and items that its text and labels suggest."""
    table, _ = read_corpus(source)
    phrases = find_missed_phrases(table) if len(table) else []
    if output:
        write_ontology(Path(output), table.ontology, phrases)
    return with_phrases(table.ontology, phrases)
