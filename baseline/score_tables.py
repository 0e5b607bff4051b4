"""Scores as tables for the terminal."""

from mieds.baseline.curve import LearningCurve
from mieds.baseline.evaluation import Evaluation
from mieds.baseline.training import Training
from mieds.core.console import percent, print_json, print_table, say
from mieds.core.resampling import Interval


def print_training(training: Training) -> None:
    if training.unlabelled_windows:
        say(f"{training.unlabelled_windows:,} windows are not labelled, and were read as context only.")
    if not (training.dev_f1 and training.lexicon_dev_f1):
        say("The dev split is empty, so there is no dev score and the probabilities are not calibrated.")
        return
    scores = {"lexicon": training.lexicon_dev_f1, training.model: training.dev_f1}
    rows = [(name, percent(f1["window"]), percent(f1["dialogue"])) for name, f1 in scores.items()]
    print_table(["dev F1", "window", "dialogue"], rows)


def show_evaluation(result: Evaluation, as_json: bool, details: bool) -> None:
    for caveat in result.caveats:
        say(caveat)
    if as_json:
        print_json(result)
        return
    for heading, parts in [("item", result.per_item), ("status", result.per_status)] if details else []:
        print_table(
            [heading, "gold", "predicted", "precision", "recall", "F1"],
            [(p.name, p.gold, p.predicted, *map(percent, (p.precision, p.recall, p.f1))) for p in parts],
        )
    scores = [
        (
            scope,
            level,
            *map(percent, (s.precision, s.recall, s.f1)),
            _span(s.ci),
            percent(s.micro.f1),
            percent(s.macro.f1),
        )
        for scope, levels in (("window", result.window), ("dialogue", result.dialogue))
        for level, s in levels.items()
    ]
    print_table(
        ["scope", "level", "precision", "recall", "F1", "95% interval", "micro F1", "macro F1"], scores, 2
    )
    if comparison := result.comparison:
        differences = [
            (scope, *map(percent, (d.f1, d.other_f1, d.difference)), _span(d.ci), f"{d.p_value:.3f}")
            for scope, d in (("window", comparison.window), ("dialogue", comparison.dialogue))
        ]
        print_table(
            ["full F1", result.model, comparison.other, "difference", "95% interval", "p"], differences
        )
    say(f"Signature: {result.signature}")


def print_curve(curve: LearningCurve) -> None:
    rows = [(p.dialogues, p.windows, percent(p.window.f1), percent(p.dialogue.f1)) for p in curve.points]
    print_table(["dialogues", "windows", "window F1", "dialogue F1"], rows, text_columns=0)


def _span(ci: Interval | None) -> str:
    return f"{percent(ci[0])} to {percent(ci[1])}" if ci else "undefined"
