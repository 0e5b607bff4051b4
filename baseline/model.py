"""A trained extractor with its calibration and what it learned from, and its folder on disk."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import starmap
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
import orjson
import pyarrow as pa

from mieds import __version__
from mieds.baseline.calibration import Calibration
from mieds.baseline.extractor import WITHOUT_LABELS, Extractor, TrainingJob, extractor_module
from mieds.baseline.model_folder import FolderFormat
from mieds.core.errors import MiedsError
from mieds.core.parallel import in_parallel
from mieds.core.reading import file_digest, read_json
from mieds.core.writing import json_digest, to_frame, to_json
from mieds.dataset.readers.records import RawOptions
from mieds.dataset.repeats import exchange_digests, seen_dialogues
from mieds.schemas.dialogue import (
    PATIENT,
    Dialogue,
    Finding,
    Mention,
    Support,
    Window,
    dialogue_findings,
    rebuild_dialogue,
)
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import cardiology, ontology_from_data, ontology_to_data
from mieds.schemas.parquet import WINDOW_KINDS, Source, read_table
from mieds.schemas.scores import Scores, windows_at_once
from mieds.schemas.table import LABEL, MENTION, SCHEMAS, Kind, Table, struct_lists

MANIFEST = "model.json"
EXTRACTOR_FOLDER = FolderFormat(
    "mieds extractor", 1, MANIFEST, "`mieds train-baseline` makes one; `lexicon` and `llm` need none."
)
DIGESTS = "digests.json"
_JOB_WINDOWS, _PARALLEL_WINDOWS = 5000, 30_000


# A patient's message; or messages as pairs or as objects with `speaker` and `text`; or a dialogue.
Messages: TypeAlias = str | Dialogue | Iterable[tuple[str, str] | Mapping[str, Any]]


@dataclass(frozen=True)
class Extraction:
    """What a model finds in one dialogue. Positions and spans are those of the text as it was prepared."""

    dialogue: Dialogue
    findings: tuple[Finding, ...]
    windows: list[Window]

    @property
    def mentions(self) -> tuple[Mention, ...] | None:
        """None from the paper's networks, which label whole windows."""
        return self.dialogue.mentions

    def to_pandas(self) -> Any:
        """A row per finding."""
        return to_frame(self.findings)


@dataclass(frozen=True)
class Model:
    name: str
    extractor: Extractor
    version: str  # a digest of its files or, before it is saved, of its training job
    window_size: int = 5
    calibration: Calibration = field(default_factory=Calibration)
    train_digests: frozenset[str] = frozenset()
    dev_digests: frozenset[str] = frozenset()
    training: dict[str, Any] = field(default_factory=dict)  # its options, sizes and dev scores

    @property
    def ontology(self) -> Ontology:
        return self.extractor.ontology

    @property
    def raw_options(self) -> RawOptions:
        """How the training text was prepared. New text is masked even if that was not."""
        made = self.training.get("segment") or {}
        return RawOptions(join=made.get("join", True), clean=made.get("clean", True))

    def __call__(self, messages: Messages) -> Extraction:
        """Read one dialogue, cleaned, masked and joined as in training, with speakers as in `segment`."""
        return self.read(self.prepare(messages))

    def prepare(self, messages: Messages) -> Dialogue:
        from mieds.dataset.segmenting import prepare_dialogues

        name = messages.id if isinstance(messages, Dialogue) else "dialogue"
        turns: Any = (
            [(PATIENT, messages)] if isinstance(messages, str) else getattr(messages, "utterances", messages)
        )
        pairs = (
            dict(zip(("speaker", "text"), m, strict=True))
            if isinstance(m, tuple | list) and len(m) == 2
            else m
            for m in turns
        )
        record = {"id": name, "messages": list(pairs)}
        (dialogue,) = prepare_dialogues([(1, record)], Path("The dialogue"), self.raw_options)
        return dialogue

    def read(self, dialogue: Dialogue) -> Extraction:
        """What `predict` finds in a prepared dialogue, without the fixed cost of a table of predictions."""
        if not dialogue.utterances:
            return Extraction(replace(dialogue, mentions=()), (), [])
        bare = Table.from_dialogues(
            [replace(dialogue, mentions=None)], self.ontology, self.window_size
        ).windows
        scores = self.score(bare)
        mentions = scores.mentions() if scores.mentions else [None] * len(bare)
        windows, support = [], dict[int, Support]()
        for row, columns in enumerate(map(np.flatnonzero, scores.chosen)):
            labels = tuple(self.ontology.labels[column] for column in columns)
            windows.append(bare[row]._replace(labels=labels, mentions=mentions[row]))
            support[row] = scores.probabilities[row, columns].tolist(), scores.evidence[row, columns].tolist()
        return Extraction(
            rebuild_dialogue(windows)[0], dialogue_findings(windows, self.ontology, support), windows
        )

    def save(self, folder: str | Path) -> None:
        save_model(self, folder)

    def score(self, windows: Sequence[Window]) -> Scores:
        scores = self.extractor.score(windows)
        return replace(scores, probabilities=self.calibration.apply(scores.probabilities))


class HoldsModel(Protocol):
    @property
    def trained(self) -> Model: ...


ModelSource: TypeAlias = str | Path | Model | HoldsModel


def job_digest(job: TrainingJob) -> str:
    """Changes with anything that would change the result of training."""
    embeddings = job.embeddings and file_digest(job.embeddings)
    settings = [__version__, job.name, job.seed, job.epochs, embeddings, job.encoder, job.as_published]
    data = [ontology_to_data(job.ontology), job.train, job.dev]
    return hashlib.sha256(orjson.dumps(settings + data, default=list)).hexdigest()[:12]


def _version(digest: str, extractor: Extractor) -> str:
    """An `llm` is another model whenever another one answers for it."""
    server = getattr(extractor, "server", None)
    return json_digest([digest, server.model])[:12] if server else digest


def fit(job: TrainingJob) -> Model:
    """Train in memory, without calibration."""
    extractor = extractor_module(job.name).train(job)
    return Model(
        job.name,
        extractor,
        _version(job_digest(job), extractor),
        window_size=len(job.train[0].utterances) if job.train else Model.window_size,
        train_digests=exchange_digests(job.train),
        dev_digests=exchange_digests(job.dev),
    )


def save_model(model: Model, folder: str | Path) -> None:
    def write(partial: Path) -> None:
        model.extractor.save(partial)
        digests = {"train": sorted(model.train_digests), "dev": sorted(model.dev_digests)}
        (partial / DIGESTS).write_bytes(to_json(digests))

    fields = {
        "model": model.name,
        "window_size": model.window_size,
        "calibration": model.calibration,
        "training": model.training,
        "ontology": ontology_to_data(model.ontology),
    }
    EXTRACTOR_FOLDER.save(Path(folder), fields, write)


def load_model(source: ModelSource, ontology: Ontology | None = None) -> Model:
    """Open a model's folder. The names `lexicon` and `llm` need none: they look for the items of `ontology`.

    A model, or what `train_baseline` returned, is taken as it is.
    """
    if not isinstance(source, str | Path):
        if not isinstance(model := getattr(source, "trained", source), Model):
            raise MiedsError(
                f"A {type(source).__name__} is not a model. Give a model, its folder or lexicon."
            )
        return model
    folder = Path(source)
    if str(source) in WITHOUT_LABELS and not folder.exists():
        return fit(TrainingJob(str(source), ontology or cardiology(), []))
    manifest = EXTRACTOR_FOLDER.open(folder)
    own_ontology = ontology_from_data(manifest["ontology"], folder / MANIFEST)
    digests = read_json(folder / DIGESTS)
    extractor = extractor_module(manifest["model"]).load(folder, own_ontology)
    return Model(
        manifest["model"],
        extractor,
        _version(json_digest([manifest["files"], manifest["ontology"]])[:12], extractor),
        manifest["window_size"],
        Calibration(**manifest["calibration"]),
        frozenset(digests["train"]),
        frozenset(digests["dev"]),
        manifest["training"],
    )


def shared_ontology(model: Ontology, data: Ontology, source: str | Path) -> Ontology:
    """The ontology that allows the labels of both, where one has grown from the other."""
    if data.covers(model):
        return data
    if model.covers(data):
        return model
    stranger = next(label for label in model.labels if label not in data.label_index)
    raise MiedsError(
        f"{source}: its ontology, {data.name}, is not the model's, {model.name}: it has no {stranger}. "
        "Use a model and a table that were made with the same ontology."
    )


def predict_table(model: ModelSource, table: Source) -> Table:
    """The table's windows with the model's mentions and labels, and each label's probability and evidence."""
    table = read_table(table, *WINDOW_KINDS)
    model = load_model(model, table.ontology)
    order = table.parts(_JOB_WINDOWS)
    jobs = [(model, replace(table.take(rows), options={})) for rows in order]
    # The networks use every core themselves, and an llm waits for its server.
    if model.name in ("lexicon", "quick") and len(table) >= _PARALLEL_WINDOWS:
        done = in_parallel(_predicted, jobs, "Predicting")
    else:
        done = starmap(_predicted, jobs)
    parts = [SCHEMAS[Kind.PREDICTIONS].empty_table(), *done]
    options = {**table.options, "predict": {"model": model.name, "version": model.version}}
    options.pop("carried", None)  # private, and so never stored with a table
    in_input_order = pa.concat_tables(parts).take(np.argsort(np.concatenate([np.zeros(0, np.intp), *order])))
    return Table(Kind.PREDICTIONS, in_input_order, model.ontology, options)


def _predicted(model: Model, table: Table) -> pa.Table:
    """The prediction rows of a table that is in dialogue order."""
    parts = []
    for part in map(table.take, table.parts(windows_at_once(model.ontology))):
        seen = seen_dialogues(part.windows, model.train_digests)
        trained_on = [window.dialogue_id in seen for window in part.windows]
        parts.append(prediction_rows(part, model.score(part.windows), model.ontology, trained_on))
    return pa.concat_tables(parts)


def prediction_rows(table: Table, scores: Scores, ontology: Ontology, trained_on: Sequence[bool]) -> pa.Table:
    rows, columns = np.nonzero(scores.chosen)
    offsets = pa.array(np.searchsorted(rows, np.arange(len(table) + 1)), pa.int32())
    per_label = {
        "labels": pa.array(ontology.labels, LABEL).take(columns),
        "probabilities": pa.array(scores.probabilities[rows, columns], pa.float32()),
        "evidence": pa.array(scores.evidence[rows, columns], pa.int32()),
    }
    data = {name: table.rows[name] for name in table.rows.column_names}
    data |= {name: pa.ListArray.from_arrays(offsets, values) for name, values in per_label.items()}
    data["mentions"] = struct_lists(scores.mentions() if scores.mentions else [None] * len(table), MENTION)
    return pa.table(data | {"trained_on": trained_on}, SCHEMAS[Kind.PREDICTIONS])
