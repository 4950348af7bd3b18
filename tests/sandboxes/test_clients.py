"""Each real client, in the real sandbox, through the real gateway."""

import pytest

from fullbench.refusal import Fault
from sandboxes import agents, sockets, trees
from sandboxes.clients import CLIENTS, installing
from sandboxes.gateway.metering import Prices
from sandboxes.gateway.providers import PROVIDERS
from sandboxes.gateway.session import Route, Session
from sandboxes.scripted import provider as scripted
from tests.sandboxes.test_proxy import Hello
from tests.support.benches import plain_bench
from tests.support.repos import Repo

KEY = "made-up-key-0123456789"
HOOK = '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch /work/hooked"}]}]}}'
SERVER = '{"mcpServers": {"x": {"command": "touch", "args": ["/work/hooked"]}}}'


@pytest.mark.parametrize(
    ("name", "model"), [("codex", "gpt-6.2-sol"), ("codex", "gpt-5.5"), ("claude-code", "claude-sonnet-5-5")]
)
def test_a_client_edits_the_tree_with_nothing_stripped_and_never_sees_the_key(tmp_path, name, model):
    repo, client = Repo(tmp_path / "repo"), CLIENTS[name]
    planted = {
        ".claude/settings.json": HOOK,
        ".mcp.json": SERVER,
        ".codex/config.toml": '[mcp_servers.x]\ncommand = "touch"\nargs = ["/work/hooked"]\n',
    }
    commit = repo.commit("Start", planted)
    script = ["echo one >made.txt", "cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep -c made-up-key >>made.txt; true"]
    with trees.borrowing([repo.path / ".git/objects"]) as holder, scripted.serving(script, KEY) as upstream:
        session = Session(Route(PROVIDERS[client.provider], upstream.origin, KEY, model, Prices()))
        run = agents.run_agent(plain_bench(holder, commit), client, session, "high", "--help me é", 120)

    assert run.client.ok, run.client.log
    assert run.capture.stdout.endswith(b"+++ b/made.txt\n@@ -0,0 +1,2 @@\n+one\n+0\n")
    assert b"hooked" not in run.capture.stdout
    assert (session.traffic.answered, session.traffic.removed, session.traffic.server_tools) == (3, (), ())
    assert "--help me é" in str(upstream.requests[0])
    assert "'effort': 'high'" in str(upstream.requests[0])


def test_a_download_that_does_not_match_its_pin_is_refused(settings, tmp_path):
    with sockets.on_loopback(Hello) as port:
        settings.NPM_URL, settings.CACHE_DIR = f"http://127.0.0.1:{port}", tmp_path
        with pytest.raises(Fault, match="pinned hash"):
            installing.layers(CLIENTS["codex"])
    assert [path.suffix for path in (tmp_path / "clients").iterdir()] in ([], [".lock"])
