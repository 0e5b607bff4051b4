"""Edits per dialogue that take a model's marks to the corpus's window labels, by a simulated annotator.

The unstudied half of Chunyu is scored, with `quick` models trained on the other folds. With --learning,
nothing is trained beforehand: the dialogues are labelled in turn, as with `assist` in a new campaign.
"""

import argparse

import numpy as np
from corpora import chunyu, chunyu_halves, five_folds
from fitted_marks import f1, fit

from mieds.annotate.suggestions.suggesting import learn, marked, suggest_marks
from mieds.baseline.model import load_model
from mieds.core.console import print_table
from mieds.schemas.dialogue import group_dialogues


def replay(dialogues, suggestions, ontology, least_gain):
    """Edits per dialogue with their 95% interval, and the windows' F1 afterwards."""
    fits = [fit(group, suggestions[name], ontology, least_gain) for name, group in dialogues.items()]
    counts = np.array([len(edits) for edits, _ in fits])
    draws = counts[np.random.default_rng(0).integers(len(counts), size=(2000, len(counts)))].mean(axis=1)
    gold = [window for group in dialogues.values() for window in group]
    pairs = zip(dialogues.values(), fits, strict=True)
    given = [window.showing(marks, ontology) for group, (_, marks) in pairs for window in group]
    interval = "{:.1f} to {:.1f}".format(*np.percentile(draws, [2.5, 97.5]))
    return f"{counts.mean():.1f}", interval, f"{f1(gold, given):.1f}"


def while_learning(dialogues, lexicon, every=10):
    suggestions, done, learned = {}, [], None
    for number, (name, group) in enumerate(dialogues.items(), 1):
        suggestions[name] = suggest_marks(lexicon, learned, group)
        _, marks = fit(group, suggestions[name], lexicon.ontology)
        done.append([window.showing(marks, lexicon.ontology) for window in group])
        learned = learn(done, lexicon.ontology) if number % every == 0 else learned
    return suggestions


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tuning half alone")
    parser.add_argument("--learning", action="store_true", help="retrain after every ten dialogues")
    options = parser.parse_args()
    tuning, held_out = chunyu_halves()
    corpus, scored = (tuning, tuning) if options.tuning else (chunyu(), held_out)
    dialogues, lexicon = group_dialogues(scored.windows), load_model("lexicon")
    sources = {"lexicon": {name: marked(lexicon, group).mentions for name, group in dialogues.items()}}
    if options.learning:
        sources["assist, from lexicon"] = while_learning(dialogues, lexicon)
    for model, fold in () if options.learning else five_folds(corpus, "quick"):
        names = dialogues.keys() & fold.column("dialogue_id")
        own = {name: marked(model, dialogues[name]).mentions for name in names}
        sources.setdefault("quick", {}).update(own)
    print(f"{len(dialogues)} dialogues, {len(scored):,} windows\n")
    gains = {"no edits": 1000, "3 or more": 3, "2 or more": 2, "1 or more": 1}
    rows = [
        (source, name, *replay(dialogues, marks, corpus.ontology, gain))
        for source, marks in sources.items()
        for name, gain in gains.items()
    ]
    print_table(["marks", "labels an edit mends", "edits per dialogue", "95% interval", "window F1"], rows)


if __name__ == "__main__":
    main()
