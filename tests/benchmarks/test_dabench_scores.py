"""The kept DABench scores hold none of its text, and are compared on shared questions only."""

from benchmarks.small_model.tables import KEPT, figures, scores_only
from paicli_kernel.evals import Report, Trial


def test_a_published_result_has_no_question_answer_or_label(tmp_path):
    text = {"why": "secret label", "answer": "secret", "ungrounded": ("secret",), "trace": "secret"}
    report = Report("magic", [Trial("4", passed=True, input_tokens=9, seconds=2.0, **text)])
    scores_only(report).save(tmp_path / "kept.jsonl")
    assert "secret" not in (tmp_path / "kept.jsonl").read_text()
    (kept,) = Report.load(tmp_path / "kept.jsonl").trials
    assert (kept.task, kept.passed, kept.tokens, kept.seconds) == ("4", True, 9, 2.0)


def test_the_kept_files_are_scores_of_the_test_half():
    reports = [Report.load(path) for path in KEPT.rglob("*.jsonl")]
    assert reports
    for report in reports:
        assert list(report.trials) == list(scores_only(report).trials)
        assert all(int(trial.task) % 4 == 0 for trial in report.trials)


def test_time_is_compared_on_the_questions_that_both_were_asked():
    ours = Report("magic", [Trial("4", passed=True, seconds=3), Trial("8", seconds=100)])
    *_, line = figures([ours, Report("baseline", [Trial("4", seconds=2)])])
    assert line.endswith("magic passes 1/1 (sign test, p = 1), in 1.50 times the time (1 timed)")


def test_a_trial_without_a_time_counts_for_the_score_and_not_for_the_ratio():
    ours = Report("magic", [Trial("4", passed=True, seconds=3), Trial("8", passed=True)])
    theirs = Report("baseline", [Trial("4", seconds=2), Trial("8", seconds=50)])
    *_, line = figures([ours, theirs])
    assert line.endswith("passes 2/2 (sign test, p = 0.5), in 1.50 times the time (1 timed)")
    *_, line = figures([ours, Report("baseline", theirs.trials[1:])])
    assert line.endswith("passes 1/1 (sign test, p = 1)")
