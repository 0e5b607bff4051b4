"""Edits per window, replaying Chunyu dialogues as if an annotator gave the corpus's labels in order.

An edit is a label added or removed. The rule was chosen on the tuning half; the other half is only scored, by
`quick` models that were trained on the other folds.
"""

import argparse
import threading
import time

import httpx
import numpy as np
from corpora import chunyu, chunyu_halves, five_folds

from mieds.annotate.labelstudio.campaign import Campaign
from mieds.annotate.labelstudio.forms import read_result, to_result
from mieds.annotate.labelstudio.tasks import to_task
from mieds.annotate.suggestions.backend import Backend
from mieds.annotate.suggestions.suggesting import Assistant
from mieds.baseline.model import load_model
from mieds.core.console import print_table
from mieds.schemas.dialogue import group_dialogues
from mieds.schemas.scores import to_label_sets


def replay(model, windows, waits):
    """Each window's suggestion, asked for over HTTP as Label Studio does."""
    suggestions = {}
    with Backend(("127.0.0.1", 0), Assistant(model, Campaign("replay", model.ontology))) as backend:
        threading.Thread(target=backend.serve_forever, daemon=True).start()
        with httpx.Client(base_url=f"http://127.0.0.1:{backend.server_port}", trust_env=False) as client:
            for window in windows:
                task = to_task(window, "replay", "a")
                start = time.perf_counter()
                [prediction] = client.post("/predict", json={"tasks": [task]}).json()["results"]
                waits.append(time.perf_counter() - start)
                suggestions[window.key] = read_result(prediction["result"]).labels
                annotation = {"result": to_result(window.labels)}
                client.post(
                    "/webhook", json={"action": "ANNOTATION_CREATED", "task": task, "annotation": annotation}
                )
        backend.shutdown()
    return suggestions


def alone(model, windows):
    labels = to_label_sets(model.score(windows).chosen, model.ontology)
    return dict(zip((window.key for window in windows), labels, strict=True))


def edits(dialogues, suggestions):
    """The mean per window, and its 95% interval from resampling dialogues."""
    totals = np.array(
        [(sum(len({*w.labels} ^ {*suggestions.get(w.key, ())}) for w in d), len(d)) for d in dialogues]
    )
    draws = totals[np.random.default_rng(0).integers(len(totals), size=(2000, len(totals)))].sum(axis=1)
    low, high = np.percentile(draws[:, 0] / draws[:, 1], [2.5, 97.5])
    return f"{totals[:, 0].sum() / totals[:, 1].sum():.2f}", f"{low:.2f} to {high:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tuning half alone")
    tuning, held_out = chunyu_halves()
    corpus, scored = (tuning, tuning) if parser.parse_args().tuning else (chunyu(), held_out)
    keys, lexicon = {window.key for window in scored.windows}, load_model("lexicon")
    waits = {"lexicon": [], "quick": []}
    forms = {
        "blank": {},
        "previous answer": {(w.dialogue_id, w.window_index + 1): w.labels for w in scored.windows},
        "pre-labels, lexicon": alone(lexicon, scored.windows),
        "pre-labels, quick": {},
        "assist, lexicon": replay(lexicon, scored.windows, waits["lexicon"]),
        "assist, quick": {},
    }
    for model, fold in five_folds(corpus, "quick"):
        windows = [window for window in fold.windows if window.key in keys]
        forms["pre-labels, quick"] |= alone(model, windows)
        forms["assist, quick"] |= replay(model, windows, waits["quick"])

    dialogues = list(group_dialogues(scored.windows).values())
    print(f"{len(dialogues)} dialogues, {len(scored):,} windows\n")
    print_table(
        ["form", "edits per window", "95% interval"], [(n, *edits(dialogues, s)) for n, s in forms.items()]
    )
    rows = [
        (name, *(f"{1000 * t:.0f}" for t in np.percentile(times, [50, 99]))) for name, times in waits.items()
    ]
    print_table(["model", "median ms", "99th percentile"], rows)


if __name__ == "__main__":
    main()
