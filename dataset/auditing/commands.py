"""The command that audits a table or splits."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path

import click

from mieds.annotate.labelstudio.commands import review_options
from mieds.annotate.labelstudio.review import DialogueCase, ReviewCase, send_for_review
from mieds.annotate.labelstudio.runs import Doubt, mark_runs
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
from mieds.dataset.auditing.audit import MODEL_WINDOWS, Audit, audit, fold_options
from mieds.dataset.auditing.label_errors import Suspect
from mieds.dataset.split_folder import read_corpus
from mieds.schemas.dialogue import Window, group_dialogues, rebuild_dialogue
from mieds.schemas.ontology import Ontology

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
    shown = list(rows[:_MOST_SHOWN])
    if len(rows) > len(shown):
        shown.append([f"and {len(rows) - len(shown):,} more", *[""] * (len(header) - 1)])
    if shown:
        print_table(header, shown, text_columns=len(header))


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
        suspects = result.suspects[:limit] if limit else result.likely_errors
        _send_suspects(source, suspects, review, url, token, output)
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
    groups: dict[str, list[Suspect]] = {}
    for suspect in suspects:
        groups.setdefault(suspect.dialogue_id, []).append(suspect)
    dialogues = group_dialogues(table.of_dialogues(groups).windows)
    cases: list[DialogueCase | ReviewCase] = []
    with in_language("zh"):  # the form's
        for name, own in groups.items():
            whole = _dialogue_case(dialogues[name], own, table.ontology)
            cases += [whole] if whole else _window_cases(dialogues[name], own)
    sent = send_for_review(table, cases, reviewer, url, token, output)
    kinds = {"dialogues" if isinstance(case, DialogueCase) else "windows" for case in cases}
    units = " or ".join(sorted(kinds)) or "windows"
    say(f"For {reviewer}: {sent.new:,} new {units}, {sent.already_sent:,} sent before. {sent.place or ''}")


def _dialogue_case(
    windows: Sequence[Window], suspects: Sequence[Suspect], ontology: Ontology
) -> DialogueCase | None:
    """The dialogue with only its suspects left to decide. A review settles it all, so all must be there."""
    if any(window.window_index != n or window.labels is None for n, window in enumerate(windows)):
        return None
    dialogue, note = rebuild_dialogue(windows)[0], _note(suspects[:1])
    if all(window.mentions is not None for window in windows):
        disputes = {m: suspect.dispute(m) for suspect in reversed(suspects) for m in suspect.mentions}
        settled = [mention for mention in dialogue.mentions or () if mention not in disputes]
        return DialogueCase(dialogue, settled, list(disputes.values()), note)
    # A slip in one window does not show in the dialogue.
    if dialogue.mentions is None and any(len(suspect.window_indexes) > 1 for suspect in suspects):
        marks = mark_runs(windows, [Doubt(s.window_indexes, s.remove, s.add) for s in suspects], ontology)
        return marks and DialogueCase(dialogue, marks.settled, marks.disputes, note, marks.runs)
    return None


def _window_cases(windows: Sequence[Window], suspects: Sequence[Suspect]) -> Iterator[ReviewCase]:
    """Every window of each run, so that the verdicts mend all of it."""
    for window in windows:
        if own := [suspect for suspect in suspects if window.window_index in suspect.window_indexes]:
            given = list(window.labels or ())
            corrected = reduce(lambda labels, suspect: suspect.corrected(labels), own, given)
            yield ReviewCase(window, [given, corrected], _note(own))


def _note(suspects: Sequence[Suspect]) -> str:
    return "；".join(reason for suspect in suspects for reason in suspect.translated_reasons()[:2])
