"""Scores `%agent`, a baseline and the peers on a copy of InfiAgent-DABench, one after another.

Questions whose number is a multiple of 4 are the test half. Nothing may be tuned on them.
With no arguments, it prints the scores that are kept.
"""

import argparse
import random
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from paicli_kernel.evals import Report, Solver, compare, evaluate, load_tasks
from paicli_kernel.models import ChatModel

from .baseline import Baseline
from .peers import MAGIC, PEERS, Peer
from .relay import Relay
from .setups import STEPS

MAX_TOKENS = 1024
KEPT = Path(__file__).with_name("dabench_scores")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.small_model.tables", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="the copy of DABench")
    add("--url", required=True, help="the model's server, such as http://127.0.0.1:11434/v1")
    add("--model", default="paicli-smollm3-3b")
    add("--half", choices=["tuning", "test"], default="tuning")
    add("--sample", type=int, help="so many questions of that half, chosen with a fixed seed")
    add("--setups", nargs="+", choices=[MAGIC, "baseline", *PEERS], default=[MAGIC, "baseline"])
    add("--peers", type=Path, help="a venv with requirements.txt installed")
    add("--out", type=Path, default=Path("build/tables"))
    add("--jobs", type=int, default=1, help="with more than 1, the times mean nothing")
    add("--keep", type=Path, help="a folder for a copy of the results that may be published")
    options = parser.parse_args()
    if set(options.setups) & set(PEERS) and not options.peers:
        parser.error("the peers need --peers. Give it, or leave them out of --setups.")
    return options


def measure(name: str, options: argparse.Namespace) -> Report:
    is_test = options.half == "test"
    tasks = [task for task in load_tasks(options.folder) if (int(task.id) % 4 == 0) == is_test]
    random.Random(0).shuffle(tasks)
    relay = Relay(options.url, options.out / "cache", MAX_TOKENS)
    with relay.serving() as url, ThreadPoolExecutor(options.jobs) as pool:
        setup: Solver
        if name == MAGIC:
            setup = Peer(name, options.model, STEPS, Path(sys.prefix), relay)
        elif name in PEERS:
            setup = Peer(name, options.model, STEPS, options.peers.resolve(), relay, True)
        else:
            setup = Baseline(name, partial(ChatModel, options.model, base_url=url, window=8192))
        out = options.out / options.half / f"{name}.jsonl"
        return evaluate(setup, tasks[: options.sample], out=out, executor=pool, progress=True)


def scores_only(report: Report) -> Report:
    """DABench's licence keeps its text out of this project, and answers and traces quote it."""
    trials = [replace(t, why="", answer="", ungrounded=(), trace="") for t in report.trials]
    return Report(report.name, trials)


def figures(reports: Sequence[Report]) -> Iterator[str]:
    """Each set-up's score, and how the first one does on the questions that both were asked."""
    first, *others = reports
    yield _score(first)
    for other in others:
        both = compare(other, first)
        ratio = both.after.mean("seconds") / both.before.mean("seconds")
        yield _score(other)
        yield (
            f"    there, {first.name} passes {both.after.count(lambda trial: trial.passed)} "
            f"in {ratio:.2f} times the time (sign test, p = {both.p_value:.2g})"
        )


def _score(report: Report) -> str:
    passed, tokens = report.count(lambda trial: trial.passed), report.mean("tokens")
    return (
        f"{report.name:12} {passed:>6} {report.completion!s:>18} {tokens:8,.0f} tokens a question"
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        options = parse()
        reports = [measure(name, options) for name in options.setups]
        for report in reports if options.keep else ():
            options.keep.mkdir(parents=True, exist_ok=True)
            scores_only(report).save(options.keep / f"{report.name}.jsonl")
    else:
        print("As measured earlier. Give a copy of DABench and --url to measure again.")
        reports = sorted(map(Report.load, KEPT.glob("*.jsonl")), key=lambda r: r.name != MAGIC)
    print(*figures(reports), sep="\n")
