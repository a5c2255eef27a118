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


FAILS = "df['rain'] = df['rain'] * 2\ntotal = df['Rain'].sum()\nprint(total)"


@pytest.mark.parametrize(
    "then",
    [FAILS.replace("Rain", "rain"), "total = df['rain'].sum()\nprint(total)"],
    ids=["starts again", "goes on"],
)
def test_after_an_error_the_lines_before_it_count_once(k, then):
    k.run(SET_UP)
    k.script(f"```python\n{FAILS}\n```", f"```python\n{then}\n```", "30")
    k.run("%agent --hook guidance Twice the rain in rain.csv?")
    assert k.results()[-1].strip() == "30"


def test_a_mistake_is_known_again_though_its_import_is_not_added_twice(k):
    k.run(SET_UP)
    slip = "```python\nprint(math.fsum(df['Rain']))\n```"
    k.script(slip, slip, "I cannot.")
    k.run("%agent --hook guidance Total rain in rain.csv?")
    assert k.value("model.requests[-1].temperature") == 0.8


def test_a_new_attempt_after_a_hidden_mistake_gets_the_table_as_it_is_in_the_file(k):
    k.run(SET_UP)
    blocks = [FAILS, FAILS, "print(2 * df.rain.sum())"]
    k.script(*(f"```python\n{code}\n```" for code in blocks), "30")
    k.run("%agent --hook guidance Twice the rain in rain.csv?")
    assert k.results()[-1].strip() == "30"


@pytest.mark.parametrize("first", ["print(1)", "print(len(df2))", "df['rain'.sum()"])
def test_a_table_is_loaded_whatever_ran_before_its_first_use(k, first):
    k.run(f"{SET_UP}\npathlib.Path('sun.csv').write_text('city,sun\\nLeeds,1\\n')")
    k.script(f"```python\n{first}\n```", "```python\nprint(df['rain'].sum())\n```", "15")
    k.run("%agent --hook guidance Compare rain.csv with sun.csv.")
    assert k.results()[-1].strip() == "15"


@pytest.mark.parametrize(
    "warning", ["Old.", "Old.\nSee the manual. ", "\nOld.\n\nSee the manual.\n"]
)
def test_no_line_of_a_warning_is_taken_for_what_the_code_printed(k, warning):
    k.run(SET_UP)
    block = f"```python\nimport warnings\nwarnings.warn({warning!r})\nprint(6 * 7)\n```"
    k.script(block, block)
    k.run("%agent --hook guidance --into answer Six times seven?")
    assert k.value("model.requests[-1].messages[-1].content") == "Output:\n42"
    assert k.value("answer") == "42"


@pytest.mark.parametrize(("then", "shown"), [("print('wet')", " The code printed: wet"), ("", "")])
def test_a_note_on_a_picture_is_not_given_to_the_user_as_what_the_code_printed(k, then, shown):
    k.run(SET_UP)
    k.script(f"```python\nplt.plot([1, 2])\nplt.show()\n{then}\n```", "There it is.")
    k.run("%agent --hook guidance --into answer Draw a line.")
    assert "shown a picture" in k.value("model.requests[-1].messages[-1].content")
    assert k.value("answer") == f"There it is.\n\n[Unchecked: in the model's own words.{shown}]"


def test_code_that_is_sent_again_answers_without_the_note_on_its_picture(k):
    k.run(SET_UP)
    block = "```python\nplt.plot([1, 2])\nplt.show()\nprint('wet')\n```"
    k.script(block, block)
    k.run("%agent --hook guidance --into answer Draw a line.")
    assert k.value("answer") == "wet"


def follow_up(k, then, code):
    k.run(SET_UP)
    k.script("```python\nprint(len(df))\n```", "2", f"```python\n{code}\n```", "Done.")
    k.run("%agent --hook guidance How many rows has rain.csv?")
    k.run(then)
    k.run("%agent --hook guidance And the total?")
    return k.value("model.requests[-1].messages[-1].content")


@pytest.mark.parametrize(
    ("then", "total"), [("pass", 15), ("del df", 15), ("df = df[df.rain > 5]", 12)]
)
def test_a_follow_up_loads_the_table_only_if_the_kernel_has_lost_it(k, then, total):
    assert follow_up(k, then, "print(df['rain'].sum())").startswith(f"Output:\n{total}\n")


def test_a_hint_in_a_follow_up_is_about_the_table_as_it_now_is(k):
    told = follow_up(k, "df = df.rename(columns={'rain': 'mm'})", "print(df['rain'].sum())")
    assert told.endswith("The columns of df are: 'city', 'mm'")


def test_a_follow_up_gets_no_hint_about_what_is_no_longer_a_table(k):
    assert "The columns" not in follow_up(k, "df = {}", "print(df['rain'])")
