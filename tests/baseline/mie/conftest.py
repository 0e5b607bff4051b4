import runpy
from pathlib import Path

import pytest
import torch

from mieds.baseline.mie.batches import known_characters
from mieds.baseline.mie.encoder import Design
from mieds.baseline.mie.model import build
from mieds.schemas.ontology import Category, Item, Ontology


@pytest.fixture(scope="session")
def plain_logits():
    return runpy.run_path(str(Path(__file__).with_name("oracle.py")))["plain_logits"]


@pytest.fixture(scope="session")
def small_ontology():
    symptoms = Item("胸闷", synonyms=("胸口闷",)), Item("头晕"), Item("胸痛", synonyms=("胸口痛",))
    tests = Item("心电图"), Item("pet-ct")
    categories = (
        Category("症状", symptoms, {"阳性": "有", "阴性": "没有", "未知": "未知"}),
        Category("检查", tests, {"医生阳性": "建议", "阳性": "已做"}),
    )
    return Ontology("small", categories, {})


@pytest.fixture(scope="session")
def untrained(small_ontology):
    """Build a tiny model in which no weight is zero or equal to another, as some are at the start."""

    def make(name, adapted=True, dropout=0):
        characters = known_characters(["我有点没吗做个患者医生:"], small_ontology, adapted)
        model = build(
            name, small_ontology, characters, Design(embedding=6, width=8, dropout=dropout, adapted=adapted)
        )
        generator = torch.Generator().manual_seed(0)
        with torch.no_grad():
            for weights in model.network.cpu().parameters():
                weights += torch.randn(weights.shape, generator=generator) / 4
        return model

    return make
