"""Keeping finished work usable after the ontology has changed."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from mieds.core.progress import log
from mieds.schemas.ontology import STANDARD_ROLES, Category, Item, Ontology
from mieds.schemas.windows import Label


class LabelHistory:
    """The ontology, and the labels that the form once offered but no longer does.

    A retired item that is now a synonym of one item has been renamed or merged into it. Other retired labels
    stay as they are. Labels that no form ever offered are never guessed at.
    """

    def __init__(self, ontology: Ontology, retired: Iterable[Label] = ()) -> None:
        self.ontology = ontology
        self._successors: dict[Label, Label] = {}
        self.allow(retired)

    def allow(self, labels: Iterable[Label]) -> None:
        for old in labels:
            if old not in self.ontology.label_index:
                heirs = [
                    Label(category, name, old.status)
                    for (category, name), item in self.ontology.items.items()
                    if old.item in item.synonyms and old[:2] not in self.ontology.items
                ]
                renamed = len(heirs) == 1 and heirs[0] in self.ontology.label_index
                self._successors[old] = heirs[0] if renamed else old

    def current(self, labels: Sequence[Label]) -> tuple[Label, ...]:
        return tuple(dict.fromkeys([self._successors.get(label, label) for label in labels]))

    def problem_with(self, labels: Sequence[Label]) -> str | None:
        problems = (self.ontology.problem_with(label) for label in labels if label not in self._successors)
        return next(filter(None, problems), None)

    def ontology_for(self, used: Collection[Label]) -> Ontology:
        """The ontology, with the retired labels among `used` put back."""
        retired = sorted(label for label in used if label not in self.ontology.label_index)
        if not retired:
            return self.ontology
        log.warning(
            "Finished work holds labels that the ontology has dropped (%s). This table keeps them. "
            "To fold an old item into another, make its name a synonym of that item and push again.",
            ", ".join(map(str, retired[:8])),
        )
        categories = {category.name: category for category in self.ontology.categories}
        for name, item, status in retired:
            category = categories.get(name) or Category(name, (), {})
            items = (
                category.items if item in [i.name for i in category.items] else (*category.items, Item(item))
            )
            statuses = {**category.statuses, status: category.statuses.get(status, status)}
            categories[name] = replace(category, items=items, statuses=statuses)
        roles = {
            label.status: STANDARD_ROLES[label.status] for label in retired if label.status in STANDARD_ROLES
        }
        return replace(
            self.ontology, categories=tuple(categories.values()), roles={**roles, **self.ontology.roles}
        )
