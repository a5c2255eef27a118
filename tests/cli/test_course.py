"""`paicli course` starts a real JupyterLab."""

import json
import os
import subprocess
import sys
import urllib.request
from contextlib import closing

import pytest
import websocket

from tests.browser.lab import address_of, stop


@pytest.mark.skipif(os.name != "posix", reason="the terminal is a POSIX shell")
def test_a_terminal_opens_in_the_copy_and_finds_paicli(folder, tmp_path):
    changes = {"JUPYTER_RUNTIME_DIR": str(tmp_path / "runtime"), "JUPYTER_TOKEN": "t" * 20}
    changes |= {"SHELL": "/bin/sh", "PATH": os.defpath}  # as if never activated
    command = [sys.executable, "-m", "paicli_kernel", "course", "mine", "--no-browser"]
    (folder / "mine").mkdir()
    (folder / "mine" / "random.py").write_text("print('a file of my own')")
    with (tmp_path / "log").open("w") as log:
        server = subprocess.Popen(command, env=os.environ | changes, stdout=log, stderr=log)
    try:
        url, token = address_of(server, tmp_path), f"?token={changes['JUPYTER_TOKEN']}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{url}api/terminals{token}", b"{}") as response:
            name = json.load(response)["name"]
        address = f"{url.replace('http', 'ws', 1)}terminals/websocket/{name}{token}"
        with closing(websocket.create_connection(address, 120, http_no_proxy=["*"])) as terminal:
            terminal.send(json.dumps(["stdin", "pwd; paicli --version; echo end-$?\n"]))
            shown = ""
            while not shown.partition("end-$?")[2].count("end-"):
                kind, text = json.loads(terminal.recv())[:2]
                shown += text if kind == "stdout" else ""
    finally:
        stop(server)
    assert str(folder / "mine") in shown and "paicli 0." in shown
