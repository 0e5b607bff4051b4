"""Turning dialogues and notes into the network's words and numbers, and its words back into a draft."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from mieds.notes.drafts import Draft, Note, Span, Statement
from mieds.notes.rules import content_words, weight
from mieds.schemas.dialogue import Dialogue
from mieds.text.clauses import join_words, remove_fillers, sentences, words

SOURCE_STEPS = 240
TARGET_STEPS = 80
PASSAGE_STEPS = 60  # all that the published network reads
PUBLISHED_TARGET_STEPS = 15
SPECIAL = ("<pad>", "<unknown>", "<start>", "<end>")
PAD, UNKNOWN, START, END = range(len(SPECIAL))

_MOST_GENERATED = 2000
_MOST_KNOWN = 20000


@dataclass(frozen=True)
class Source:
    dialogue: Dialogue
    words: list[str]  # in their own letter case
    origins: list[Span | None]  # each word's sentence


def read_source(
    dialogue: Dialogue, rates: Mapping[str, float], keep_fillers: bool, published: bool = False
) -> Source:
    """The dialogue's words. Of a long one, the most clinical sentences or, as published, the first."""
    found = []
    for number, (_, text) in enumerate(dialogue.utterances):
        for start, end, mark in sentences(text):
            sentence = text[start:end] if keep_fillers else remove_fillers(text[start:end])
            if tokens := words(sentence):
                richness = (
                    0 if published else weight(content_words(sentence), rates) / (len(tokens) + 2) ** 0.5
                )
                found.append((-richness, Span(number, start, end), [*tokens, *mark.strip()[:1]]))
    chosen, room, heard = [], SOURCE_STEPS - 1, set()
    for _, span, tokens in sorted(found):
        if room < 4:
            break
        room -= span.utterance not in heard
        heard.add(span.utterance)
        chosen.append((span, tokens[:room]))
        room -= len(tokens)
    source = Source(dialogue, [SPECIAL[START]], [None])
    for number, group in groupby(sorted(chosen), lambda pair: pair[0].utterance):
        marker = [f"<{dialogue.utterances[number].speaker}>"]
        for span, tokens in group:
            source.words.extend(marker + tokens)
            source.origins.extend([span] * len(marker + tokens))
            marker = []
    steps = PASSAGE_STEPS if published else SOURCE_STEPS
    return Source(dialogue, source.words[:steps], source.origins[:steps])


def read_target(note: Note, sections: Sequence[str], published: bool) -> list[str]:
    """A marker and the words of each section that is not empty."""
    target = []
    for number, section in enumerate(sections):
        if note.get(section):
            target += [f"<section {number}>", *words(note[section].lower())]
    return [*target, SPECIAL[END]][: PUBLISHED_TARGET_STEPS if published else TARGET_STEPS]


@dataclass(frozen=True)
class Vocabulary:
    """The first `generated` words can be generated. Any other is known by `generated` + its source step."""

    words: Sequence[str]
    generated: int
    sections: Sequence[str]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def inputs(self, tokens: Sequence[str]) -> list[int]:
        return [self._numbers.get(token.lower(), UNKNOWN) for token in tokens]

    def outputs(self, tokens: Sequence[str], source: Source) -> list[int]:
        steps = {word.lower(): self.generated + step for step, word in enumerate(source.words)}
        return [
            number if UNKNOWN < number < self.generated else steps.get(token.lower(), UNKNOWN)
            for token, number in zip(tokens, self.inputs(tokens), strict=True)
        ]

    def draft(self, source: Source, outputs: Sequence[int], attended: Sequence[int]) -> Draft:
        """A statement per sentence, pointing to the sentences attended to for the words that it shares."""
        spelling = {word.lower(): word for word in source.words if word.isupper()}
        written: dict[str, list[list[tuple[str, int]]]] = {section: [[]] for section in self.sections}
        section = self.sections[0]
        for number, step in zip(outputs, attended, strict=True):
            if 0 <= number - len(SPECIAL) < len(self.sections):
                section = self.sections[number - len(SPECIAL)]
                continue
            word = self.words[number] if number < self.generated else source.words[number - self.generated]
            if not (word.startswith("<") and word.endswith(">")):
                written[section][-1].append((spelling.get(word, word), step))
                if word in ("。", "."):
                    written[section].append([])
        return Draft(
            source.dialogue,
            {name: [_statement(s, source) for s in found if s] for name, found in written.items()},
        )


def _statement(sentence: Sequence[tuple[str, int]], source: Source) -> Statement:
    copied = [
        step for word, step in sentence if word.isalnum() and source.words[step].lower() == word.lower()
    ]
    evidence = {span for step in copied if (span := source.origins[step])}
    return Statement(join_words([word for word, _ in sentence]), tuple(sorted(evidence)))


def build_vocabulary(
    sources: Sequence[Source], targets: Sequence[Sequence[str]], sections: Sequence[str], published: bool
) -> Vocabulary:
    """As published, every word. Otherwise rare ones stay unknown, so that the network learns to copy them."""
    written = Counter(word for target in targets for word in target)
    said = Counter(word.lower() for source in sources for word in source.words)
    markers = [f"<section {number}>" for number in range(len(sections))]
    if published:
        every = list(dict.fromkeys([*SPECIAL, *markers, *written, *said]))
        return Vocabulary(every, len(every), sections)
    common = [word for word, count in written.most_common(_MOST_GENERATED) if count >= 5]
    generated = list(dict.fromkeys([*SPECIAL, *markers, *common]))
    known = [word for word, count in (said + written).most_common(_MOST_KNOWN) if count >= 3]
    return Vocabulary(list(dict.fromkeys(generated + known)), len(generated), sections)
