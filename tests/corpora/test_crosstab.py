import json

import pytest

from tests.support import write_csv


def table_of(folder, counts):
    pairs = [pair for pair, count in counts.items() for _ in range(count)]
    rows = [{"text": f"post {n}", "hate": hate, "Mood": mood} for n, (hate, mood) in enumerate(pairs)]
    return write_csv(folder / "posts.csv", rows)


def cross(hsrnn, path):
    return json.loads(hsrnn("corpus", "stats", path, "--cross", "hate", "mood", "--json")[1])["cross"]


def test_a_worked_example(tmp_path, hsrnn):
    counts = {
        ("HOF", "mad"): 29,
        ("hof ", "mad"): 1,
        ("HOF", "glad"): 10,
        ("NOT", "mad"): 15,
        ("NOT", "glad"): 25,
    }
    found = cross(hsrnn, path := table_of(tmp_path, {**counts, ("NOT", ""): 3}))
    assert found["counts"] == {
        "NOT": {"mad": 15, "glad": 25, "(none)": 3},
        "HOF": {"mad": 30, "glad": 10, "(none)": 0},
    }
    statistic = 80 * (30 * 25 - 10 * 15) ** 2 / (40 * 40 * 45 * 35)
    test = found["test"]
    assert (test["rows"], test["degrees_of_freedom"]) == (80, 1)
    assert (test["chi_square"], test["cramers_v"]) == pytest.approx((statistic, (statistic / 80) ** 0.5))
    assert test["p"] == pytest.approx(0.000723, rel=0.01)
    assert "30 (75%)" in hsrnn("corpus", "stats", path, "--cross", "hate", "mood")[1]


def test_few_rows_get_a_p_that_does_not_lean_on_the_chi_square_distribution(tmp_path, hsrnn):
    # Exactly, 2 of the 20 ways to deal these rows are as extreme. The distribution would say 0.014.
    found = cross(hsrnn, table_of(tmp_path, {("HOF", "mad"): 3, ("NOT", "glad"): 3}))
    assert found["test"]["p"] == pytest.approx(0.1, abs=0.01)


def test_one_label_has_no_test_and_wrong_columns_are_named(tmp_path, hsrnn, refusal):
    path = table_of(tmp_path, {("HOF", f"mood {n}"): 1 for n in range(3)})
    assert cross(hsrnn, path)["test"] is None
    assert "did you mean 'mood'" in refusal("corpus", "stats", path, "--cross", "hate", "mod")
    path = table_of(tmp_path, {("HOF", f"mood {n}"): 1 for n in range(200)})
    assert "200 values" in refusal("corpus", "stats", path, "--cross", "hate", "mood")
