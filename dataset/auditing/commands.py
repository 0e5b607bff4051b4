"""The command that audits a table or splits."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from mieds.annotate.labelstudio.commands import review_options
from mieds.annotate.labelstudio.review import ReviewCase, send_for_review
from mieds.core.console import (
    EXISTING_PATH,
    finish,
    json_option,
    output_option,
    print_json,
    print_table,
    report_option,
    say,
    seed_option,
)
from mieds.dataset.auditing.audit import MODEL_WINDOWS, Audit, audit, model_folds, suspect_windows
from mieds.dataset.auditing.label_errors import Suspect
from mieds.dataset.split_folder import read_corpus

_MOST_SHOWN = 10


def print_audit(audit: Audit) -> None:
    likely = audit.likely_errors
    _print_first(
        ["repeated dialogues"], [[" ".join(ids[:8]) + " …" * (len(ids) > 8)] for ids in audit.duplicates]
    )
    _print_first(["repeats that span splits"], [[" ".join(map(" in ".join, g.items()))] for g in audit.leaks])
    _print_first(
        ["likely error in", "window", "first reason"],
        [[s.dialogue_id, s.window_index, s.reasons[0]] for s in likely],
    )
    _print_first(
        ["missed phrase", "usually labelled", "dialogues"],
        [[found.phrase, found.item or "", found.dialogues] for found in audit.missed_phrases],
    )
    # The details themselves stay out of the console, which is often logged.
    kinds = Counter(detail.kind for detail in audit.personal_details)
    counts = {
        "personal details": kinds.total(),
        **{f"  {kind}": times for kind, times in kinds.most_common()},
        "groups of repeated dialogues": len(audit.duplicates),
        **({"  spanning splits": len(audit.leaks)} if audit.leaks else {}),
        "phrases that the ontology misses": len(audit.missed_phrases),
    }
    if audit.labelled_windows:
        counts |= {
            "items too rare to learn or test": len(audit.rare_items),
            "likely label errors": len(likely),
        }
    print_table([f"in {audit.windows:,} windows of {audit.dialogues:,} dialogues", "found"], counts.items())
    if 0 < audit.modelled_windows < audit.labelled_windows:
        say(
            f"The model checked {audit.modelled_windows:,} of {audit.labelled_windows:,} labelled windows; "
            "the text and the neighbouring windows checked all. Raise --model-windows for more."
        )
    say("--report FILE.html and --json give the findings in full.")


def _print_first(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        more = [[f"and {len(rows) - _MOST_SHOWN:,} more", *[""] * (len(header) - 1)]] * (
            len(rows) > _MOST_SHOWN
        )
        print_table(header, [*rows[:_MOST_SHOWN], *more], text_columns=len(header))


@click.command("audit")
@click.argument("source", metavar="[TABLE_OR_SPLITS]", type=EXISTING_PATH, default="labelled.parquet")
@click.option(
    "--model-windows",
    type=click.IntRange(0),
    default=MODEL_WINDOWS,
    help="About how many windows a cross-validated model checks too; 0 is fastest.",
)
@report_option
@review_options
@click.option("--limit", type=click.IntRange(1), help="Suspects to send.  [default: the likely errors]")
@output_option(None, "With --review, write files to upload into this folder, and use no server.")
@seed_option
@json_option
def audit_command(
    source: Path,
    model_windows: int,
    report: Path | None,
    review: str | None,
    url: str | None,
    token: str | None,
    limit: int | None,
    output: Path | None,
    seed: int,
    as_json: bool,
) -> None:
    """Find repeats, likely label errors and leftover personal details.

    It also lists rare items and frequent phrases that the ontology misses. The table need not be labelled.

    \b
    Example: mieds audit labelled.parquet --report audit.html
    """
    from mieds.baseline.evaluation.crossval import out_of_fold

    if not review and (limit or output):
        raise click.UsageError(
            "--limit and -o go with --review. To save the findings, use --report or --json."
        )
    result = audit(
        source,
        lambda table: out_of_fold("quick", table, model_folds(table), seed),
        model_windows=model_windows,
        report=report,
        seed=seed,
    )
    if as_json:
        print_json(result)
    else:
        print_audit(result)
    if review:
        _send_suspects(
            source, result.suspects[:limit] if limit else result.likely_errors, review, url, token, output
        )
        finish(report, "once they are reviewed, mieds pull-labelstudio and mieds adjudicate")
    elif not result.labelled_windows:
        finish(report, f"mieds select {source}")
    else:
        finish(report, f"mieds {'train-baseline' if source.is_dir() else 'build-splits'} {source}")


def _send_suspects(
    source: Path,
    suspects: Sequence[Suspect],
    reviewer: str,
    url: str | None,
    token: str | None,
    output: Path | None,
) -> None:
    table, _ = read_corpus(source)
    cases = [
        ReviewCase(
            window, [window.labels or (), suspect.corrected(window.labels or ())], "; ".join(suspect.reasons)
        )
        for suspect, window in zip(suspects, suspect_windows(table, suspects), strict=True)
    ]
    sent = send_for_review(table, cases, reviewer, url, token, output)
    say(f"For {reviewer}: {sent.new:,} new windows, {sent.already_sent:,} sent before. {sent.place or ''}")
