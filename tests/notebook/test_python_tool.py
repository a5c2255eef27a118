"""The agent's code, run among the user's variables."""

import pytest

from tests.notebook.kernel import py

PLOT = "import matplotlib.pyplot as plt\nplt.figure(figsize=(15, 1)); plt.plot([1, 2]);"


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("print('你好'); x + 1", "你好\n42"),
        ("x + 1;", "(no output)"),
        ("import asyncio\nawait asyncio.sleep(0, x)", "41"),
        ("%who int", "x"),
        ("import warnings; warnings.warn('careful')", "UserWarning: careful"),
        ("object()", "<object>"),
        ("print('before')\n1 / 0", "before\\nline 2: 1 / 0\\nZeroDivisionError"),
        ("def broken(:", "SyntaxError"),
        ("x = 1\ndef broken(:", "None of the code ran."),
        ("x = 1\neval('(')", "The lines before the error did run."),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("exit()", "SystemExit"),
    ],
)
def test_what_the_model_gets(k, code, result):
    k.run("x = 41")
    k.script(py(code), "Done.")
    ran = k.run("%agent go")
    assert result in k.results()[0] and len(ran.outputs) == 1
    assert k.value("get_ipython().execution_count - 1 in Out") is False


def test_a_flood_keeps_its_end(k):
    k.script(py("for i in range(100_000): print(i)"), "Done.")
    ran = k.run("%agent go")
    assert k.results()[0].endswith("99999") and len(k.results()[0]) <= 50_000
    assert len(ran.html) < 5000


def test_interrupt_stops_the_code_and_keeps_what_it_printed(k):
    k.script(py("import time\nprint('epoch', 1)\ntime.sleep(500)"), "Fine.")
    ran = k.run("%agent train", watched=True, interrupt_at="epoch 1", fails=True)
    assert "(interrupted)" in ran.text and "epoch 1" in ran.text
    assert "Fine." in k.run("%agent and?").text
    assert k.run("print('mine')").text == "mine"


def test_a_timeout_is_the_users_choice(k):
    k.script(py("import time; time.sleep(500)"), "Too slow.")
    k.run("%agent --python-timeout 1 go")
    assert "stopped after 1 s" in k.results()[0]


@pytest.mark.parametrize("vision", [False, True])
def test_a_plot_reaches_the_user_and_a_model_that_can_see(k, vision):
    k.script(py(PLOT), "Drawn.", vision=vision)
    ran = k.run("%agent plot")
    assert len(ran.of("image/png")) == 1 and "Drawn." in ran.outputs[-1]["data"]["text/plain"]
    assert len(k.results()[0]) < 150
    images = k.value("[len(m.images) for m in session.agent.history if m.role == 'tool']")
    assert images == [int(vision)]


def test_a_table_is_drawn_as_a_table(k):
    k.script(py("import pandas as pd\npd.DataFrame({'城市': ['北京']})"), "There.")
    ran = k.run("%agent show")
    assert 'class="dataframe"' in ran.of("text/html")[1] and "北京" in k.results()[0]
