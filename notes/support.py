"""Which of a note's clinical terms and numbers its dialogue does not support.

The check reads only the two texts. It uses no writer's evidence and nothing that a writer has learned.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mieds.notes.numerals import find_numbers
from mieds.notes.terms import TermFinder, listed_terms, lower
from mieds.notes.text import HAN
from mieds.schemas.ontology import Ontology
from mieds.schemas.windows import Dialogue

# Names that no list holds, known by their endings. Before a dosage form, it is the drug's name that counts.
_BY_ENDING = re.compile(
    rf"[{HAN}]{{2}}(?=颗粒|口服液|口服溶液|混悬液|注射液|胶囊|糖浆|合剂|冲剂|软膏|滴剂)"
    rf"|(?![消发抗有])[{HAN}](?:炎(?!症)|癌|瘤|综合征|霉素|西林|沙星|他汀|地平|沙坦|普利|洛尔|拉唑)"
    r"|\b(?!diagnosis|prognosis)[a-z]{3,}"
    r"(?:itis|osis|oma|emia|algia|pathy|ectomy|otomy|plasty|scopy|cillin|mycin|pril|sartan|olol|statin|azole|pam)\b"
)


class Claim(NamedTuple):
    text: str
    supported: bool
    verbatim: bool  # the dialogue has these very words, not only a synonym or another way to write the number


class SupportCheck:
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

    def claims(self, text: str, dialogue: Dialogue) -> Iterator[Claim]:
        """Every term and number in a note's text, each time that it stands there."""
        text, said = lower(text), lower("\n".join(text for _, text in dialogue.utterances))
        heard, listed = {term for _, _, term in self._finder.find_all(said)}, self._finder.find_longest(text)
        for _, _, term in listed:
            yield Claim(term, bool(self._synonyms[term] & heard), term in heard)
        for match in _BY_ENDING.finditer(text):
            if not any(start < match.end() and match.start() < end for start, end, _ in listed):
                yield Claim(match[0], match[0] in said, match[0] in said)
        given = list(find_numbers(said))
        for number in find_numbers(text):
            if number.certain:
                supported = any(map(number.agrees_with, given))
                yield Claim(number.text, supported, any(number.text == other.text for other in given))
