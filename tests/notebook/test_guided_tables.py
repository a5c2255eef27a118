"""Guided mode loads a table among the user's variables, and must replace none of them."""

import pytest

SET_UP = """
import pandas, pathlib
from paicli_kernel.guided import Guidance
pathlib.Path("rain.csv").write_text("city,rain\\nLeeds,12\\nLisbon,3\\n")
guidance = Guidance()
"""


def ask(k, name):
    k.script(f"```python\nprint({name}['rain'].sum())\n```", "15")
    k.run("%agent --hook guidance Total rain in rain.csv?")
    return k.results()[-1].strip()


@pytest.mark.parametrize(
    ("then", "name"),
    [
        ("pass", "df"),
        ("%agent_reset", "df"),
        ("df = df[df.rain > 5]", "df2"),
        ("df.loc[0, 'rain'] = 99", "df2"),
        ("df = 'degrees of freedom'", "df2"),
    ],
)
def test_df_is_loaded_again_only_while_it_holds_the_same_table(k, then, name):
    k.run(SET_UP)
    assert ask(k, "df") == "15"
    k.run(then)
    before = k.value("repr(df)")
    assert ask(k, name) == "15"
    assert k.value("repr(df)") == before
    assert k.value("'df2' in globals()") is (name == "df2")


def test_the_folded_step_shows_the_models_code_and_the_loading_lines_are_inside(k):
    k.run(SET_UP)
    k.script("```python\nprint(df['rain'].sum())\n```", "15")
    ran = k.run("%agent --hook guidance Total rain in rain.csv?")
    assert "▸ python … print(df['rain'].sum())\n" in ran.text
    assert "read_csv" in ran.html
