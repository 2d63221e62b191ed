"""From several annotators' votes to one label for each row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from labelaudit.audit.scorer import plain_scorer
from labelaudit.core.settings import Settings
from labelaudit.data import Dataset
from labelaudit.data.samples import training_mask
from labelaudit.features import Embedded
from labelaudit.result.votes import Votes
from labelaudit.scoring.consensus import find_consensus
from labelaudit.similarity import Groups


def with_consensus(
    dataset: Dataset, embedded: Embedded, groups: Groups, settings: Settings
) -> tuple[Dataset, Votes]:
    """The consensus becomes the label, unless the dataset has a column of labels to audit."""
    samples, table = embedded.samples, dataset.label_column.votes
    assert table is not None
    cast, training = table.to_numpy(object)[samples.rows], training_mask(samples)
    classes = pd.Index(pd.unique(np.r_[samples.labels, cast[cast != ""]]))
    numbers = classes.get_indexer(pd.Index(cast.ravel())).reshape(cast.shape)
    scorer = plain_scorer(samples, embedded.features, groups, training, [*classes], settings.seed)
    found = find_consensus(scorer.predict, numbers, len(classes), training)
    votes = Votes(samples.rows, classes, table.columns, found)
    if dataset.label_column.is_consensus:
        labels = dataset.samples.labels.copy()
        labels[samples.rows] = classes[found.posterior.argmax(axis=1)]
        column = replace(dataset.label_column, values=pd.Series(labels, dtype=object))
        dataset = replace(
            dataset, label_column=column, samples=replace(dataset.samples, labels=labels)
        )
    return dataset, votes
