"""`llm` against llama.cpp with a real small model. A stand-in gives faults, and answers that are set."""

import json
import shutil
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from mieds.baseline.endpoint import cache_file
from mieds.baseline.llm import NOT_IN_ONTOLOGY, NOT_IN_TEXT, UNREADABLE
from mieds.baseline.model import load_model, predict_table
from mieds.baseline.training import train_baseline
from mieds.core.errors import MiedsError
from mieds.schemas.dialogue import Dialogue, Label, Mention, Utterance
from mieds.schemas.ontology import STANDARD_ROLES, Category, Item, Ontology
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.parquet import read_table, write_table
from mieds.schemas.table import Table

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "sk-a-key-for-this-test"


def write_gguf(folder, path):
    """A Llama checkpoint in llama.cpp's format."""
    import gguf
    from safetensors.torch import load_file

    config, tokenizer = (
        json.loads((folder / name).read_bytes()) for name in ("config.json", "tokenizer.json")
    )
    writer = gguf.GGUFWriter(path, "llama")
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        values, kind = tensor.float().numpy(), None
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, not halves
            values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        if values.ndim == 2:
            values = gguf.quantize(values, kind := gguf.GGMLQuantizationType.Q8_0)
        writer.add_tensor(names.get_name(name, (".weight",)), values, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(autouse=True)
def own_settings(monkeypatch, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("mieds.baseline.endpoint.user_cache_path", lambda _: cache)
    monkeypatch.setattr("mieds.baseline.endpoint.RETRIES", 0)
    for name in "URL", "MODEL", "KEY":
        monkeypatch.delenv(f"MIEDS_LLM_{name}", raising=False)


@pytest.fixture
def llama(unavailable, tmp_path_factory):
    if not shutil.which("llama-server"):
        unavailable("needs llama.cpp's llama-server on PATH")
    from huggingface_hub import snapshot_download

    weights = tmp_path_factory.mktemp("llama") / "chat.gguf"
    write_gguf(Path(snapshot_download(CHAT_MODEL, allow_patterns=["*.json", "model.safetensors"])), weights)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --api-key {KEY} -c 4096 -np 1 -t 1 --log-disable".split()
    with subprocess.Popen(["llama-server", "-m", weights, *options], stderr=subprocess.DEVNULL) as server:
        try:
            with httpx.Client(transport=httpx.HTTPTransport(retries=8), trust_env=False) as client:
                while client.get(f"http://127.0.0.1:{port}/health").is_error:
                    time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1", server
        finally:
            server.kill()
            weights.unlink()


def test_a_real_model_is_trained_asked_and_compared_then_resumes_without_its_server(llama, cli, monkeypatch):
    url, server = llama
    items = ("fever", "cough", "rash")
    category = Category("symptom", tuple(map(Item, items)), {"yes": "has it", "no": "does not"})
    ontology = Ontology("small", (category,), {"yes": STANDARD_ROLES["阳性"], "no": STANDARD_ROLES["阴性"]})

    def table(*openings):
        marked = (
            (o + i, Mention(0, len(o), len(o + i), "symptom", i, "yes")) for o in openings for i in items
        )
        return Table.from_dialogues(
            [Dialogue(t, (Utterance("patient", t),), (m,)) for t, m in marked], ontology
        )

    write_table(table("I have a ", "My son has a bad "), "train.parquet")
    write_table(table("Since Monday I have had a "), "test.parquet")
    monkeypatch.setattr("mieds.baseline.llm_prompt._MOST_MENTIONS", 2)
    cli("train-baseline", "train.parquet", "--model", "llm", "--llm-url", url, "--llm-model", "chat")
    assert "MIEDS_LLM_KEY" in cli("predict", "model", "test.parquet", fails=True).stderr
    monkeypatch.setenv("MIEDS_LLM_KEY", KEY)
    cli("predict", "model", "test.parquet", "--records", "findings.csv")
    found = [(d.quote(m), m.item) for d in read_table("predictions.parquet").dialogues() for m in d.mentions]
    assert sum(item in quote for quote, item in found) >= 2
    server.kill()
    assert "lexicon" in cli("evaluate", "lexicon", "test.parquet", "--against", "model").output
    assert not any(KEY.encode() in path.read_bytes() for path in [*Path().rglob("*.*"), cache_file(url)])


@pytest.fixture
def stand_in(monkeypatch):
    """Gives the reply that is listed for an utterance: mentions, a text, or a status to fail with."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(200, {"data": [{"id": name} for name in server.models]})

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((request, dict(self.headers)))
            answer = server.replies.get(request["messages"][-1]["content"].rpartition("：")[2], [])
            if isinstance(answer, int):
                return self.reply(answer, {"error": {"message": self.headers["Authorization"]}})
            if isinstance(answer, list):
                fields = ("quote", *Label._fields)
                answer = json.dumps(
                    {"mentions": [dict(zip(fields, m.split("/"), strict=True)) for m in answer]}
                )
            return self.reply(200, {"choices": [{"message": {"content": answer}}]})

        def reply(self, status, body):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Location", f"{server.url}/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.models, server.replies, server.requests = ["chat"], {}, []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        monkeypatch.setenv("MIEDS_LLM_URL", server.url)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_what_does_not_check_out_is_dropped_and_counted(stand_in):
    stand_in.replies = {
        "心里发慌，头晕": [
            "发慌/症状/心悸/阳性",
            "胸痛/症状/胸痛/阳性",
            "/症状/头晕/阳性",
            "头晕/症状/中邪/阳性",
            "头晕/症状/头晕/也许",
        ],
        "别急": '{"mentions": [{"quote": "别',
        "还咳嗽": '```json\n{"mentions": [{"quote": "咳嗽", "category": "症状", '
        '"item": "咳嗽", "status": "阳性"}, {"qu',
    }
    model = load_model("llm")
    found = model([("患者", "心里发慌，头晕"), ("医生", "别急"), ("患者", "还咳嗽")])
    assert [(found.dialogue.quote(m), m.item) for m in found.mentions] == [("发慌", "心慌"), ("咳嗽", "咳嗽")]
    assert model.extractor.dropped == {NOT_IN_TEXT: 2, NOT_IN_ONTOLOGY: 2, UNREADABLE: 2}


@pytest.mark.parametrize("asked", [["胸痛/症状/胸痛/未知"], []])
def test_a_question_takes_its_answer_only_once_a_window_shows_it(stand_in, asked):
    stand_in.replies = {"有胸痛吗": asked, "没有": ["胸痛/症状/胸痛/阴性"]}
    found = load_model("llm")([("医生", "有胸痛吗"), ("患者", "没有")])
    assert [[label.status for label in w.labels] for w in found.windows] == [["未知"] * len(asked), ["阴性"]]
    assert [(m.utterance, m.status, m.answer) for m in found.mentions] == [(0, "阴性", 1)]


def test_only_masked_text_and_no_other_key_is_sent(stand_in, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    text = "我叫周雨桐，电话13800138000，胸闷"
    stand_in.replies = {"我叫[姓名]，电话[电话]，胸闷": ["胸闷/症状/胸闷/阳性"]}
    marked = (Mention(0, len(text) - 2, len(text), "症状", "胸闷", "阳性"),)
    table = Table.from_dialogues([Dialogue("a", (Utterance("patient", text),), marked)], cardiology())
    (dialogue,) = predict_table(train_baseline(table, model="llm"), table).dialogues()
    assert [dialogue.quote(mention) for mention in dialogue.mentions] == ["胸闷"]
    assert len(stand_in.requests[0][0]["messages"]) == 4  # with the example
    assert not any(secret in str(stand_in.requests) for secret in ("周雨桐", "13800138000", KEY))
    assert "周雨桐".encode() not in cache_file(stand_in.url).read_bytes()


@pytest.mark.parametrize(
    ("status", "advice"), [(500, "goes on"), (400, "context"), (404, "/v1"), (307, "/v1")]
)
def test_a_failure_is_one_message_and_the_run_resumes(stand_in, cli, monkeypatch, status, advice):
    monkeypatch.setenv("MIEDS_LLM_KEY", KEY)
    monkeypatch.setattr("mieds.baseline.llm.AT_ONCE", 1)
    Path("a.txt").write_text("患者：胸闷\n医生：多久了\n患者：三天\n", "utf-8")
    stand_in.replies = {"三天": status}
    message = cli("predict", "llm", "a.txt", fails=True).stderr
    assert advice in message and KEY not in message and not Path("predictions.parquet").exists()
    stand_in.replies = {}
    cli("predict", "llm", "a.txt")
    assert len(stand_in.requests) == 4


def test_a_server_that_ignores_the_schema_is_an_error_not_an_empty_record(stand_in):
    stand_in.replies = dict.fromkeys("一二三四", "I am a helpful assistant.")
    with pytest.raises(MiedsError, match="JSON schema"):
        load_model("llm")(list(zip(["患者", "医生"] * 2, "一二三四", strict=True)))


def test_text_goes_only_to_an_address_that_this_user_named(stand_in, sample, cli, monkeypatch):
    examples = train_baseline(sample, "model", "llm").trained.extractor.examples
    assert len(examples) == 6 and sum(answer == '{"mentions":[]}' for _, answer in examples) == 1
    monkeypatch.delenv("MIEDS_LLM_URL")
    assert load_model("model").extractor.server.url == stand_in.url
    cache_file(stand_in.url).unlink()  # as on the machine of someone who was sent the folder
    Path("a.txt").write_text("患者：胸闷\n", "utf-8")
    for model in "model", "llm":
        assert "--llm-url" in cli("predict", model, "a.txt", fails=True).stderr
    with_key = stand_in.url.replace("//", f"//me:{KEY}@")
    assert KEY not in cli("predict", "llm", "a.txt", "--llm-url", with_key, fails=True).stderr
    stand_in.models = ["small", "large"]
    assert "small, large" in cli("predict", "llm", "a.txt", "--llm-url", stand_in.url, fails=True).stderr
    assert not stand_in.requests
    cli("predict", "model", "a.txt", "--llm-url", stand_in.url)
    assert len(stand_in.requests) == 1
