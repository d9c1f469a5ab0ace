"""`diff` and `why` on runs that keep only productive or significant rules."""

import pandas as pd

from tests.support.helpers import cli

TASK = """
keep = "productive"
[antecedent]
literals = [{ attribute = "A", categories = [1] }, { attribute = "B", categories = [1] }]
[succedent]
literals = [{ attribute = "Y", categories = [1] }]
[quantifiers]
confidence = 0.5
"""


def mine(folder, hits_with_b):
    """A(1) ⇒ Y(1) holds in 900 of 1,000 rows without B, and in so many of 1,000 with it."""
    counts = {(1, 1, 1): hits_with_b, (1, 1, 0): 1000 - hits_with_b}
    counts |= {(1, 0, 1): 900, (1, 0, 0): 100, (0, 1, 0): 2000}
    rows = [row for row, count in counts.items() for _ in range(count)]
    pd.DataFrame(rows, columns=list("ABY")).to_csv(folder / "rows.csv", index=False)
    (folder / "task.toml").write_text(TASK)
    status, out, _ = cli(folder, "mine", "task.toml", "--source", "rows.csv")
    assert status == 0
    return out


def test_a_rule_that_is_as_strong_as_before_is_not_gone(tmp_path):
    assert "A(1) ∧ B(1) ⇒ Y(1)" in mine(tmp_path, 910) + cli(tmp_path, "rules")[1]
    mine(tmp_path, 895)
    _, out, err = cli(tmp_path, "diff", 1, 2)
    assert "0 new, 0 gone" in out + err
    assert "Run 2 keeps only productive rules" in out + err
    _, out, err = cli(tmp_path, "diff", 1, 2, "--strict")
    assert "0 new, 1 gone" in out + err


def test_why_says_how_to_see_a_rule_that_was_left_out(tmp_path):
    mine(tmp_path, 895)
    status, _, err = cli(tmp_path, "why", "A(1) ∧ B(1) ⇒ Y(1)")
    assert status == 2
    assert "keeps only productive rules" in err
    assert "keep=all" in err
