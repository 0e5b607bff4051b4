"""Handing what `adjudicate` left open to a reviewer in Label Studio."""

from pathlib import Path

from mieds.annotate.adjudication import Adjudication
from mieds.annotate.labelstudio.review import Review, ReviewCase, send_for_review
from mieds.annotate.voting import Decision
from mieds.core.errors import MiedsError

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
    """Put the disputed windows, ties first, into the reviewer's project or into files in `output`."""
    table = result.judgements.windows
    if table is None:
        raise MiedsError(
            f"{result.output} was written, but a CSV has no text for Label Studio. Leave out --review; "
            f"the reviewer can fill in the verdict column of {result.sheet or 'the sheet of disputes'}."
        )
    units = result.disputed[: len(result.ties)] if ties_only else result.disputed
    if not units:
        return Review(reviewer, 0, 0, None)
    cases = [
        ReviewCase(
            window._replace(labels=None),
            [[table.ontology.labels[label] for label in answer] for answer in result.vote.disputes[unit]],
            _REASONS[result.vote.rulings[unit].decision],
        )
        for unit, window in zip(units, table.take(units).windows, strict=True)
    ]
    return send_for_review(table, cases, reviewer, url, token, output)
