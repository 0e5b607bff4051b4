"""From several people's annotations to one label set per window, and to a reviewer for what is left open."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mieds.annotate.adjudication import sheet as sheets
from mieds.annotate.adjudication.by_mention import (
    Marked,
    Spot,
    consistent,
    find_marked,
    settled_windows,
    vote_on_mentions,
)
from mieds.annotate.adjudication.rounds import Merged, merge, with_reviews_at_home
from mieds.annotate.adjudication.sheet import Dispute, Verdicts
from mieds.annotate.adjudication.vote import Decision, Reliability, Ruling, Vote, vote
from mieds.annotate.agreement.judgements import NOTHING, Answer, Judgements, read_judgements
from mieds.annotate.agreement.measure import find_disputes, overall_agreement
from mieds.annotate.agreement.mentions import compare_mentions
from mieds.annotate.labelstudio.campaign import LabelHistory
from mieds.annotate.labelstudio.review import DialogueCase, Review, ReviewCase, send_for_review
from mieds.core.bootstrap import RESAMPLES
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused, log
from mieds.core.reading import read_text
from mieds.core.tables import read_rows
from mieds.core.writing import locked, write_csv
from mieds.schemas.dialogue import Label, fingerprint, group_dialogues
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
_VOTED = (Decision.WEIGHTED, Decision.MAJORITY)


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
        return {name: value for name, value in vars(self).items() if name not in hidden} | {
            "disputed": disputed
        }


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
        check_output(output, as_csv=judgements.windows is None)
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
    written = _written(judgements, marked, name, named, output)
    judgements = replace(judgements, reviews={**judgements.reviews, **written.units})
    result, merged, by_mention = vote(judgements, weigh), None, set[int]()
    if (windows := judgements.windows) is not None:
        assert judgements.table is not None
        marked, reliability = vote_on_mentions(marked, written.spots, windows.ontology, weigh)
        table, by_mention = _labelled(judgements, result.rulings, marked, set(written.units))
        counts = Counter(table.column("decision"))
        result = replace(result, reliability={**reliability, **result.reliability})
    else:
        counts = Counter(ruling.decision for ruling in result.rulings)
    decisions = {decision.value: counts[decision] for decision in Decision}
    if judgements.table is not None:
        campaign = judgements.table.options.get("pull-labelstudio", {}).get("campaign")
        summary = _summary(judgements, result, decisions, seed) | {"majority": not weigh}
        summary |= {"campaign": fingerprint([("", campaign)])} if campaign else {}
        merged = Merged(replace(table, options={**table.options, "adjudicate": summary}), set(), 0, 0)
        if output and earlier:
            merged = merge(merged.table, earlier, judgements.table, written.undone, output)

    overruled = {"{}#{}".format(*key) for key in merged.overruled} if merged else set()
    open_units = [u for u in result.disputes if u not in by_mention and judgements.units[u] not in overruled]
    disputed = [u for kind in ((Decision.TIE,), _VOTED) for u in open_units if result.rulings[u][1] in kind]
    spots = _open_spots(judgements, marked, by_mention, overruled)
    listed = _listed(judgements, result, disputed, spots)
    sheet = None
    if output:
        sheet = sheets.free_sheet(output)
        if merged:
            write_table(merged.table, output)
        else:
            write_labels(output, judgements, result.rulings)
        sheets.write_record(written.verdicts, output)
        if listed or sheet.exists():
            sheets.write_sheet(sheet, listed)
    left_out = {
        "verdicts on text or labels that the annotations no longer have": written.unplaced,
        "earlier windows whose text has been corrected": merged.outdated if merged else 0,
    }
    return Adjudication(
        output,
        len(judgements.units),
        decisions,
        dict(Counter(spot.decision.value for spot in marked.spots)),
        merged.kept if merged else 0,
        len(written.units) + len(written.spots),
        [dispute.unit for dispute in listed if dispute.decision == Decision.TIE],
        disputed,
        sheet if listed else None,
        result.reliability,
        {**judgements.left_out, **{reason: number for reason, number in left_out.items() if number}},
        judgements,
        result,
        spots,
        _made=merged.table if merged else None,
    )


class _Written(NamedTuple):
    """What reviewers wrote in sheets."""

    verdicts: Verdicts
    units: dict[int, list[Answer]]
    spots: dict[str, Label | None]
    undone: set[str]  # the dialogues in which one was cleared
    unplaced: int = 0


def _written(
    judgements: Judgements, marked: Marked, name: str, named: list[Path], output: Path | None
) -> _Written:
    written, windows = _Written(Verdicts([], frozenset()), {}, {}, set()), judgements.windows
    if not sheets.has_verdicts(named, output):
        return written
    units = {unit: number for number, unit in enumerate(judgements.units)}
    labels = {label: number for number, label in enumerate(judgements.labels)}
    if windows is None:
        verdicts = sheets.read_verdicts(named, output, dict.fromkeys(units, name), name)
        places = {v: [v.unit] if v.text == name and v.unit in units else [] for v in verdicts.all}
    else:
        texts = {unit: sheets.transcript(w.turns) for unit, w in zip(units, windows.windows, strict=True)}
        texts |= {spot.name: sheets.spot_text(spot) for spot in marked.spots}
        verdicts = sheets.read_verdicts(named, output, texts, None)
        disputed = {judgements.units[u] for u in find_disputes(judgements, np.arange(len(judgements.unit)))}
        disputed |= {spot.name for spot in marked.spots if len({m and m.label for m in spot.marks}) > 1}
        places = sheets.units_of(verdicts.all, texts, disputed)
        history = LabelHistory(windows.ontology)
        for text in {text for verdict in verdicts.all for text in verdict.labels(labels)} - labels.keys():
            if len(parts := text.split("/")) == 3:
                history.allow([Label(*parts)])
                if (renamed := str(history.current([Label(*parts)])[0])) in labels:
                    labels[text] = labels[renamed]
    unplaced = 0
    # One that still has its own name goes last, and so wins over another that only has the same text.
    for verdict in sorted(verdicts.all, key=lambda v: places[v] == [v.unit]):
        if verdict in verdicts.new and verdict.unit not in places[verdict]:
            # Version 0.1 went by the name, and may have put it on another patient.
            written.undone.add(verdict.unit.rpartition("#")[0])
        if not verdict.verdict:
            written.undone.update(unit.rpartition("#")[0] for unit in places[verdict])
            continue
        place = f"{(output.parent if output else Path()) / verdict.sheet}, line {verdict.line}"
        unknown = [label for label in verdict.labels(labels) if label not in labels]
        if unknown and places[verdict] and verdict in verdicts.new:
            raise MiedsError(
                f"{place}: {unknown[0]!r} is not a label. Copy one of the answers, or write labels such as "
                f"{next(iter(labels), NOTHING)} with ; between them, or {NOTHING}."
            )
        unplaced += bool(unknown or not places[verdict])
        for unit in () if unknown else places[verdict]:
            answer = tuple(sorted({labels[label] for label in verdict.labels(labels)}))
            if len(answer) > 1 and (judgements.single_label or unit not in units):
                raise MiedsError(
                    f"{place}: every annotator gave one label, but the verdict has several. Keep one."
                )
            if unit in units:
                written.units[units[unit]] = [answer]
            elif windows is not None:
                written.spots[unit] = windows.ontology.labels[answer[0]] if answer else None
    return written._replace(verdicts=verdicts, unplaced=unplaced)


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
        shown = [window for window in windows.windows if window.dialogue_id in marked.readings]
        derived = settled_windows(marked, shown, ontology)
        for name, group in group_dialogues(window for window, _ in derived.values()).items():
            for window in group:
                if name not in marked.also_by_window and (unit := units[window.key]) not in reviewed:
                    labels[unit], decisions[unit] = window.labels, derived[window.key][1]
                    by_mention.add(unit)
            for window in consistent([w._replace(labels=labels[units[w.key]]) for w in group], ontology):
                mentions[units[window.key]] = window.mentions
    columns = {name: windows.rows[name] for name, _ in WINDOW_COLUMNS} | {
        "labels": struct_lists(labels, LABEL),
        "mentions": struct_lists(mentions, MENTION),
        "decision": [decision.value for decision in decisions],
    }
    options = {name: windows.options[name] for name in _IMPERSONAL_COMMANDS if name in windows.options}
    return Table(Kind.LABELLED, pa.table(columns, SCHEMAS[Kind.LABELLED]), ontology, options), by_mention


def _open_spots(
    judgements: Judgements, marked: Marked, by_mention: set[int], overruled: set[str]
) -> list[Spot]:
    """Every spot of each dialogue that is settled by mention, and has one in dispute."""
    names = {judgements.units[unit] for unit in by_mention} - overruled
    dialogues = {name.rpartition("#")[0] for name in names}
    dialogues &= {spot.dialogue.id for spot in marked.spots if spot.disputed}
    return [spot for spot in marked.spots if spot.dialogue.id in dialogues]


def _listed(judgements: Judgements, result: Vote, units: list[int], spots: Sequence[Spot]) -> list[Dispute]:
    """The rows of the sheet, ties first."""
    windows, listed = judgements.windows, []
    texts = (
        [sheets.transcript(w.turns) for w in windows.take(units).windows] if windows else [None] * len(units)
    )
    for unit, text in zip(units, texts, strict=True):
        answer, decision = result.rulings[unit]
        settled, answers = "" if answer is None else judgements.spell(answer), result.disputes[unit]
        listed.append(
            Dispute(judgements.units[unit], decision, settled, [*map(judgements.spell, answers)], text)
        )
    for spot in spots:
        if spot.disputed:
            settled, *given = (str(m.label) if m else NOTHING for m in (spot.settled, *spot.sides))
            settled = "" if spot.decision == Decision.TIE else settled
            listed.append(Dispute(spot.name, spot.decision, settled, given, sheets.spot_text(spot)))
    return sorted(listed, key=lambda dispute: dispute.decision != Decision.TIE)


def check_output(output: Path, as_csv: bool) -> None:
    if output.suffix.lower() != ".csv" if as_csv else output.suffix.lower() in (".csv", ".xlsx", ".xls"):
        made = "From a CSV the result is a .csv" if as_csv else "From a table the result is a .parquet"
        raise MiedsError(f"{output}: the wrong kind of file. {made} file; name one with -o.")
    if not as_csv:
        check_overwrite(output, Kind.LABELLED)
    taken = as_csv and output.exists() and (output.is_dir() or output.stat().st_size)
    if taken and (output.is_dir() or read_text(output).splitlines()[:1] != ["unit,label"]):
        raise MiedsError(
            f"{output}: already holds something else, which would be lost. Choose another with -o."
        )


def write_labels(path: Path, judgements: Judgements, rulings: Sequence[Ruling]) -> None:
    """An empty label means "none", so a tie has no row at all."""
    earlier = read_rows(path, {"unit": []}) if path.exists() and path.stat().st_size else ()
    if {row["unit"] for _, row in earlier} - set(judgements.units):
        # With no text to go by, units of the same name may be other ones, so the two are not merged.
        aside = next(p for n in count(1) if not (p := path.with_stem(f"{path.stem}-earlier-{n}")).exists())
        path.rename(aside)
        log.warning(f"{path} held units that these judgements lack. It is kept as {aside}.")
    rows = (
        (unit, label)
        for unit, (answer, _) in zip(judgements.units, rulings, strict=True)
        if answer is not None
        for label in judgements.names(answer) or [""]
    )
    write_csv(path, ["unit", "label"], rows)


def _summary(judgements: Judgements, result: Vote, decisions: Mapping[str, int], seed: int) -> dict[str, Any]:
    """What a dataset card should say of the annotation, with no name in it."""
    overall, mentions = overall_agreement(judgements, seed), compare_mentions(judgements, RESAMPLES, seed)
    return {
        "annotators": len(judgements.annotators),
        "annotations": len(judgements.unit),
        "with_suggestion": int(judgements.suggested.sum()),
        "weighted": bool(result.reliability),
        "decisions": decisions,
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
    wanted = (Decision.TIE, *_VOTED * (not ties_only))
    units = [unit for unit in result.disputed if result.vote.rulings[unit].decision in wanted]
    cases: list[tuple[bool, ReviewCase | DialogueCase]] = []
    for unit, window in zip(units, table.take(units).windows, strict=True):
        answers = [
            [table.ontology.labels[label] for label in answer] for answer in result.vote.disputes[unit]
        ]
        decision = result.vote.rulings[unit].decision
        case = ReviewCase(window._replace(labels=None, mentions=None), answers, _REASONS[decision])
        cases.append((decision == Decision.TIE, case))
    by_dialogue = defaultdict(list)
    for spot in result.spots:
        by_dialogue[spot.dialogue.id].append(spot)
    for spots in by_dialogue.values():
        if disputes := [spot for spot in spots if spot.decision in wanted]:
            settled = [spot.settled for spot in spots if spot.settled and spot.decision not in wanted]
            dialogue = replace(spots[0].dialogue, mentions=None)
            tied = any(spot.decision == Decision.TIE for spot in disputes)
            cases.append((tied, DialogueCase(dialogue, settled, [spot.sides for spot in disputes])))
    if not cases:
        return Review(reviewer, 0, 0, None)
    ordered = [case for _, case in sorted(cases, key=lambda pair: not pair[0])]
    return send_for_review(table, ordered, reviewer, url, token, output)
