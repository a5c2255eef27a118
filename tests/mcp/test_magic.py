"""`%agent_mcp` in a real kernel."""

import os
import signal
from pathlib import Path

from tests.mcp.helpers import UNRULY, write_config
from tests.notebook.kernel import Kernel
from tests.waiting import eventually, wait_until_ended

SETUP = """
%load_ext paicli_kernel
from paicli_kernel.models import ScriptedModel, call
from paicli_kernel.notebook import session_of
model = ScriptedModel(lambda scene: scene.last or call(scene.prompt))
%agent_config --model model --mode full --tools read
agent = session_of().agent
"""
NOTES = '''
from mcp.server import MCPServer
server = MCPServer("notes")
server.resource("notes://today", name="today")(lambda: "龙井")
@server.prompt()
def review(topic: str):
    """<img src=x>"""
    return f"Review {topic}."
server.run()
'''


def test_servers_live_across_cells_and_interrupts_and_end_with_a_killed_kernel(folder):
    Path("notes.py").write_text(NOTES, "utf-8")
    write_config(
        broken={"command": [*UNRULY, "broken"]},
        tea={"command": UNRULY},
        notes={"command": "python notes.py"},
        off={"command": "a", "disabled": True},
    )
    kernel = Kernel(folder)

    def tools():
        return kernel.value("[tool.name for tool in agent.tools]")

    try:
        kernel.run(SETUP)
        assert "tea     not trusted  0" in kernel.run("%agent_mcp").text
        assert "not trusted" in kernel.run("%agent_mcp connect", fails=True).error
        assert not Path("started").exists()
        kernel.run("asked = []; agent.policy.approve = lambda q: not asked.append(q)")
        ran = kernel.run("%agent_mcp connect", fails=True)
        assert "teapot" in ran.error and "Traceback" not in ran.error and "tea__echo" in ran.text
        assert kernel.value("len(asked)") == 1

        listing = kernel.run("%agent_mcp tools notes")
        assert "prompt    review topic=" in listing.text and "<img" not in listing.html
        assert kernel.run("%agent_mcp read notes notes://today").text == "龙井"
        (offer,) = kernel.run("%agent_mcp prompt notes review topic='green tea'").offers
        assert offer["text"] == "%%agent\nReview green tea."
        assert "failed" in kernel.run("%agent_mcp read notes notes://no", fails=True).error
        kernel.run("%agent_mcp disconnect notes")
        kernel.run("%agent_mcp use tea pids hang sleep")
        kernel.run("%agent_mcp use tea nope", fails=True)
        assert tools() == ["read", "tea__pids", "tea__hang", "tea__sleep"]

        kernel.run("%agent tea__hang", watched=True, interrupt_at="tea__hang", fails=True)
        kernel.run("%agent tea__pids")
        pids = kernel.value("agent.history[-1].content").split()
        assert "tea     connected      3" in kernel.run("%agent_mcp").text
        kernel.run("%agent_mcp untrust")
        assert "notes   not trusted  0" in kernel.run("%agent_mcp").text

        kernel.client.execute("%agent tea__sleep")
        eventually(Path("asleep").exists)
        os.kill(kernel.manager.provisioner.pid, signal.SIGKILL)
        wait_until_ended(*pids)
    finally:
        kernel.close()
