"""An audit's findings as short tables for the console."""

from collections import Counter
from collections.abc import Sequence

from mieds.core.console import print_table, say
from mieds.dataset.findings import Audit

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
