"""What an audit finds."""

from dataclasses import dataclass

from mieds.dataset.missed_phrases import MissedPhrase
from mieds.dataset.personal_details import PersonalDetail
from mieds.dataset.rare_items import RareItem
from mieds.dataset.suspects import LIKELY, Suspect


@dataclass(frozen=True)
class Audit:
    dialogues: int
    windows: int
    labelled_windows: int
    modelled_windows: int  # the labelled windows that a model checked too
    duplicates: list[list[str]]  # groups of dialogue ids
    leaks: list[dict[str, str]]  # the groups that span splits, with each dialogue's split
    suspects: list[Suspect]  # worst first
    rare_items: list[RareItem]
    personal_details: list[PersonalDetail]
    missed_phrases: list[MissedPhrase]

    @property
    def likely_errors(self) -> list[Suspect]:
        return [suspect for suspect in self.suspects if suspect.score >= LIKELY]
