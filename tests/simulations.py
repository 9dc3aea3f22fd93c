"""How often noise alone fails the baseline gate, or makes one of several equal variants win.

For the figures in the docs, run: python tests/simulations.py
"""

import numpy as np
from sample_runs import result, run_of, scored

from adjudge import Gate
from adjudge.analysis.compare import PairedRuns
from adjudge.analysis.ranking import standings_of
from adjudge.comparison import ALPHA
from adjudge.test_case import LLMTestCase


def graded(random, metrics, cases):
    """Scores with a standard deviation of 0.15 around each case's own quality."""
    quality = random.beta(4, 2, cases)
    return np.clip(quality + random.normal(0, 0.15, (2, metrics, cases)), 0, 1)


def binary(random, metrics, cases):
    """Nine cases in ten are good, and one verdict in twenty is wrong."""
    good = random.random(cases) < 0.9
    return 1.0 * (good ^ (random.random((2, metrics, cases)) < 0.05))


def passing_share(judge, metrics, cases, trials, drop=0.0):
    """Among the trials whose baseline passed a case. `drop` is the share of cases then broken."""
    random, verdicts = np.random.default_rng(cases), []
    questions = [LLMTestCase(f"q{n}", "a") for n in range(cases)]
    while len(verdicts) < trials:
        tables = judge(random, metrics, cases)
        tables[1, :, : round(drop * cases)] = 0
        before, after = (
            run_of(
                [
                    result(n, case, *(scored(s, f"m{m}") for m, s in enumerate(scores)))
                    for n, (case, scores) in enumerate(
                        zip(questions, table.T.tolist(), strict=True)
                    )
                ]
            )
            for table in tables
        )
        if before.cases.passed:
            verdicts.append(PairedRuns(before, after).verdict(Gate()).passed)
    return np.mean(verdicts)


def false_findings(binary, cases, trials):
    """How often one of six equal variants wins, and how often any is called worse than the best."""
    random, winners, losers = np.random.default_rng(cases), 0, 0
    for _ in range(trials):
        quality = random.beta(4, 2, (cases, 1))
        scores = np.clip(quality + random.normal(0, 0.15, (cases, 6)), 0, 1)
        scores = 1.0 * (random.random((cases, 6)) < quality) if binary else scores
        worse = [p < ALPHA for *_, p in standings_of("abcdef", scores)[1:]]
        winners, losers = winners + all(worse), losers + any(worse)
    return winners / trials, losers / trials


if __name__ == "__main__":
    for cases in (12, 30, 100, 1000):
        print("ranking", cases, *(false_findings(kind, cases, 1000) for kind in (True, False)))
    for judge in (graded, binary):
        for metrics in (1, 3):
            shares = (passing_share(judge, metrics, n, 1000) for n in (1, 3, 5, 10, 30, 100))
            print(judge.__name__, metrics, *(f"{share:.1%}" for share in shares), flush=True)
