"""A real client through the gateway to llama.cpp's server, whose own counts of tokens ours must equal."""

import re
import socket
import subprocess
from contextlib import suppress

import gguf
import httpx
import numpy
import pytest

from sandboxes import agents
from sandboxes.builds import toolchains
from sandboxes.clients import CLIENTS, parse_transcript
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.providers.pricing import Prices
from sandboxes.providers.table import get_provider
from sandboxes.workbench import git_trees
from tests.support.benches import plain_bench
from tests.support.cli import eventually
from tests.support.repos import Repo

pytestmark = [pytest.mark.integration, pytest.mark.slow]

LLAMA_CPP = "llama.cpp=8646"
WIDTH = 32


def write_model(path):
    """Writes a one-layer model with random weights, whose tokens are bytes and which writes only letters."""
    random = numpy.random.default_rng(0)
    tokens = [b"<unk>", b"<s>", b"</s>", *(b"<0x%02X>" % byte for byte in range(256))]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(2**16)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([gguf.TokenType.UNKNOWN, *[gguf.TokenType.CONTROL] * 2, *[gguf.TokenType.BYTE] * 256])
    output = numpy.zeros((len(tokens), WIDTH))
    output[3 + ord("a") : 3 + ord("z")] = 1
    tensors = {"token_embd": numpy.ones((len(tokens), WIDTH)), "output": output}
    tensors |= {name: numpy.ones(WIDTH) for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")}
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}"] = random.normal(0, 0.01, (WIDTH, WIDTH))
    for name, tensor in tensors.items():
        writer.add_tensor(f"{name}.weight", tensor.astype(numpy.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def origin(tmp_path):
    write_model(tmp_path / "tiny.gguf")
    [folder] = toolchains.layers([LLAMA_CPP]).values()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--port {port} --alias tiny --metrics --parallel 1 --threads 1 --ctx-size 65536 --n-predict 20 --chat-template chatml"

    def is_up():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

    with subprocess.Popen(
        [folder / "bin/llama-server", "--model", tmp_path / "tiny.gguf", *options.split()]
    ) as process:
        try:
            eventually(lambda: is_up() or process.poll() is not None)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


@pytest.mark.parametrize("api", ["chat", "messages"])
def test_our_counts_are_the_server_s(origin, tmp_path, api):
    configured = agents.ConfiguredClient(CLIENTS["aider"])
    provider = get_provider("compatible", f"{origin}/v1", wire=api)
    session = GatewaySession(Route(provider, provider.origin, "", "tiny", Prices()))
    repo = Repo(tmp_path / "repo")
    commit = repo.commit("Start", {"a.txt": ""})
    with (
        git_trees.open_tree_store([repo.path / ".git/objects"]) as trees,
        agents.open_runner(plain_bench(trees, commit), [configured]) as runner,
    ):
        result = runner.run(configured, session, "Say hello.", 300)
    metrics = dict(re.findall(r"(?m)^llamacpp:(\w+) (\S+)$", httpx.get(f"{origin}/metrics", trust_env=False).text))
    usage = session.traffic.usage
    assert session.traffic.answered, (session.traffic, result.log)
    # The server does not count again what it takes from its cache.
    assert (usage.input, usage.output) == (
        float(metrics["prompt_tokens_total"]),
        float(metrics["tokens_predicted_total"]),
    )
    assert usage.input > 1000
    assert re.fullmatch(
        "[a-y]+", next(turn.text for turn in parse_transcript(result.stdout, "aider") if turn.kind == "said")
    )
