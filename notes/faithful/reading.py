"""Reading a dialogue for a note: its terms, whose they are, their routes, and the answers about them."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from mieds.notes.drafts import Span
from mieds.notes.faithful.claims import GIVEN, Mention, Role, Stance, by_doctor, by_patient, stance_of
from mieds.notes.faithful.phrasebook import BROADER, Kind, Phrasebook
from mieds.notes.faithful.quoting import Clause, read_clauses
from mieds.notes.routes import ORAL_FORM, OTHER_FORM, Route, is_bare_name, route_of, routes_in
from mieds.schemas.dialogue import DOCTOR, PATIENT
from mieds.text.cues import Flag, Scan
from mieds.text.matches import unmistaken
from mieds.text.mentions import Said, Transcript, read_matches
from mieds.text.terms import Match, Phrase, fold, is_part_of_name, listed_terms

_LONGEST_UTTERANCE = 4000
_NEAR = 12  # matches on either side, among which one may hold another
_SEEN_BY_DOCTOR = re.compile("(?:医生|大夫|医院|检查|拍片|查出).{0,3}[说是有]|住院|输液")
_ASKS_DIAGNOSIS = re.compile("诊断|确诊|什么病|医生(?:怎么|有没有)?说|检查|看过医生")
_SWALLOWED = re.compile("(?:颗粒|口服液|糖浆|胶囊|冲剂|合剂)$")
_MAKER = re.compile("(?:小儿|儿童|盐酸|复方|磷酸|琥乙|依托|小)+$")
_HEARD = "嗯", "恩", "嗯嗯"  # before other words, these may only acknowledge an earlier message
_PRONE = re.compile("经常|容易|平[时常]")  # to be prone to colds is not to have one
_ANY_MORE = re.compile(r"还有(?:什么|别的|其他的?)?药?[吗么呢]?")
# 是溶血引起的黄疸吗 asks of no jaundice.
_OF_CAUSE = Flag.DIAGNOSED | Flag.NAMING | Flag.SUPPOSED | Flag.ADVISED


def _terms(text: str, found: Scan, book: Phrasebook) -> Iterator[tuple[int, int, str, bool]]:
    """Where an utterance names a term, and whether that lies inside a longer one."""
    listed, spans = listed_terms(), book.finder.find_all(text) if len(text) <= _LONGEST_UTTERANCE else []
    matches = [Match(start, end, Phrase(found.text[start:end], 0)) for start, end, _ in spans]
    real = {match[:2] for match in unmistaken(sorted(matches, key=lambda m: (m.start, -m.end)), found)}
    spans = [span for span in spans if span[:2] in real]
    for number, (start, end, term) in enumerate(spans):
        near, kind = spans[max(number - _NEAR, 0) : number + _NEAR], book.kinds[term]
        around = [other for left, right, other in near if left <= start and end <= right and other != term]
        # "Cough" is not named by "cough syrup", nor "bronchitis" by "bronchiolitis".
        if around and any(other in listed and listed[other] not in BROADER for other in around):
            continue
        if any(start < left < end < right and len(other) > len(term) for left, right, other in near):
            continue  # 验血 in 化验血常规
        # 糖耐 in 乳糖耐受, or 水样 alone, is a piece of something else, unless notes use it.
        piece = end - start == 2 and not book.terms[term] and term not in book.renamed
        if piece and (
            kind is Kind.TEST or (kind is Kind.SYMPTOM and book.renamed and listed.get(term) != term)
        ):
            continue
        if kind is Kind.TREATMENT or not (is_part_of_name(text, end) or text.startswith("性", end)):
            yield start, end, term, bool(around)


def read_mentions(transcript: Transcript, book: Phrasebook) -> tuple[list[list[Clause]], list[Mention], str]:
    """The clauses; each term as it is meant, and again as a question was answered; and who the patient is."""
    listed, numbers = listed_terms(), dict[str, int]()
    terms = [list(_terms(text, transcript.scan(n), book)) for n, (_, text) in enumerate(transcript.turns)]

    def match(start: int, end: int, term: str) -> Match:
        return Match(start, end, Phrase(fold(term), numbers.setdefault(listed.get(term, term), len(numbers))))

    read = read_matches(transcript, {n: [match(*term[:3]) for term in own] for n, own in enumerate(terms)})
    clauses = read_clauses(transcript, [[(a, b) for a, b, term, _ in own if term in listed] for own in terms])
    subject, starts = _subject(transcript, read, book), [[c.span.start for c in turn] for turn in clauses]
    mentions, questions = list[Mention](), dict[int, list[tuple[Mention, Said]]]()
    for said, (start, end, term, nested) in zip(read, chain.from_iterable(terms), strict=True):
        turn, reading, found = said.turn, said.reading, transcript.scan(said.turn)
        at = bisect_right(starts[turn], start) - 1
        if at < 0 or end > (clause := clauses[turn][at]).span.end:
            continue
        speaker, kind = clause.speaker, book.kinds[term]
        other = Flag.SOMEONE_ELSES in reading.flags or names_another(clause, subject)
        place = start - clause.span.start, end - clause.span.start, clause
        mention = Mention(term, listed.get(term, term), kind, *place, nested, speaker, reading.flags, other)
        if kind is Kind.TREATMENT:
            _find_route(mention, found, _asks_which_drug(clauses, turn - 1) if speaker == PATIENT else None)
        elif kind is Kind.DISEASE and speaker == PATIENT:
            mention.reported = _is_reported(mention, transcript)
        if not other:
            claim = by_patient(mention, reading, found) if speaker == PATIENT else by_doctor(mention, reading)
            mention.stance, mention.role = claim
        mentions.append(mention)
        if speaker == DOCTOR and said.answer and not (other or clause.past):
            questions.setdefault(turn, []).append((mention, said))
    for turn, asked in questions.items():
        if turn + 1 < len(clauses) and (reply := clauses[turn + 1]) and reply[0].speaker == PATIENT:
            mentions += _answered(clauses[turn], asked, reply)
    return clauses, mentions, subject


def _subject(transcript: Transcript, read: Sequence[Said], book: Phrasebook) -> str:
    """Where notes are about children, a dialogue that names one is about it, whatever else the parent has."""
    rules = {cue.rule for turn in range(len(transcript.turns)) for cue in transcript.scan(turn).cues}
    if book.is_paediatric and any(r.who == "child" for r in rules) and all(r.kind != "myself" for r in rules):
        return "child"
    own = (s.reading for s in read if transcript.turns[s.turn].speaker == PATIENT)
    return next((r.person for r in own if r.person and Flag.SOMEONE_ELSES not in r.flags), "self")


def names_another(clause: Clause, subject: str) -> bool:
    # A doctor speaks of the child before anyone else has.
    return clause.person not in ("", subject) and not (clause.speaker == DOCTOR and clause.person == "child")


def _is_reported(mention: Mention, transcript: Transcript) -> bool:
    """In the opening account, or when asked for it. Elsewhere it may be an earlier illness's."""
    if not mention.clause.opening:
        return bool(_ASKS_DIAGNOSIS.search(transcript.text_before(mention.clause.span.utterance)))
    return Flag.DIAGNOSED in mention.flags or bool(_SEEN_BY_DOCTOR.search(mention.clause.text))


def _asks_which_drug(clauses: Sequence[Sequence[Clause]], turn: int) -> Clause | None:
    """The doctor's 吃的什么药, after which a drug's bare name says that it is taken. 还有吗 asks it again."""
    own = clauses[turn] if turn >= 0 else ()
    if own and _ANY_MORE.fullmatch(own[-1].text):
        return _asks_which_drug(clauses, turn - 2)
    asked = [c for c in own if c.asked and c.speaker == DOCTOR and "药" in c.text]
    taken = [c for c in asked if routes_in(c.text) and not c.past]
    return taken[0] if taken and taken == asked and taken[0].person in ("", "child") else None


def _find_route(mention: Mention, found: Scan, prompt: Clause | None) -> None:
    clause = mention.clause
    turn, offset, _ = clause.span
    mention.route = route_of(found, offset + mention.start, offset + mention.end)
    # A drug goes by its whole name: 红霉素 alone would be taken for the tablets, where 红霉素眼膏 was said.
    if form := OTHER_FORM.match(clause.text, mention.end) or ORAL_FORM.match(clause.text, mention.end):
        mention.end = form.end()
    if lead_in := _MAKER.search(clause.text, 0, mention.start):
        mention.start = lead_in.start()
    if mention.route and not routes_in(clause.text):
        lead = last = found.clause_at(offset) - 1
        while lead > 0 and not routes_in(found.text[found.starts[lead] : found.ends[lead]]):
            lead -= 1
        mention.context = (Span(turn, found.starts[lead], found.ends[last]),)
    elif not mention.route and prompt and is_bare_name(clause.text[: mention.start]):
        # People answer "what does he take?" with drips and sprays too.
        swallowed = routes_in(prompt.text) == {Route.ORAL} and _SWALLOWED.search(clause.text, 0, mention.end)
        mention.route, mention.context = Route.ORAL if swallowed else Route.UNSAID, (prompt.span,)


def _answered(
    turn: Sequence[Clause], asked: Sequence[tuple[Mention, Said]], reply: Sequence[Clause]
) -> Iterator[Mention]:
    """A no denies every term of a lone question. A yes to a list does not say which, and so states none."""
    if sum(clause.asked for clause in turn) > 1 and not reply[0].text.startswith("都"):
        return
    alone = sum(not mention.nested for mention, _ in asked) == 1
    for mention, said in asked:
        answer, flags, given = said.answer, mention.flags, mention.kind in GIVEN
        if not (answer and answer.cues and answer.flags & (Flag.ANSWERED | Flag.QUERIED) == Flag.ANSWERED):
            continue
        if answer.cues[0].end > reply[0].span.end + 1 or (
            given and not (mention.route or Flag.DONE in flags)
        ):
            continue
        if "还" in mention.clause.text and Flag.DENIED in answer.flags:
            continue  # it was there before
        if len(reply) > 1 and reply[0].text in _HEARD and not any(mention.term in c.text for c in reply):
            continue
        if mention.kind is Kind.DISEASE and _PRONE.search(mention.clause.text):
            continue
        if flags & _OF_CAUSE or mention.clause.cued.kinds & {"verdict", "explanation", "occasion"}:
            continue
        stance = stance_of(answer, PATIENT, mention.kind)
        if stance is Stance.DENIED or (alone and Flag.DENIED not in flags):
            role = Role.DONE if given else Role.HAS
            yield replace(mention, speaker=PATIENT, stance=stance, role=role, answer=reply[0])
