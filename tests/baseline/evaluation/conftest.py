import pytest

from mieds.baseline.training import train_baseline
from mieds.dataset.splits import build_splits
from mieds.schemas.parquet import write_table


@pytest.fixture(scope="session")
def project(sample, tmp_path_factory):
    """A folder with the labelled sample, its splits and a trained `quick` model. Tests only read it."""
    folder = tmp_path_factory.mktemp("project")
    write_table(sample, folder / "labelled.parquet")
    build_splits(folder / "labelled.parquet", folder / "splits")
    train_baseline(folder / "splits", folder / "model", "quick")
    return folder
