"""Whether a dialogue supports the clinical terms and numbers of a note, whoever wrote it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mieds.notes.routes import Route, route_of, routes_in
from mieds.schemas.dialogue import DOCTOR, Dialogue, Utterance
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import general
from mieds.text.clauses import HAN, sentences
from mieds.text.cues import Flag
from mieds.text.mentions import Said, Transcript, read_matches
from mieds.text.quantities import ONSET, find_numbers, time_since
from mieds.text.terms import Match, Phrase, TermFinder, fold, listed_terms, lower, outermost

ABSENT, NEGATION, PERSON, ROUTE = FAULTS = "absent", "negation", "person", "route"

# Names that no list holds, known by their endings. Before a dosage form, it is the drug's name that counts.
_BY_ENDING = re.compile(
    rf"[{HAN}]{{2}}(?=颗粒|口服液|口服溶液|混悬液|注射液|胶囊|糖浆|合剂|冲剂|软膏|滴剂)"
    rf"|(?![消发抗有])[{HAN}](?:炎(?!症)|癌|瘤|综合征|霉素|西林|沙星|他汀|地平|沙坦|普利|洛尔|拉唑)"
    r"|\b(?!diagnosis|prognosis)[a-z]{3,}"
    r"(?:itis|osis|oma|emia|algia|pathy|ectomy|otomy|plasty|scopy|cillin|mycin|pril|sartan|olol|statin|azole|pam)\b"
)


class Claim(NamedTuple):
    text: str
    fault: str  # one of FAULTS, or empty
    verbatim: bool  # the dialogue has these very words, not only a synonym or another way to write the number

    @property
    def supported(self) -> bool:
        return not self.fault


class _Use(NamedTuple):
    """One place where a term stands, and how it is meant there."""

    denied: bool | None  # None where it can be read both ways
    someone_elses: bool
    routes: set[Route]


class SupportCheck:
    """Reads only the note and the dialogue: no writer's evidence, and nothing that a writer has learned."""

    def __init__(self, ontology: Ontology | None = None) -> None:
        """`ontology` adds its items to the built-in terms, each supported by any of its synonyms."""
        self._synonyms: dict[str, set[str]] = {}
        groups: dict[str, set[str]] = {}
        for term, concept in listed_terms().items():
            groups.setdefault(concept, set()).add(term)
        items = (
            [{lower(name) for name in (item.name, *item.synonyms)} for item in ontology.items.values()]
            if ontology
            else []
        )
        for group in (*groups.values(), *items):
            for term in group:
                self._synonyms.setdefault(term, set()).update(group)
        self._finder = TermFinder(self._synonyms)
        listed = (*general().items.items(), *general(english=True).items.items())
        drugs = (name for (kind, _), item in listed if kind == "药物" for name in (item.name, *item.synonyms))
        self._drugs = {lower(name) for name in drugs if not routes_in(name)}
        self._numbers = {term: n for n, group in enumerate((*groups.values(), *items)) for term in group}

    def claims(self, text: str, dialogue: Dialogue) -> Iterator[Claim]:
        """Every term and number in a note's text, each time that it stands there."""
        text, said = lower(text), lower("\n".join(text for _, text in dialogue.utterances))
        listed = outermost(self._finder.find_all(text))
        # 查血 is not named by 查血常规.
        listed = [
            m
            for m, n in zip(listed, [*listed[1:], None], strict=False)
            if not (n and n[0] < m[1] and len(n[2]) > len(m[2]))
        ]
        wanted = {synonym for _, _, term in listed for synonym in self._synonyms[term]}
        heard: defaultdict[str, list[_Use]] = defaultdict(list)
        transcript = Transcript.whole(dialogue)
        terms = [self._finder.find_all(text) for _, text in transcript.turns]
        # Reading is the slow part. It is needed where a term of the note stands, and in the reply to that.
        needed = [False, *(any(term in wanted for _, _, term in turn) for turn in terms)]
        terms = [turn if needed[at] or needed[at + 1] else [] for at, turn in enumerate(terms)]
        for term, found in self._read(transcript, terms):
            if term in wanted:
                heard[term].append(_use(found, transcript))
        note = Transcript.whole(Dialogue("", (Utterance(DOCTOR, text),)))
        for term, found in self._read(note, [listed]):
            uses = [use for synonym in self._synonyms[term] for use in heard.get(synonym, ())]
            yield Claim(term, _fault(found, note, uses, term in self._drugs), term in heard)
        for match in _BY_ENDING.finditer(text):
            if not any(start < match.end() and match.start() < end for start, end, _ in listed):
                yield Claim(match[0], "" if match[0] in said else ABSENT, match[0] in said)
        given = list(find_numbers(" ".join([said, *filter(None, map(time_since, ONSET.findall(said)))])))
        for number in find_numbers(text):
            if number.certain:
                fault = "" if any(map(number.agrees_with, given)) else ABSENT
                yield Claim(number.text, fault, any(number.text == other.text for other in given))

    def _read(
        self, transcript: Transcript, found: Sequence[Sequence[tuple[int, int, str]]]
    ) -> Iterator[tuple[str, Said]]:
        terms = {Phrase(fold(term), self._numbers[term]): term for turn in found for _, _, term in turn}
        matches = {
            turn: [Match(start, end, Phrase(fold(term), self._numbers[term])) for start, end, term in some]
            for turn, some in enumerate(found)
        }
        return ((terms[said.match.phrase], said) for said in read_matches(transcript, matches))


def _use(said: Said, transcript: Transcript) -> _Use:
    reading, scanned = said.answer or said.reading, transcript.scan(said.turn)
    unsure = reading.is_open or reading.doubts & Flag.DENIED or reading.flags & (Flag.RESOLVED | Flag.NORMAL)
    route = route_of(scanned, *said.match[:2])
    # A bare name takes its route from the question that it answers: 吃的什么药？
    before = transcript.text_before(said.turn)
    asked = routes_in(before[sentences(before)[-1][0] :]) if not route and sentences(before) else set()
    own = routes_in(scanned.text[said.match.start : said.match.end + 6].replace("口服液", "口服"))
    return _Use(
        None if unsure else Flag.DENIED in reading.flags,
        Flag.SOMEONE_ELSES in reading.flags,
        {route} if route and route != Route.UNSAID else asked | own & {Route.ORAL},
    )


def _fault(claim: Said, note: Transcript, uses: Sequence[_Use], drug: bool) -> str:
    flags = claim.reading.flags
    if not uses:
        return ABSENT
    # A question, a warning or a guess at how far a denial reaches states nothing.
    if flags & (Flag.ASKED | Flag.SUPPOSED) or claim.reading.doubts & Flag.DENIED:
        return ""
    if claim.reading.person in ("", "child") and not (uses := [use for use in uses if not use.someone_elses]):
        return PERSON
    if not (uses := [use for use in uses if use.denied in (None, Flag.DENIED in flags)]):
        return NEGATION
    route = route_of(note.scan(0), *claim.match[:2]) if drug else None
    return ROUTE if route not in (None, Route.UNSAID) and not any(route in u.routes for u in uses) else ""
