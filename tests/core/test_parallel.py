import os
import subprocess
import sys

import pytest

from mieds.core.errors import MiedsError
from mieds.core.parallel import cores, in_parallel
from mieds.schemas.ontology_file import load_ontology


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from mieds.core.parallel import in_parallel\nprint('ran')\n"
        "print(list(in_parallel(pow, [(2, n) for n in range(4)], 'Powers')))",
        encoding="utf-8",
    )
    assert subprocess.check_output([sys.executable, script], text=True).split("\n")[:2] == [
        "ran",
        "[1, 2, 4, 8]",
    ]


def test_a_job_starts_no_jobs_and_small_work_stays_here():
    assert list(in_parallel(cores, [(), ()], "Cores")) == [1, 1]
    assert set(in_parallel(os.getpid, [(), ()], "Ids", worthwhile=False)) == {os.getpid()}


def test_a_mistake_in_a_job_keeps_its_message():
    with pytest.raises(MiedsError) as caught:
        list(in_parallel(load_ontology, [("missing.yaml",)] * 2, "Ontologies"))
    assert "--ontology takes a file" in caught.value.message
