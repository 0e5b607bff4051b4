"""Make the weights that `quick` and `bert` start from, out of the fictional consultations alone.

python pretraining/train.py quick    seconds; run it after a change to the reader or to quick's features
python pretraining/train.py bert     half an hour of one core; after a change to the passages or adapters
"""

import sys

import numpy as np
from fiction import fiction
from safetensors.numpy import save

from mieds.baseline.bert import adapters
from mieds.baseline.bert.model import DEFAULT_ENCODER, fine_tune
from mieds.baseline.bert.network import pretrained_reader
from mieds.baseline.extractor import TrainingJob
from mieds.baseline.neural.fitting import best_device, save_tensors, seeded
from mieds.baseline.quick import regression
from mieds.baseline.quick.model import fit_quick
from mieds.core.progress import messages_shown
from mieds.schemas.ontology import Role
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.table import Table

BERT_EPOCHS = 2
TRUST, FAINTEST_WEIGHT = 0.8, 0.06  # both chosen on the tuning half of Chunyu


def train_quick(job):
    learned = fit_quick(job, pretrained=False)[0].regression
    kept = np.abs(learned.weights).max(axis=1) > FAINTEST_WEIGHT
    weights = (TRUST * learned.weights[kept]).astype(np.float16)
    regression.PRETRAINED.write_bytes(save({"features": learned.features[kept], "weights": weights}))


def train_bert(job):
    with seeded(job.seed):
        reader = pretrained_reader(DEFAULT_ENCODER, job.ontology).to(best_device())
        adapters.add_adapters(reader)
    fine_tune(reader, fit_quick(job, pretrained=False)[1], job, None)
    save_tensors(adapters.PRETRAINED, {name: p.half() for name, p in adapters.learned(reader).items()})


if __name__ == "__main__":
    name, ontology = sys.argv[1], cardiology()
    assert [ontology.roles[status] for status in ontology.statuses] == list(Role)
    job = TrainingJob(name, ontology, Table.from_dialogues(fiction(), ontology).windows, epochs=BERT_EPOCHS)
    with messages_shown():
        {"quick": train_quick, "bert": train_bert}[name](job)
