"""The labelling scheme: categories, their items, and the statuses that each category allows."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from mieds.schemas.dialogue import Label


class Role(StrEnum):
    """What a status asserts. Roles decide how a dialogue's labels merge, whatever the statuses are called."""

    PATIENT_POSITIVE = "patient-positive"
    PATIENT_NEGATIVE = "patient-negative"
    DOCTOR_POSITIVE = "doctor-positive"
    DOCTOR_NEGATIVE = "doctor-negative"
    UNKNOWN = "unknown"


STANDARD_ROLES = dict(zip(("阳性", "阴性", "医生阳性", "医生阴性", "未知"), Role, strict=True))
_OPPOSITES = (
    {Role.PATIENT_POSITIVE, Role.PATIENT_NEGATIVE},
    {Role.DOCTOR_POSITIVE, Role.DOCTOR_NEGATIVE},
)


@dataclass(frozen=True)
class Item:
    name: str
    gloss: str = ""
    synonyms: tuple[str, ...] = ()


@dataclass(frozen=True)
class Category:
    name: str
    items: tuple[Item, ...]
    statuses: Mapping[str, str]  # each allowed status, and what it means here: 阳性 -> 已做
    gloss: str = ""


@dataclass(frozen=True)
class Ontology:
    name: str
    categories: tuple[Category, ...]
    roles: Mapping[str, Role]  # a status may have none

    @cached_property
    def labels(self) -> tuple[Label, ...]:
        """Every allowed label. Its position here is its column in a model's scores."""
        return tuple(
            Label(category.name, item.name, status)
            for category in self.categories
            for item in category.items
            for status in category.statuses
        )

    @cached_property
    def label_index(self) -> dict[Label, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @cached_property
    def items(self) -> dict[tuple[str, str], Item]:
        """Every item, under its category's name and its own."""
        return {(category.name, item.name): item for category in self.categories for item in category.items}

    @cached_property
    def statuses(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(status for category in self.categories for status in category.statuses))

    def category(self, name: str) -> Category:
        return next(category for category in self.categories if category.name == name)

    def unknown(self, category: str) -> str:
        """The category's status for "mentioned, but not settled"; empty if it has none."""
        allowed = (c.statuses for c in self.categories if c.name == category)
        return next((s for each in allowed for s in each if self.roles.get(s) == Role.UNKNOWN), "")

    def covers(self, other: "Ontology") -> bool:
        """Whether every label of `other` is allowed here, as after adding items or editing synonyms."""
        return other.label_index.keys() <= self.label_index.keys()

    def problem_with(self, label: Label) -> str | None:
        """Why the label is not allowed, or None if it is."""
        if label in self.label_index:
            return None
        if all(category.name != label.category for category in self.categories):
            return f"unknown category {label.category}"
        if (label.category, label.item) not in self.items:
            return f"unknown item {label.item} in {label.category}"
        return f"{label.category} does not allow the status {label.status}"

    def describe_problems(self, counts: Mapping[Label, int]) -> str:
        """The commonest reasons why these labels are not allowed, with counts; empty if all are allowed."""
        problems: Counter[str] = Counter()
        for label, count in counts.items():
            if problem := self.problem_with(label):
                problems[problem] += count
        listed = "; ".join(f"{problem} ({count:,})" for problem, count in problems.most_common(8))
        return listed + (f"; and {len(problems) - 8} more kinds" if len(problems) > 8 else "")

    def merge(self, windows: Iterable[Sequence[Label]]) -> list[Label]:
        """A dialogue's labels, from its windows' labels in order.

        Per item, a later status replaces its opposite, and "unknown" survives only where nothing else is
        known. Labels within one window do not remove each other.
        """
        merged: dict[tuple[str, str], list[Label]] = {}
        for labels in windows:
            arrivals: dict[tuple[str, str], list[Label]] = {}
            for label in labels:
                arrivals.setdefault(label[:2], []).append(label)
            for item, later in arrivals.items():
                kept = [old for old in merged.get(item, ()) if not self._gives_way(old, later)]
                if kept:
                    later = [new for new in later if self.roles.get(new.status) != Role.UNKNOWN]
                merged[item] = list(dict.fromkeys(kept + later))
        return [label for labels in merged.values() for label in labels]

    def _gives_way(self, earlier: Label, later: Sequence[Label]) -> bool:
        role = self.roles.get(earlier.status)
        return role == Role.UNKNOWN or any({role, self.roles.get(new.status)} in _OPPOSITES for new in later)
