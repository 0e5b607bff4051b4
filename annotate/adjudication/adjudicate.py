"""From several people's annotations to one label set per window, and to a reviewer for what is left open."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from itertools import count, groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from mieds.annotate.adjudication.by_mention import (
    Marked,
    Spot,
    consistent,
    find_marked,
    settled_windows,
    vote_on_mentions,
)
from mieds.annotate.adjudication.rounds import Merged, merge, with_reviews_at_home
from mieds.annotate.adjudication.sheet import list_disputes, read_verdicts, write_record, write_sheet
from mieds.annotate.adjudication.vote import OPEN, Decision, Reliability, Ruling, Vote, vote
from mieds.annotate.agreement.judgements import Judgements, read_judgements
from mieds.annotate.agreement.measure import overall_agreement
from mieds.annotate.agreement.mentions import compare_mentions
from mieds.annotate.labelstudio.campaign import pulled_campaign
from mieds.annotate.labelstudio.review import DialogueCase, Review, ReviewCase, send_for_review
from mieds.core.bootstrap import RESAMPLES
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused, log
from mieds.core.reading import read_text
from mieds.core.tables import read_rows
from mieds.core.writing import locked, write_csv
from mieds.schemas.dialogue import fingerprint, group_dialogues
from mieds.schemas.parquet import (
    Source,
    TableResult,
    check_overwrite,
    is_path,
    is_table,
    name_of,
    read_table,
    write_table,
)
from mieds.schemas.table import LABEL, MENTION, SCHEMAS, WINDOW_COLUMNS, Kind, Table, struct_lists

# The other commands' options can name people and servers, and the labelled table gets published.
_IMPERSONAL_COMMANDS = ("segment", "import-mie", "import-spans")


@dataclass(frozen=True)
class Adjudication(TableResult):
    output: Path | None
    units: int
    decisions: Mapping[str, int]  # units, by how they were decided
    mentions: Mapping[str, int]  # the same for places marked in whole dialogues; empty if there are none
    kept: int  # the output's earlier windows that these annotations lack or do not better
    verdicts: int  # taken from sheets, now or before
    ties: Sequence[str]  # the windows, mentions or units left without labels until a reviewer decides
    disputed: Sequence[int] = field(repr=False)  # every window or unit still open to review, ties first
    sheet: Path | None  # the spreadsheet that lists those, and the disputed mentions
    reliability: Mapping[str, Reliability]  # empty unless annotators were weighed
    left_out: Mapping[str, int]
    judgements: Judgements = field(repr=False)
    vote: Vote = field(repr=False)
    spots: Sequence[Spot] = field(repr=False)  # all of them, in the dialogues with a disputed mention

    def as_json(self) -> dict[str, Any]:
        hidden = ("judgements", "vote", "spots", "_made")
        disputed = [self.judgements.units[unit] for unit in self.disputed]
        disputed += [spot.name for spot in self.spots if spot.disputed]
        shown = {name: value for name, value in vars(self).items() if name not in hidden}
        return shown | {"disputed": disputed}


def adjudicate(
    source: Source,
    output: str | Path | None = None,
    verdicts: Sequence[str | Path] = (),
    weigh: bool | None = None,
    seed: int = 0,
) -> Adjudication:
    """Settle each window or mention of an annotations table, or each unit of a CSV, and write the result.

    A reviewer's decision wins, whether pulled or written in a sheet: one of `verdicts`, one beside the output
    or one read before. Otherwise annotators vote, weighed by reliability where the overlap allows, unless
    `weigh` is false now or was for this output. A tie gets no labels.
    `output` is by default labelled.parquet or, for a CSV, labelled.csv; a sheet beside it lists the disputes.
    What an existing `output` has settled, and these annotations lack, is kept.
    `seed` affects only the intervals in the stored summary of agreement.
    """
    judgements = read_judgements(source)
    if not len(judgements.unit) and not judgements.reviews:
        raise MiedsError(f"{name_of(source)}: no window is labelled yet. Pull again when some are.")
    usual = "labelled.csv" if judgements.windows is None else "labelled.parquet"
    output = Path(output or usual) if output or is_path(source) else None
    named = [Path(verdicts)] if is_path(verdicts) else list(map(Path, verdicts))
    if output:
        _check_output(output, as_csv=judgements.windows is None)
    with locked(output) if output else nullcontext(), collector_paused():
        return _adjudicate(judgements, Path(name_of(source)).name, output, named, weigh, seed)


def _adjudicate(
    judgements: Judgements, name: str, output: Path | None, named: list[Path], weigh: bool | None, seed: int
) -> Adjudication:
    earlier = read_table(output) if output and is_table(output) else None
    if weigh is None:
        weigh = not (earlier and earlier.options.get("adjudicate", {}).get("majority"))
    if judgements.table is not None and judgements.reviews:
        at_home = with_reviews_at_home(judgements.table, earlier, output.parent if output else Path())
        judgements = judgements if at_home is judgements.table else read_judgements(at_home)
    marked = find_marked(judgements)
    verdicts = read_verdicts(judgements, marked.spots, name, named, output)
    judgements = replace(judgements, reviews={**judgements.reviews, **verdicts.units})
    result, merged, by_mention = vote(judgements, weigh), Merged(None), set[int]()
    decisions = _counted(ruling.decision for ruling in result.rulings)
    if (annotations := judgements.table) is not None:
        marked, reliability = vote_on_mentions(marked, verdicts.spots, annotations.ontology, weigh)
        result = replace(result, reliability={**reliability, **result.reliability})
        table, by_mention = _labelled(judgements, result.rulings, marked, set(verdicts.units))
        decisions = _counted(table.column("decision"))
        summary = _summary(judgements, marked, result, seed) | {"decisions": decisions, "majority": not weigh}
        if campaign := pulled_campaign(annotations):
            summary["campaign"] = fingerprint([("", campaign)])
        merged = Merged(table := replace(table, options={**table.options, "adjudicate": summary}))
        if output and earlier:
            merged = merge(table, earlier, annotations, verdicts.undone, output)

    # What an earlier round has settled better is no longer open.
    live = [
        unit for unit in (*result.disputes, *by_mention) if judgements.units[unit] not in merged.overruled
    ]
    disputed = [unit for unit in live if unit not in by_mention and result.rulings[unit].decision in OPEN]
    disputed.sort(key=lambda unit: result.rulings[unit].decision != Decision.TIE)
    dialogues = {judgements.units[unit].rpartition("#")[0] for unit in by_mention.intersection(live)}
    dialogues &= {spot.dialogue.id for spot in marked.spots if spot.disputed}
    spots = [spot for spot in marked.spots if spot.dialogue.id in dialogues]
    listed, sheet = list_disputes(judgements, result, disputed, spots), None
    if output:
        if merged.table is None:
            _write_labels(output, judgements, result.rulings)
        else:
            write_table(merged.table, output)
        write_record(verdicts, output)
        sheet = write_sheet(output, listed)
    left_out = {
        "verdicts on text or labels that the annotations no longer have": verdicts.unplaced,
        "earlier windows whose text has been corrected": merged.outdated,
    }
    return Adjudication(
        output=output,
        units=len(judgements.units),
        decisions=decisions,
        mentions=dict(Counter(spot.decision.value for spot in marked.spots)),
        kept=merged.kept,
        verdicts=len(verdicts.units) + len(verdicts.spots),
        ties=[dispute.unit for dispute in listed if dispute.decision == Decision.TIE],
        disputed=disputed,
        sheet=sheet,
        reliability=result.reliability,
        left_out={**judgements.left_out, **{reason: number for reason, number in left_out.items() if number}},
        judgements=judgements,
        vote=result,
        spots=spots,
        _made=merged.table,
    )


def _counted(decisions: Iterable[str]) -> dict[str, int]:
    counts = Counter(decisions)
    return {decision.value: counts[decision] for decision in Decision}


def _labelled(
    judgements: Judgements, rulings: Sequence[Ruling], marked: Marked, written: set[int]
) -> tuple[Table, set[int]]:
    """The labelled table, and the units whose labels follow from settled mentions."""
    windows, annotations = judgements.windows, judgements.table
    assert windows is not None and annotations is not None
    ontology = windows.ontology
    given = {answer for answer, _ in rulings}
    spelt = {a: None if a is None else tuple(ontology.labels[label] for label in a) for a in given}
    labels, decisions = [spelt[answer] for answer, _ in rulings], [decision for _, decision in rulings]
    mentions: list[Any] = [None] * len(labels)
    by_mention = set()
    if marked.readings:
        by_window = annotations.rows["review"].to_numpy() & annotations.rows["mentions"].is_null().to_numpy()
        reviewed = written | set(judgements.unit_of_row[by_window].tolist())
        units = {window.key: unit for unit, window in enumerate(windows.windows)}
        for name, group in group_dialogues(windows.windows).items():
            if name not in marked.readings:
                continue
            derived, own = [], [units[window.key] for window in group]
            for unit, (window, decision) in zip(own, settled_windows(marked, group, ontology), strict=True):
                if name not in marked.also_by_window and unit not in reviewed:
                    labels[unit], decisions[unit] = window.labels, decision
                    by_mention.add(unit)
                derived.append(window._replace(labels=labels[unit]))
            derived = derived if by_mention.issuperset(own) else consistent(derived, ontology)
            for unit, window in zip(own, derived, strict=True):
                mentions[unit] = window.mentions
    columns = {name: windows.rows[name] for name, _ in WINDOW_COLUMNS} | {
        "labels": struct_lists(labels, LABEL),
        "mentions": struct_lists(mentions, MENTION),
        "decision": [decision.value for decision in decisions],
    }
    options = {name: windows.options[name] for name in _IMPERSONAL_COMMANDS if name in windows.options}
    return Table(Kind.LABELLED, pa.table(columns, SCHEMAS[Kind.LABELLED]), ontology, options), by_mention


def _check_output(output: Path, as_csv: bool) -> None:
    if not as_csv:
        check_overwrite(output, Kind.LABELLED)
    elif output.suffix.lower() != ".csv":
        raise MiedsError(
            f"{output}: the wrong kind of file. From a CSV the result is a .csv; name one with -o."
        )
    elif output.is_dir() or (
        output.exists() and read_text(output).splitlines()[:1] not in ([], ["unit,label"])
    ):
        raise MiedsError(
            f"{output}: already holds something else, which would be lost. Choose another with -o."
        )


def _write_labels(path: Path, judgements: Judgements, rulings: Sequence[Ruling]) -> None:
    """An empty label means "none", so a tie has no row at all."""
    earlier = read_rows(path, {"unit": []}) if path.exists() and path.stat().st_size else ()
    if {row["unit"] for _, row in earlier} - set(judgements.units):
        # With no text to go by, units of the same name may be other ones, so the two are not merged.
        aside = next(p for n in count(1) if not (p := path.with_stem(f"{path.stem}-earlier-{n}")).exists())
        path.rename(aside)
        log.warning("%s held units that these judgements lack. It is kept as %s.", path, aside)
    rows = (
        (unit, label)
        for unit, (answer, _) in zip(judgements.units, rulings, strict=True)
        if answer is not None
        for label in judgements.names(answer) or [""]
    )
    write_csv(path, ["unit", "label"], rows)


def _summary(judgements: Judgements, marked: Marked, result: Vote, seed: int) -> dict[str, Any]:
    """What a dataset card should say of the annotation, with no name in it."""
    overall = overall_agreement(judgements, seed)
    mentions = compare_mentions(marked.readings.values(), RESAMPLES, seed)
    return {
        "annotators": len(judgements.annotators),
        "annotations": len(judgements.unit),
        "with_suggestion": int(judgements.suggested.sum()),
        "weighted": bool(result.reliability),
        "agreement": overall.as_json() if overall.units else None,
        "mentions": mentions and asdict(mentions),
    }


# In the language of the form that shows them.
_REASONS = {
    Decision.TIE: "投票未能决定",
    Decision.WEIGHTED: "已按可靠度暂定",
    Decision.MAJORITY: "已按多数暂定",
}


def send_disputes(
    result: Adjudication,
    reviewer: str,
    url: str | None = None,
    token: str | None = None,
    output: str | Path | None = None,
    ties_only: bool = False,
) -> Review:
    """Put the disputes, ties first, into the reviewer's project or into files in `output`."""
    table = result.judgements.windows
    if table is None:
        raise MiedsError(
            f"{result.output} was written, but a CSV has no text for Label Studio. Leave out --review; "
            f"the reviewer can fill in the verdict column of {result.sheet or 'the sheet of disputes'}."
        )
    wanted = (Decision.TIE,) if ties_only else OPEN
    units = [unit for unit in result.disputed if result.vote.rulings[unit].decision in wanted]
    labels = table.ontology.labels
    cases: list[tuple[bool, ReviewCase | DialogueCase]] = []  # each with whether it is tied
    for unit, window in zip(units, table.take(units).windows, strict=True):
        answers = [[labels[label] for label in answer] for answer in result.vote.disputes[unit]]
        decision = result.vote.rulings[unit].decision
        case = ReviewCase(window, answers, _REASONS[decision])
        cases.append((decision == Decision.TIE, case))
    for spots in (list(own) for _, own in groupby(result.spots, lambda spot: spot.dialogue.id)):
        if disputes := [spot for spot in spots if spot.decision in wanted]:
            settled = [spot.settled for spot in spots if spot.settled and spot.decision not in wanted]
            tied = any(spot.decision == Decision.TIE for spot in disputes)
            cases.append((tied, DialogueCase(spots[0].dialogue, settled, [spot.sides for spot in disputes])))
    if not cases:
        return Review(reviewer, 0, 0, None)
    ordered = [case for _, case in sorted(cases, key=lambda pair: not pair[0])]
    return send_for_review(table, ordered, reviewer, url, token, output)
