"""English statements: whole sentences, turned into the third person, and questions that were answered no."""

import re
from collections.abc import Callable
from itertools import chain, repeat

from mieds.notes.faithful.quoting import Clause
from mieds.schemas.dialogue import DOCTOR, Dialogue
from mieds.text.clauses import remove_fillers

_AROUND = re.compile(
    r"^(?:(?:well|no|nope|sure|actually|also|alright|all right|great|good|doctor),\s"
    r"|(?:and|but|yes|yeah|okay|ok|so),?\s)*|, (?:doctor|sir|ma['’]am)$",
    re.IGNORECASE,
)
# Where the doctor says this, "I" may be a relative.
_ABOUT_A_THIRD = re.compile(r"\b(?:s?he|his|her|him|your (?:son|daughter|child|baby))\b", re.IGNORECASE)
_READ_BACK = re.compile(
    r"\b(?:you|s?he|patient)(?: (?:ha[sdv]e?|are|is|was|were|do(?:es)?(?:n['’]t)?|\w+ed(?<!eed))"
    r"|['’](?:re|ve|s))\b|^(?:your|his|her|there)\b",
    re.IGNORECASE,
)
# The opening of a question, and what takes its place if the answer is no.
_DENIALS = {
    r"(?:(?:do|did) you have|have you (?:ever )?(?:had|noticed)|is there|are there) (?:any |a |an )?": "no ",
    r"any ": "no ",
    r"do you ": "does not ",
    r"are you ": "not ",
    r"have you ever ": "has never ",
}
_REGULAR = "take live work smoke drink feel get think need use keep know want walk see eat"
_IRREGULAR = "am is, are is, were was, have has, haven't hasn't, do does, don't doesn't, go goes"
# A verb after "I" or "you", and its form for the patient. Past tenses and modal verbs need no change.
_THIRD_PERSON = {"'m": " is", "'re": " is", "'ve": " has", "'ll": " will"}
_THIRD_PERSON |= {f" {verb}": f" {form}" for verb, form in map(str.split, _IRREGULAR.split(", "))}
_THIRD_PERSON |= {f" {verb}": f" {verb}s" for verb in _REGULAR.split()}
_UNCHANGED = (
    r" (?:had|was|\w{2,}ed(?<!eed)|did|got|went|took|fell|felt|came|saw|broke|lost|began|woke|thought|told"
    r"|can|could|will|would|should|may|might|must)(?:n?'t)?"
)
_ADVERB = "(?: (?:also|just|still|never|only|usually|sometimes|really))?"
_SUBJECT_AND_VERB = rf"({_ADVERB})({'|'.join(_THIRD_PERSON)}|{_UNCHANGED})(?![\w'])"
_ADDRESS = re.compile(
    r"\b(?:(sir|mr|mister)|ma['’]am|madam|mrs|miss(?=[ ,.?]+(?-i:[A-Z])|[.?,]))\b", re.IGNORECASE
)
_PRONOUNS = {"": ("the patient", "their", "them"), "m": ("he", "his", "him"), "f": ("she", "her", "her")}


def _trimmed(sentence: str) -> str:
    return _AROUND.sub("", remove_fillers(sentence))


def reads_back(clause: Clause) -> bool:
    """Whether the doctor tells what the patient has, as from a chart."""
    return bool(_READ_BACK.search(clause.text))


def denial(question: Clause) -> str:
    """What a no to the question states. Empty if its form is unknown."""
    text = _trimmed(question.text)
    for opening, denied in _DENIALS.items():
        if match := re.match(opening, text, re.IGNORECASE):
            return denied + text[match.end() :]
    return ""


def reporter(dialogue: Dialogue) -> Callable[[Clause], str]:
    """How a note reports a sentence of this dialogue."""
    doctors = " ".join(text for speaker, text in dialogue.utterances if speaker == DOCTOR)
    sex, as_said = _addressed_as(doctors), _ABOUT_A_THIRD.search(doctors)

    def report(clause: Clause) -> str:
        text = _trimmed(clause.text)
        return text if as_said else _in_third_person(text, clause.speaker, sex)

    return report


def _addressed_as(text: str) -> str:
    """`m` or `f` if the doctor's forms of address agree on one."""
    found = {"m" if match[1] else "f" for match in _ADDRESS.finditer(text)}
    return found.pop() if len(found) == 1 else ""


def _in_third_person(text: str, speaker: str, sex: str) -> str:
    """Turn the patient's "I have" or the doctor's "you have" into "the patient has", wholly or not at all."""
    subject, owner = ("you", "your") if speaker == DOCTOR else ("i", "my")
    # With someone else in the sentence, "he" could be either.
    he, his, him = _PRONOUNS["" if re.search(r"\b(?:s?he|his|her|him)\b", text, re.IGNORECASE) else sex]
    names = chain(["the patient"], repeat(he))
    turned = re.sub(
        rf"(?i)\b{subject}{_SUBJECT_AND_VERB}",
        lambda match: next(names) + match[1] + _THIRD_PERSON.get(match[2].lower(), match[2]),
        text.replace("’", "'"),
    )
    owners = chain(["the patient's"] * ("the patient" not in turned), repeat(his))
    turned = re.sub(rf"(?i)\b{owner}\b", lambda _: next(owners), turned)
    turned = turned if speaker == DOCTOR else re.sub(r"\bme\b", him, turned)
    return text if re.search(rf"(?i)\b(?:{subject}|myself|yourself|mine|yours|we|our)\b", turned) else turned
