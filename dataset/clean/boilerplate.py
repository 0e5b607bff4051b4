"""Removing placeholders, automatic replies and requests for ratings, by rules that are data."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mieds.core.errors import MiedsError
from mieds.core.reading import parse_yaml, read_text
from mieds.dataset.clean.patterns import any_of, matching
from mieds.dataset.readers.records import Run
from mieds.dataset.readers.speakers import Speakers
from mieds.dataset.turns import Turns
from mieds.schemas.dialogue import DOCTOR, PATIENT

BUILT_IN_RULES = Path(__file__).with_suffix(".yaml")

_PATTERN_KEYS = ("words", "when", "sentences", "clauses", "remove")
_SENTENCE_END = r"([。！？!?\n]+[\s”）)]*|\.\s+)"
_CLAUSE_END = r"([。！？!?，,；;～~\n]+[\s”）)]*|\.\s+|\s+)"
# Unicode sets this code point aside for a program's own use.
_CUT = "\ufdd0"


@dataclass(frozen=True)
class Rule:
    """Each pattern is RE2, or empty."""

    name: str
    speaker: str
    words: str
    when: str
    sentences: str
    clauses: str
    remove: str


@dataclass(frozen=True)
class Rules:
    clinical: str
    rules: tuple[Rule, ...]


def load_rules(extra: str | Path | None = None) -> Rules:
    """The built-in rules, followed by those in the user's file."""
    built_in = _built_in()
    if extra is None:
        return built_in
    added = _read_rules(Path(extra))
    return Rules(any_of([built_in.clinical, added.clinical]), built_in.rules + added.rules)


@cache
def _built_in() -> Rules:
    return _read_rules(BUILT_IN_RULES)


def _read_rules(path: Path) -> Rules:
    def section(value: Any, place: str, allowed: tuple[str, ...] | None) -> dict[str, Any]:
        if not isinstance(value, dict) or (allowed and value.keys() - allowed):
            wanted = f"the keys {', '.join(allowed)}" if allowed else "a name for each rule"
            raise MiedsError(f"{path}: {place} takes only {wanted}. For the form, see {BUILT_IN_RULES}.")
        return value

    def pattern(value: Any, place: str) -> str:
        patterns = value if isinstance(value, list) else [value]
        for each in patterns:
            try:
                pc.match_substring_regex("", each if isinstance(each, str) else "(")
            except pa.ArrowInvalid as error:
                raise MiedsError(
                    f"{path}: in {place}, {each!r} is not an RE2 pattern. Put it in single quotes, "
                    "and a backslash before each bracket that is meant as text."
                ) from error
        return any_of(patterns)

    data = section(parse_yaml(read_text(path), path), "the file", ("clinical", "rules"))
    rules = []
    for name, entry in section(data.get("rules", {}), "`rules`", None).items():
        section(entry, f"the rule {name!r}", ("speaker", *_PATTERN_KEYS))
        words, when, *parts = (pattern(entry.get(key, []), f"the rule {name!r}") for key in _PATTERN_KEYS)
        speaker = Speakers({}).role(str(entry["speaker"])) if entry.get("speaker") else ""
        if not any(parts) or speaker not in ("", PATIENT, DOCTOR):
            raise MiedsError(
                f"{path}: the rule {name!r} needs sentences, clauses or remove, "
                "and its speaker, if it has one, must be patient or doctor."
            )
        when = when or any_of(parts)
        rules.append(Rule(name, speaker or "", words or when, when, *parts))
    return Rules(pattern(data.get("clinical", []), "`clinical`"), tuple(rules))


def clean_messages(messages: Turns, rules: Rules, run: Run) -> Turns:
    """Apply the rules. A message that was empty as typed is a turn, and stays."""
    marked = matching(messages.texts, any_of(rule.words for rule in rules.rules))
    if not marked.any():
        return messages
    positions, texts = np.flatnonzero(marked), messages.texts.filter(marked)
    kept = np.ones(len(messages), bool)
    for rule in rules.rules:
        chosen = matching(texts, rule.when) & kept[positions]
        if rule.speaker:
            chosen &= messages.by_doctor[positions] == (rule.speaker == DOCTOR)
        if not chosen.any():
            continue
        before = texts.filter(chosen)
        after = _applied(rule, before, rules.clinical)
        changed = np.asarray(pc.not_equal(before, after))
        emptied = changed & ~matching(after, r"[\pL\pN]")
        after = pc.if_else(changed, pc.utf8_rtrim(pc.utf8_ltrim(after, " \n，,。：:"), " \n，,"), after)
        kept[positions[chosen][emptied]] = False
        texts = pc.replace_with_mask(texts, chosen, after)
        for verb, counts, which in (
            ("dropped", run.tally.dropped, emptied),
            ("trimmed", run.tally.trimmed, changed & ~emptied),
        ):
            counts += {rule.name: int(which.sum())}
            for at in np.flatnonzero(which)[: run.examples.room(what := f"{verb}: {rule.name}")]:
                left = "" if emptied[at] else after[at].as_py()
                run.examples.add(what, messages.id_at(positions[chosen][at]), before[at].as_py(), left)
    return messages.edited(positions, texts, kept)


def _applied(rule: Rule, texts: pa.Array, clinical: str) -> pa.Array:
    for unwanted, end in ((rule.sentences, _SENTENCE_END), (rule.clauses, _CLAUSE_END)):
        if unwanted:
            pieces = pc.split_pattern(pc.replace_substring_regex(texts, end, rf"\1{_CUT}"), _CUT)
            flat = pieces.flatten()
            goes: NDArray[np.bool_] = matching(flat, unwanted) & ~matching(flat, clinical)
            texts = pc.binary_join(pa.ListArray.from_arrays(pieces.offsets, pc.if_else(goes, "", flat)), "")
    return pc.replace_substring_regex(texts, rule.remove, "") if rule.remove else texts
