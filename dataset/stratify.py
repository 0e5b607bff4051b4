"""Dealing groups of dialogues into parts of given sizes, with every item spread in proportion."""

import random
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

FREE = -1

_ROUNDS = 15_000
_ROUNDS_PER_GROUP = 40  # in a small corpus
_SAMPLE = 64  # groups drawn from each of two parts; the best swap among them is made
# Rarer items are weighed as if they stood in this many dialogues, or they would decide everything.
_RAREST = 10
_UNIT = 1e6  # the cost of a gap of 100 points, before its part's importance
_TOLERANCE = 3 * _UNIT

Numbers = NDArray[np.int64]


def pack(members: Numbers, fixed: Numbers, sizes: Sequence[int], rng: random.Random) -> Numbers:
    """A random part for each group whose `fixed` part is FREE. The sizes are met if a way is found.

    `members` counts each group's dialogues.
    """
    free = np.flatnonzero(fixed == FREE).tolist()
    counts = members.tolist()
    vacant = [size - int(members[fixed == part].sum()) for part, size in enumerate(sizes)]
    best, least_missed = fixed, None
    for _ in range(min(500, 3 + 200_000 // max(len(free), 1))):
        rng.shuffle(free)
        parts, room = fixed.copy(), vacant.copy()
        for group in sorted(free, key=counts.__getitem__, reverse=True):
            fitting = [left if left >= counts[group] else 0 for left in room]
            part = rng.choices(range(len(room)), fitting)[0] if any(fitting) else room.index(max(room))
            parts[group] = part
            room[part] -= counts[group]
        missed = sum(map(abs, room))
        if least_missed is None or missed < least_missed:
            best, least_missed = parts, missed
        if all(left >= min(0, before) for left, before in zip(room, vacant, strict=True)):
            break
    return best


def balance(
    start: Numbers,
    members: Numbers,
    movable: NDArray[np.bool_],
    items: NDArray[np.int32],
    importance: Sequence[int],
    rng: random.Random,
) -> Numbers:
    """Swap groups of equal size between parts until each part holds its share of each item.

    `items` counts, for each group and item, the dialogues that hold the item. The cost is the gap between
    a part's share of an item and its share of all dialogues, times the part's `importance`.
    """
    parts, items = start.copy(), items[:, items.any(axis=0)]
    totals = items.sum(axis=0)
    held = np.stack([items[parts == part].sum(axis=0) for part in range(len(importance))])
    surplus = held - np.outer(np.bincount(parts, members, len(importance)) / members.sum(), totals)
    weights = np.outer(importance, _UNIT / np.maximum(totals, _RAREST))

    def cost(giver: int, taker: int, moved: Numbers) -> NDArray[np.float64]:
        """Each item's cost once `moved` of its dialogues go from one part to the other."""
        # Whole numbers add up the same in any order, so every machine makes the same swaps.
        given = np.rint(np.abs(surplus[giver] - moved) * weights[giver])
        return np.asarray(given + np.rint(np.abs(surplus[taker] + moved) * weights[taker]))

    pools = {
        (size, part): pool
        for size in np.unique(members).tolist()
        for part in range(len(importance))
        if len(pool := np.flatnonzero(movable & (members == size) & (parts == part)))
    }
    exchanges = [(a, b) for a in pools for b in pools if a[0] == b[0] and a[1] < b[1]]
    chances = list(accumulate(min(len(pools[a]), len(pools[b])) for a, b in exchanges))
    present, directions = items > 0, np.array([[0], [1], [-1]])
    # NumPy promises this generator's stream for all releases.
    draws = np.random.RandomState(rng.getrandbits(32))
    rounds = min(_ROUNDS, _ROUNDS_PER_GROUP * len(parts)) if exchanges else 0
    for round_ in range(rounds):
        (size, giver), (_, taker) = rng.choices(exchanges, cum_weights=chances)[0]
        here, there = pools[size, giver], pools[size, taker]
        rows, columns = (draws.randint(len(pool), size=min(_SAMPLE, len(pool))) for pool in (here, there))
        now, with_fewer, with_more = cost(giver, taker, size * directions)
        leaving, arriving = with_fewer - now, with_more - now
        out, back = present[here[rows]].astype(np.float64), present[there[columns]].astype(np.float64)
        # An item that both groups hold does not move.
        change = (out @ leaving)[:, None] + back @ arriving - (out * (leaving + arriving)) @ back.T
        row, column = divmod(int(change.argmin()), len(columns))
        i, j = rows[row], columns[column]
        moved = items[here[i]] - items[there[j]]
        gain = (now - cost(giver, taker, moved)).sum()
        # Small losses are accepted at first: they lead out of dead ends.
        if gain >= -_TOLERANCE * max(0, 1 - 1.25 * round_ / rounds):
            surplus[giver] -= moved
            surplus[taker] += moved
            parts[there[j]], parts[here[i]] = giver, taker
            here[i], there[j] = there[j], here[i]
    return parts
