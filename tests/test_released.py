"""What the release stored, in fixtures/released, against the answers that it gave then."""

import json

import numpy as np
import pytest
from released_data import write_ct_slices, write_digits
from samples import FIXTURES

import labelaudit
from labelaudit import Rules, Settings

RELEASED = FIXTURES / "released"
ANSWERS = json.loads((RELEASED / "answers.json").read_text())


@pytest.mark.parametrize(
    ("name", "write"),
    [("head", lambda: write_digits(45)), ("network", write_digits), ("ct", write_ct_slices)],
)
def test_a_model_gives_the_same_answers(name, write):
    found = labelaudit.predict(RELEASED / f"{name}.safetensors", write()).probabilities[:30]
    for label, expected in ANSWERS[name].items():
        np.testing.assert_allclose(found[label], expected, atol=0.02)


def test_an_estimator_gives_the_same_rate_and_verdict():
    result = labelaudit.estimate_rate(
        write_digits(), Settings(estimator=RELEASED / "estimator.json")
    )
    assert result.noise_rate.estimate == pytest.approx(ANSWERS["estimator"]["rate"], abs=0.03)
    assert result.conclusive == ANSWERS["estimator"]["conclusive"]


def test_a_baseline_allows_the_same_rate_and_gives_the_same_verdict():
    rules = Rules(max_rate=0.05, baseline=RELEASED / "baseline.json")
    result = labelaudit.gate(write_digits(), rules)
    assert result.checks[0].limit == pytest.approx(ANSWERS["baseline"]["limit"], abs=0.03)
    assert result.status == ANSWERS["baseline"]["status"]


def test_decisions_change_the_same_rows():
    settings = Settings(decisions=RELEASED / "decisions.csv", forget_rate=0)
    result = labelaudit.clean(write_digits(), settings)
    assert result.removed == ANSWERS["decisions"]["removed"]
    relabelled = {str(row): label for row, label in result.relabelled.items()}
    assert relabelled == ANSWERS["decisions"]["relabelled"]
