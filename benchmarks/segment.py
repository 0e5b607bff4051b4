"""`mieds segment`, with cleaning and masking on, against a plain script that only cuts windows.

python benchmarks/segment.py [--million] [--dialogues N]

Each runs in its own process. The input has Chunyu's proportions: about 20 utterances to a dialogue. It is
made from real Chunyu messages, each with some characters replaced, so that hardly any longer text repeats;
placeholders, automatic replies, requests for ratings and names stay about as common as they are there.
"""

import argparse
import json
import tempfile
from itertools import groupby
from pathlib import Path

from processes import run_python

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def write_input(path, dialogues):
    import numpy as np
    import orjson

    with (DATA / "raw/chunyu-mdcfnpc.jsonl").open(encoding="utf-8") as file:
        real = [[(m["sender"], m["text"]) for m in json.loads(line)["dialog_info"]] for line in file]
    texts = [text for messages in real for _, text in messages]
    codes = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
    lengths = np.array(list(map(len, texts)))
    ends = np.cumsum(lengths)
    varied = np.array([length > 0 and "无法显示" not in t for t, length in zip(texts, lengths, strict=True)])
    han = codes[(codes >= 0x4E00) & (codes < 0xA000)]
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for first in range(0, dialogues, len(real)):
            changed = codes.copy()
            for _ in range(2):
                places = (ends - 1 - random.integers(0, np.maximum(lengths, 1)))[varied]
                changed[places] = random.choice(han, len(places))
            text = changed.tobytes().decode("utf-32-le")
            fresh = (
                text[end - length : end] for end, length in zip(ends.tolist(), lengths.tolist(), strict=True)
            )
            for number, messages in enumerate(real[: dialogues - first], first):
                listed = [{"speaker": speaker, "text": next(fresh)} for speaker, _ in messages]
                file.write(orjson.dumps({"id": f"d{number}", "messages": listed}) + b"\n")


def plain_script(source, output):
    import pandas as pd

    rows = []
    with Path(source).open(encoding="utf-8") as file:
        for line in file:
            dialogue = json.loads(line)
            speakers, utterances = [""] * 4, [""] * 4
            for speaker, messages in groupby(dialogue["messages"], lambda message: message["speaker"]):
                speakers.append("patient" if speaker == "患者" else "doctor")
                utterances.append("。".join(message["text"] for message in messages))
            for index in range(len(speakers) - 4):
                rows.append(
                    {
                        "dialogue_id": dialogue["id"],
                        "window_index": index,
                        "speakers": speakers[index : index + 5],
                        "utterances": utterances[index : index + 5],
                        "labels": None,
                    }
                )
    pd.DataFrame(rows).to_parquet(output)


def measure(name, *arguments):
    cost = run_python(*arguments)
    print(f"{name}: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU, peak {cost.megabytes:,.0f} MB")
    return cost


def main(dialogues, compare):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "raw.jsonl"
        write_input(source, dialogues)
        print(f"{dialogues:,} dialogues, {source.stat().st_size / 1e6:,.0f} MB", flush=True)
        ours = measure(
            "mieds segment", "-m", "mieds", "segment", source, "-o", Path(folder) / "windows.parquet"
        )
        if compare:
            plain = measure("plain script", __file__, "--plain", source, Path(folder) / "plain.parquet")
            print(f"ratio: {plain[0] / ours[0]:.1f} by the clock, {plain[1] / ours[1]:.1f} in CPU time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialogues", type=int, default=100_000)
    parser.add_argument(
        "--million", action="store_true", help="without the plain script, which would need 30 GB"
    )
    parser.add_argument("--plain", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.plain:
        plain_script(*arguments.plain)
    else:
        main(1_000_000 if arguments.million else arguments.dialogues, not arguments.million)
