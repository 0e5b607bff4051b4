"""Who labels which window: seeded, balanced, and leaving alone what was given out before."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from mieds.annotate.labelstudio.tasks import Key
from mieds.schemas.dialogue import Window, group_dialogues


@dataclass
class Holding:
    """The people who have a window, and whether it is meant for two."""

    holders: list[str] = field(default_factory=list)
    shared: bool = False

    @property
    def missing(self) -> int:
        return max(0, 1 + self.shared - len(self.holders))


def assign(
    windows: Sequence[Window],
    annotators: Sequence[str],
    overlap: float,
    seed: int = 0,
    whole_dialogues: bool = True,
    held: Mapping[Key, Holding] | None = None,
    unfinished: Mapping[str, int] | None = None,
    work: Mapping[Key, int] | None = None,
) -> dict[Key, Holding]:
    """Every window's holders: those in `held` first, then the new ones.

    `unfinished` is the work that each person still has, which the new work evens out. `work` is that of each
    window, where they differ: one that stands for a whole dialogue is as much work as its windows.
    """
    generator = random.Random(seed)
    people = sorted(annotators)
    generator.shuffle(people)
    held = held or {}
    plan = {
        w.key: Holding(list(h.holders), h.shared) if (h := held.get(w.key)) else Holding() for w in windows
    }
    loads = _Loads(people, plan, Counter(unfinished or {}), work or {})
    loads.pairs.update(frozenset(h.holders[:2]) for h in held.values() if len(h.holders) > 1)

    groups = group_dialogues(windows).values() if whole_dialogues else ([window] for window in windows)
    units = [[window.key for window in group] for group in groups]
    generator.shuffle(units)
    begun = {dialogue: h.holders[0] for (dialogue, _), h in held.items() if h.holders and whole_dialogues}
    fresh = []
    for unit in units:
        if unit[0][0] in begun or any(key in held for key in unit):
            loads.complete(unit, begun.get(unit[0][0]))
        else:
            fresh.append(unit)

    # Rounded over the whole campaign, or small batches would never get a second person.
    others = len(held.keys() - plan.keys())
    wanted = round(overlap * (others + len(plan))) - round(overlap * others)
    wanted -= sum(holding.shared for holding in plan.values())
    alone = loads.share(fresh, wanted) if len(people) > 1 else fresh
    # Longest first leaves the short ones to even out the totals.
    for unit in sorted(alone, key=loads.work_in, reverse=True):
        loads.give(unit, loads.lightest(people))
    return plan


@dataclass
class _Loads:
    people: list[str]
    plan: dict[Key, Holding]
    windows: Counter[str]
    work: Mapping[Key, int]
    pairs: Counter[frozenset[str]] = field(default_factory=Counter)

    def work_in(self, keys: Sequence[Key]) -> int:
        return sum(self.work.get(key, 1) for key in keys)

    def lightest(self, people: Sequence[str]) -> str:
        return min(people, key=self.windows.__getitem__)

    def give(self, keys: Sequence[Key], person: str) -> None:
        for key in keys:
            self.plan[key].holders.append(person)
        self.windows[person] += self.work_in(keys)

    def complete(self, unit: Sequence[Key], owner: str | None) -> None:
        """Fill the gaps that an interrupted push, a hand-over or new windows left in a begun dialogue."""
        involved = [owner] if owner in self.people and owner else []
        for key in unit:
            holding = self.plan[key]
            while holding.missing and (free := [p for p in self.people if p not in holding.holders]):
                person = next((p for p in involved if p in free), None)
                if person is None:
                    person = min(free, key=lambda p: self._burden((*holding.holders, p)))
                    involved.append(person)
                self.give([key], person)
                if len(holding.holders) == 2:
                    self.pairs[frozenset(holding.holders)] += 1

    def _burden(self, people: Sequence[str]) -> tuple[int, int]:
        return self.pairs[frozenset(people)], sum(self.windows[person] for person in people)

    def share(self, units: Sequence[list[Key]], wanted: int) -> list[list[Key]]:
        """Give `wanted` windows to two people each, and return the units that are left.

        A pair takes whole dialogues, and only the start of one that would exceed its part.
        """
        pairs = list(combinations(self.people, 2))
        later = sum(map(len, units))
        wanted = min(wanted, later)
        part = -(-(wanted + sum(self.pairs[frozenset(pair)] for pair in pairs)) // len(pairs))
        for position, unit in enumerate(units):
            if wanted <= 0:
                return list(units[position:])
            later -= len(unit)
            pair = min(pairs, key=self._burden)
            count = min(len(unit), wanted, max(1, part - self.pairs[frozenset(pair)], wanted - later))
            first, second = sorted(pair, key=self.windows.__getitem__)
            self.give(unit, first)
            self.give(unit[:count], second)
            for key in unit[:count]:
                self.plan[key].shared = True
            self.pairs[frozenset(pair)] += count
            wanted -= count
        return []
