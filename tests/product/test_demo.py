import re

from mieds.schemas import read_table


def test_the_demo_runs_the_whole_chain_and_says_what_it_is(demo):
    folder, output = demo
    commands = re.findall(r"^\$ mieds (\S+)", output, re.MULTILINE)
    chain = "segment export-labelstudio pull-labelstudio agreement adjudicate build-splits train-baseline"
    assert list(dict.fromkeys(commands))[:7] == chain.split() and commands[-1] == "evaluate"
    assert all(word in output for word in ("fictional", "model-labelled", "simulated"))
    labelled = read_table(folder / "labelled.parquet")
    assert len(labelled.labelled()) == len(labelled) > 300
    assert "13800138000" not in str(labelled.windows) and "图片" not in str(labelled.windows)


def test_the_demo_takes_no_folder_that_is_in_use(cli, demo):
    assert "is not empty" in cli("demo", "-o", demo[0], fails=True).stderr
