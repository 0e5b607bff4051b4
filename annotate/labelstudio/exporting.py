"""From a windows table to a campaign's projects or task files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mieds.annotate.labelstudio.campaign import (
    Campaign,
    campaign_name,
    folder_campaign,
    given_ontology,
    load_campaign,
    save_campaign,
    split_names,
)
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT, connect
from mieds.annotate.labelstudio.destinations import campaign_of_files, open_destination
from mieds.annotate.labelstudio.prelabels import ModelSource, model_for
from mieds.annotate.labelstudio.projects import find_campaign
from mieds.annotate.labelstudio.pushing import Assignment, Push, push
from mieds.core.collector import collector_paused
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.reading import read_text
from mieds.schemas.parquet import WINDOW_KINDS, read_table
from mieds.schemas.table import Table

DEFAULT_OVERLAP = 0.1


def export_labelstudio(
    windows: str | Path | None,
    annotators: str | Sequence[str],
    output: str | Path | None = None,
    *,
    overlap: float = DEFAULT_OVERLAP,
    seed: int = 0,
    random_windows: bool = False,
    model: ModelSource | None = None,
    hand_over: str | Sequence[str] = (),
    replace_changed: bool = False,
    ontology: str | Path | None = None,
    guidelines: str | Path | None = None,
    url: str | None = None,
    token: str | None = None,
    campaign: str | None = None,
    folder: str | Path = ".",
    timeout: float = DEFAULT_TIMEOUT,
) -> Push:
    """Assign a table's windows to `annotators`, and push them to the server or write them to `output`.

    Windows that were pushed before stay where they are, so this is safe to repeat. `model` comes from
    `load_model`. With `hand_over`, `windows` may be None. `folder` is the campaign's folder, which gets
    `campaign.json`.
    """
    folder, files = Path(folder), Path(output) if output else None
    how = Assignment(
        split_names(annotators), overlap, seed, random_windows, split_names(hand_over), replace_changed
    )
    _check(how, files)
    if windows is None:
        table, chosen = None, load_campaign(folder)
        if chosen is None or campaign not in (None, chosen.name):
            with connect(url, token, timeout) as client:
                chosen, _ = find_campaign(client, campaign)
    else:
        table = read_table(windows, *WINDOW_KINDS)
        if not len(table):
            raise MiedsError(f"{windows}: holds no windows. Check what `mieds segment` left out.")
        name = campaign_name(folder, campaign) or (campaign_of_files(files) if files else None)
        chosen = folder_campaign(folder, table, name)
    chosen = _revised(chosen, table, ontology, guidelines)
    scorer = model_for(model, chosen.ontology) if model else None
    with (
        open_destination(chosen, files, url, token, timeout, review=False) as destination,
        collector_paused(),
    ):
        # First, so that a rerun after any failure finds the same campaign.
        save_campaign(destination.campaign, folder)
        return push(table.windows if table else [], destination, how, scorer)


def _check(how: Assignment, files: Path | None) -> None:
    if not how.annotators:
        raise MiedsError("Nobody is named to label the windows. Pass --annotators a,b,c.")
    if not 0 <= how.overlap <= 1:
        raise MiedsError(f"--overlap is a share from 0 to 1, such as 0.1; {how.overlap} is not.")
    if both := set(how.annotators) & set(how.hand_over):
        raise MiedsError(f"{min(both)} cannot both hand over and take over. Leave them out of --annotators.")
    if how.hand_over and files:
        raise MiedsError("Files do not say what is finished, so --hand-over needs the server. Leave out -o.")


def _revised(
    campaign: Campaign, table: Table | None, ontology: str | Path | None, guidelines: str | Path | None
) -> Campaign:
    """A table made before the ontology changed does not change it back."""
    revised = campaign
    if ontology:
        revised = campaign.with_ontology(given_ontology(ontology))
    elif table and not campaign.has_outgrown(table.ontology):
        revised = campaign.with_ontology(table.ontology)
    if revised.ontology != campaign.ontology:
        before, after = set(campaign.ontology.labels), set(revised.ontology.labels)
        log.info(
            "The form follows the new ontology: %d labels more, %d fewer.",
            len(after - before),
            len(before - after),
        )
    return replace(revised, rules=read_text(Path(guidelines))) if guidelines else revised
