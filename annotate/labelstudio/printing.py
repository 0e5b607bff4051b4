"""What the Label Studio commands print for people."""

from math import ceil

from mieds.annotate.labelstudio.progress import Status
from mieds.annotate.labelstudio.pulling import Pull
from mieds.annotate.labelstudio.pushing import Push
from mieds.core.console import print_table, say

_PROBLEMS_SHOWN = 20


def print_push(push: Push) -> None:
    rows = [(share.annotator, share.place or "", share.new, share.total) for share in push.annotators]
    print_table(["annotator", "where", "new", "in all"], rows, text_columns=2)


def remark_on_push(push: Push) -> None:
    say(f"Campaign {push.campaign}: {push.windows:,} windows, {push.shared:,} of them for two people.")
    _say_counts(
        {
            "Windows with pre-labels": push.prelabelled,
            "Windows handed over": push.handed_over,
            "Not handed over, as the taker has them too (name one more annotator)": push.not_handed_over,
            "Windows pushed anew with changed text": push.replaced,
            "Doubles removed after an interrupted push": push.doubles_removed,
        }
    )


def print_pull(pull: Pull) -> None:
    print_table(["annotator", "windows labelled"], pull.annotators.items())
    if pull.problems:
        rows = [(str(p.task), p.window, p.annotator, p.problem) for p in pull.problems[:_PROBLEMS_SHOWN]]
        print_table(["task", "window", "annotator", "problem"], rows, text_columns=4)


def remark_on_pull(pull: Pull) -> None:
    _say_counts(
        {
            "Reviewers' decisions": pull.reviewed,
            "Skipped": pull.skipped,
            "Tasks with only a draft": pull.drafts,
            "Untouched tasks": pull.untouched,
            "Answers replaced by the same person's later one": pull.superseded,
            "Answers given in another person's project, and credited to who gave them": pull.by_others,
            "Rows kept from earlier pulls": pull.kept,
        }
    )
    if pull.invalid:
        say(
            f"Invalid answers, stored without labels: {pull.invalid:,}. Have them corrected in Label Studio "
            "and pull again; if the ontology is the wrong one, pass --ontology. --json lists them all."
        )
    if pull.changed_since:
        say(
            f"The text of {len(pull.changed_since):,} labelled windows, such as {pull.changed_since[0]}, "
            "has changed in windows.parquet. Their labels stay with the text that the annotators saw. To "
            "have the new text labelled, run export-labelstudio with --replace-changed."
        )


def print_status(status: Status) -> None:
    header = [
        "annotator",
        "done",
        "skipped",
        "invalid",
        "left",
        "s/window",
        "to finish",
        "suggestions changed",
    ]
    rows = [
        (
            p.annotator + (" (review)" if p.review else ""),
            *(p.done, p.skipped, p.invalid, p.left),
            "-" if p.median_seconds is None else f"{p.median_seconds:.1f}",
            _duration(p.seconds_to_finish),
            f"{p.suggestions_changed:,} of {p.suggestions_shown:,}" if p.suggestions_shown else "-",
        )
        for p in status.annotators
    ]
    print_table(header, rows)
    pairs = [
        (
            " and ".join(pair.annotators),
            pair.units,
            "undefined" if pair.kappa is None else f"{pair.kappa:.3f}",
            f"{pair.ci[0]:.2f} to {pair.ci[1]:.2f}" if pair.ci else "-",
        )
        for pair in status.pairs
    ]
    if pairs:
        print_table(["pair", "shared windows", "kappa", "95% interval"], pairs)
    else:
        say("No window has been labelled by two people yet.")


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds / 3600:.1f} h" if seconds >= 3600 else f"{ceil(seconds / 60)} min"


def _say_counts(counts: dict[str, int]) -> None:
    for what, count in counts.items():
        if count:
            say(f"{what}: {count:,}.")
