from paicli_kernel.course import check


def test_a_right_answer_passes_however_it_is_written(capsys):
    def unanswered(messages):
        waiting = []
        for message in messages:
            waiting += [call["id"] for call in message.get("tool_calls") or ()]
            waiting = [i for i in waiting if i != message.get("tool_call_id")]
        return waiting

    assert check(unanswered)
    assert capsys.readouterr().out == "Passed: unanswered\n"


def test_a_wrong_answer_shows_input_expected_and_actual(capsys):
    assert not check(lambda messages: [], "unanswered")
    assert capsys.readouterr().out.splitlines() == [
        "Failed: unanswered",
        "  input:    a call a, with no result",
        "  expected: ['a']",
        "  actual:   []",
    ]


def test_an_exception_is_reported_and_not_raised(capsys):
    assert not check(lambda messages: messages[99], "unanswered")
    assert "IndexError" in capsys.readouterr().out


def test_a_blank_is_not_started(capsys):
    def unanswered(messages):
        raise NotImplementedError

    assert not check(unanswered)
    assert capsys.readouterr().out.startswith("Not started: unanswered")


def test_a_renamed_answer_is_explained(capsys):
    assert not check(lambda: 1)
    assert "Keep the name" in capsys.readouterr().out


def test_a_stub_left_below_an_attempt_is_not_called_not_started(capsys):
    def unanswered(messages):
        print(len(messages))
        raise NotImplementedError

    assert not check(unanswered)
    assert "Failed: unanswered\n  Your code ran on to" in capsys.readouterr().out


def test_an_error_that_is_returned_does_not_count_as_raised(capsys):
    def to_type(value, kind):
        known = {"false": False, "TRUE": True, "False": False, "3": 3, "3.0": 3, "-3": -3}
        return known.get(str(value), ValueError("not plain"))

    assert not check(to_type)
    assert "returned and not raised" in capsys.readouterr().out
