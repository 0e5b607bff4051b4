"""The command that audits a table or splits."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path

import click

from mieds.annotate.labelstudio.commands import review_options
from mieds.annotate.labelstudio.review import DialogueCase, ReviewCase, send_for_review
from mieds.core.console import (
    ANY_PATH,
    EXISTING_PATH,
    finish,
    json_option,
    ontology_option,
    output_option,
    print_json,
    print_table,
    report_option,
    say,
    seed_option,
)
from mieds.core.language import in_language
from mieds.dataset.auditing.audit import MODEL_WINDOWS, Audit, audit, fold_options, suspect_windows
from mieds.dataset.auditing.label_errors import Suspect
from mieds.dataset.split_folder import read_corpus
from mieds.schemas.dialogue import Window, group_dialogues
from mieds.schemas.table import Table

_MOST_SHOWN = 10


def print_audit(audit: Audit) -> None:
    # Personal details stay out of the console, which is often logged. So do ids with them, and quotations.
    private = {detail.dialogue_id for detail in audit.personal_details if detail.in_id}
    kinds, likely = Counter(detail.kind for detail in audit.personal_details), audit.likely_errors

    def shown(id_: str) -> str:
        return "[id]" if id_ in private else id_

    _print_first(
        ["repeated dialogues"],
        [[" ".join(map(shown, ids[:8])) + " …" * (len(ids) > 8)] for ids in audit.duplicates],
    )
    _print_first(
        ["repeats that span splits"],
        [[" ".join(f"{shown(id_)} in {split}" for id_, split in group.items())] for group in audit.leaks],
    )
    _print_first(
        ["likely error in", "windows", "item", "labelled", "likelier"],
        [
            [
                shown(s.dialogue_id),
                "-".join(map(str, sorted({s.window_index, s.last_window_index}))),
                s.label.item,
                *(label.status if label else "none" for label in (s.remove, s.add)),
            ]
            for s in likely
        ],
    )
    _print_first(
        ["missed phrase", "likely item", "dialogues"],
        [[p.phrase, p.item or f"{p.new_item} (new)", p.dialogues] for p in audit.missed_phrases],
    )
    counts = {
        "personal details": kinds.total(),
        **{f"  {kind}": times for kind, times in kinds.items()},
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
            "the reader checked the others. Raise --model-windows for more."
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
@ontology_option
@click.option(
    "--grow-ontology", type=ANY_PATH, help="Write the ontology here, with the missed phrases added."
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
    ontology: str | None,
    grow_ontology: Path | None,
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
        lambda table: out_of_fold("quick", table, seed=seed, **fold_options(table)),
        model_windows=model_windows,
        report=report,
        ontology=ontology,
        grow_ontology=grow_ontology,
        seed=seed,
    )
    if as_json:
        print_json(result)
    else:
        print_audit(result)
    if grow_ontology:
        finish(
            grow_ontology, f"check its lines marked +, then give it to commands as --ontology {grow_ontology}"
        )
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
    # A review in the dialogue settles all of it, so all of it must be there, and marked.
    whole = {
        name
        for name, windows in group_dialogues(
            table.of_dialogues(s.dialogue_id for s in suspects).windows
        ).items()
        if all(w.window_index == n and None not in (w.labels, w.mentions) for n, w in enumerate(windows))
    }
    with in_language("zh"):  # the form's
        dialogues = list(_dialogue_cases(table, [s for s in suspects if s.dialogue_id in whole]))
        windows = list(_window_cases(table, [s for s in suspects if s.dialogue_id not in whole]))
    sent = send_for_review(table, [*dialogues, *windows], reviewer, url, token, output)
    units = "tasks" if dialogues and windows else "dialogues" if dialogues else "windows"
    say(f"For {reviewer}: {sent.new:,} new {units}, {sent.already_sent:,} sent before. {sent.place or ''}")


def _dialogue_cases(table: Table, suspects: Sequence[Suspect]) -> Iterator[DialogueCase]:
    """A dialogue with all its suspect mentions left to decide."""
    groups: dict[str, list[Suspect]] = {}
    for suspect in suspects:
        groups.setdefault(suspect.dialogue_id, []).append(suspect)
    dialogues = {dialogue.id: dialogue for dialogue in table.of_dialogues(groups).dialogues()}
    for name, own in groups.items():
        disputes = {m[:3]: suspect.dispute(m) for suspect in reversed(own) for m in suspect.mentions}
        open_ = {sides[0] for sides in disputes.values()}
        settled = [mention for mention in dialogues[name].mentions or () if mention not in open_]
        yield DialogueCase(dialogues[name], settled, list(disputes.values()), _note(own[:1]))


def _window_cases(table: Table, suspects: Sequence[Suspect]) -> Iterator[ReviewCase]:
    """Every window of each run, in order, so that a verdict mends it all."""
    groups: dict[Window, list[Suspect]] = {}
    for suspect, run in zip(suspects, suspect_windows(table, suspects), strict=True):
        for window in run:
            groups.setdefault(window, []).append(suspect)
    for window, own in groups.items():
        given = list(window.labels or ())
        corrected = reduce(lambda labels, suspect: suspect.corrected(labels), own, given)
        yield ReviewCase(window, [given, corrected], _note(own))


def _note(suspects: Sequence[Suspect]) -> str:
    return "；".join(reason for suspect in suspects for reason in suspect.translated_reasons()[:2])
