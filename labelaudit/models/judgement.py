"""What every model reports."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Judgement:
    """One entry a sample, in the order of the evidence."""

    loss: np.ndarray
    p_wrong: np.ndarray
    suggested: np.ndarray
    # Whether the model can recognise the sample's class at all.
    assessed: np.ndarray
    # Whether the evidence is good enough to call the label wrong, should the cut reach it.
    doubted: np.ndarray


class Model(Protocol):
    # Names the loss. An estimator holds only for the kind that it was fitted on.
    loss_kind: str
    # The part of the estimated rate to call suspect.
    cut_share: float

    def judge(self, labels: np.ndarray) -> Judgement:
        """`labels` has one for each sample of the evidence that the model was built on."""
