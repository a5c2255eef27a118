"""A folder in DABench's layout, with a table and questions of our own."""

import json

import pytest

from paicli_kernel.evals import EvalError, load_tasks


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "da-dev-tables").mkdir()
    (tmp_path / "da-dev-tables/tea.csv").write_text("tea,tins\n龙井,1\nassam,2\n", encoding="utf-8")
    question = {"id": 7, "question": "Mean tins?", "constraints": "Round.", "level": "easy"}
    question |= {"format": "@mean[x] @top[name]", "file_name": "tea.csv"}
    label = {"id": 7, "common_answers": [["mean", "1.50"], ["top", "assam"]]}
    (tmp_path / "da-dev-questions.jsonl").write_text(json.dumps(question) + "\n")
    (tmp_path / "da-dev-labels.jsonl").write_text(json.dumps(label) + "\n")
    return tmp_path


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        ("@mean[1.5]\n@top[assam]", True),
        ("So: @top[assam], @mean[1.5000001]", True),
        ("@mean[1.51] @top[assam]", False),
        ("@mean[1.5]", False),
        ("The mean is 1.5, and assam is top.", False),
        ("", False),
    ],
)
def test_every_label_has_to_be_given_in_the_format(copy, folder, answer, passes):
    (task,) = load_tasks(copy)
    assert (task.id, task.kind) == ("7", "easy")
    assert task.grade(task.lay_out(folder / "w"), answer).passed == passes


def test_the_prompt_ends_with_the_bare_form_and_holds_no_label(copy):
    (task,) = load_tasks(copy)
    assert task.prompt.endswith('"@mean[...] @top[...]"')
    assert "1.5" not in task.prompt and "assam" not in task.prompt


def test_a_format_that_lacks_its_last_bracket_still_gives_the_form(copy):
    file = copy / "da-dev-questions.jsonl"
    file.write_text(file.read_text().replace("@top[name]", "@top[name"))
    (task,) = load_tasks(copy)
    assert task.prompt.endswith('"@mean[...] @top[...]"')


def test_a_changed_table_fails_a_right_answer(copy, folder):
    (task,) = load_tasks(copy)
    (task.lay_out(folder / "w") / "tea.csv").write_text("tea,tins\n")
    assert task.grade(folder / "w", "@mean[1.5] @top[assam]").why == "tea.csv was changed."


def test_a_copy_without_its_tables_says_what_it_needs(copy):
    (copy / "da-dev-tables/tea.csv").unlink()
    with pytest.raises(EvalError, match="da-dev-tables"):
        load_tasks(copy)
