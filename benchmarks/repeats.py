"""The search for repeats: what it finds among edited copies, and how it scales beside all pairs."""

import random
import sys
import time

from corpora import chunyu, cmdd
from sklearn.feature_extraction.text import CountVectorizer

from mieds.dataset.repeats import find_repeats
from mieds.schemas.dialogue import Dialogue, Utterance


def typos(share):
    def edit(turns, rng):
        return [
            Utterance(
                speaker,
                "".join(chr(rng.randrange(0x4E00, 0x9FA5)) if rng.random() < share else c for c in text),
            )
            for speaker, text in turns
        ]

    return edit


EDITS = {
    "2% of characters changed": typos(0.02),
    "5% of characters changed": typos(0.05),
    "10% of characters changed": typos(0.10),
    "a fifth of utterances dropped": lambda turns, rng: [turn for turn in turns if rng.random() > 0.2],
    "second half cut off": lambda turns, rng: turns[: (len(turns) + 1) // 2],
    "first half cut off": lambda turns, rng: turns[len(turns) // 2 :],
}


def search_with_copies(dialogues, copies):
    """The share of copies found, the number of groups that hold no copy, and the CPU seconds."""
    start = time.process_time()
    groups = find_repeats(dialogues + copies)
    seconds = time.process_time() - start
    found = sum(
        id_.removeprefix("copy of ") in ids for ids in groups for id_ in ids if id_.startswith("copy of ")
    )
    originals = [[id_ for id_ in ids if not id_.startswith("copy of ")] for ids in groups]
    return found / len(copies), sum(len(ids) > 1 for ids in originals), seconds


def copied(dialogues, edit, rng):
    return [Dialogue(f"copy of {d.id}", tuple(edit(d.utterances, rng))) for d in dialogues]


def all_pairs_seconds(dialogues):
    start = time.process_time()
    texts = ["".join(text for _, text in dialogue.utterances) for dialogue in dialogues]
    shingles = CountVectorizer(analyzer="char", ngram_range=(4, 4), binary=True).fit_transform(texts)
    shingles @ shingles.T
    return time.process_time() - start


if __name__ == "__main__":
    rng = random.Random(0)
    paediatric = cmdd("train").dialogues() + cmdd("dev").dialogues()
    print(f"CMDD's two files hold {len(find_repeats(paediatric))} groups of repeats")
    for corpus, dialogues in (("CMDD dev", paediatric[-413:]), ("Chunyu", chunyu().dialogues())):
        for name, edit in EDITS.items():
            found, others, _ = search_with_copies(dialogues, copied(dialogues, edit, rng))
            print(f"{corpus}, {name}: {found:.1%} found, {others} other groups")
    # Dialogues drawn from one stock of real utterances share far more text than real ones do.
    stock = [turn for dialogue in paediatric for turn in dialogue.utterances]
    for size in map(int, sys.argv[1:] or (5_000, 10_000, 100_000)):
        dialogues = [Dialogue(str(number), tuple(rng.choices(stock, k=40))) for number in range(size)]
        found, others, seconds = search_with_copies(dialogues, copied(dialogues[:200], typos(0.05), rng))
        rival = f"; all pairs with scikit-learn {all_pairs_seconds(dialogues):.1f}" if size <= 5_000 else ""
        print(f"{size:,} made up: {found:.1%} found, {others} other groups, {seconds:.1f} CPU s{rival}")
