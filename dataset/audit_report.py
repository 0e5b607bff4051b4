"""The audit's page."""

from collections.abc import Sequence
from pathlib import Path

from mieds.core.pages import write_page
from mieds.dataset.findings import Audit
from mieds.dataset.rare_items import MIN_TO_LEARN, MIN_TO_TEST
from mieds.dataset.suspects import Suspect
from mieds.schemas.table import Table
from mieds.schemas.windows import Window

MOST_SHOWN = 100  # of each sort of finding


def suspect_windows(table: Table, suspects: Sequence[Suspect]) -> list[Window]:
    windows = {w.key: w for w in table.of_dialogues(s.dialogue_id for s in suspects).windows}
    return [windows[suspect.dialogue_id, suspect.window_index] for suspect in suspects]


def write_audit_report(path: Path, name: str, audit: Audit, table: Table) -> None:
    leaked = {id_: split for group in audit.leaks for id_, split in group.items()}
    groups = sorted(audit.duplicates, key=lambda ids: leaked.keys().isdisjoint(ids))[:MOST_SHOWN]
    repeated = table.of_dialogues(ids[0] for ids in groups).dialogues()
    suspects = audit.likely_errors[:MOST_SHOWN]
    write_page(
        path,
        "mieds.dataset",
        "audit.html",
        name=name,
        audit=audit,
        most=MOST_SHOWN,
        groups=groups,
        leaked=leaked,
        openings={d.id: " ".join(text for _, text in d.utterances)[:60] for d in repeated},
        suspects=zip(suspects, suspect_windows(table, suspects), strict=True),
        min_to_learn=MIN_TO_LEARN,
        min_to_test=MIN_TO_TEST,
    )
