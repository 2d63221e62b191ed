"""Labels that the model disputes. A suspect may be removed unseen, and a doubtful one never."""

from collections import Counter
from dataclasses import replace

import numpy as np

from labelaudit.issues import Issues
from labelaudit.rate.verdict import Verdict
from labelaudit.scoring.grades import FAR


def find_suspects(verdict: Verdict, ranking: np.ndarray) -> Issues:
    detail = "probably wrong" if verdict.reason is None else "a best guess: there is no verdict"
    return Issues.of("suspect", ranking[verdict.flags.suspect[ranking]], detail)


def find_doubtful(
    verdict: Verdict,
    ranking: np.ndarray,
    reviewed: np.ndarray,
    unsettled: np.ndarray,
    by_shortcut: np.ndarray,
    fewest: int,
) -> Issues:
    """Where the model disputes nothing, the `fewest` labels that it is least sure of."""
    places = ranking[(verdict.flags.doubtful | unsettled)[ranking]]
    if len(places) or verdict.flags.suspect.any():
        details = np.select(
            [unsettled[places], by_shortcut[places]],
            ["readers are unsure or disagree", "the model disputes it, perhaps for a shortcut"],
            "the model disputes it",
        )
        return Issues.of("doubtful", places, details)
    least_sure = ranking[~reviewed[ranking]][:fewest]
    return Issues.of("doubtful", least_sure, "not disputed, but among the least certain")


def with_grades(found: Issues, grades_off: np.ndarray) -> Issues:
    """Scored by the distance from the expected grade, which also tells errors from neighbours."""
    distances = grades_off[found.places].astype(float)
    words = np.where(distances >= FAR, ": two grades or more off", ": a neighbouring grade")
    details = np.where(
        found.kinds == "conflict", found.details, found.details + words.astype(object)
    )
    return replace(found, details=details, scores=distances)


def with_votes(found: Issues, votes: np.ndarray) -> Issues:
    """With the count of each class's votes in the detail. `votes` has a line for each issue."""
    counts = (Counter(filter(None, own)).most_common() for own in votes)
    texts = np.array(
        ["; votes: " + ", ".join(f"{n} for {c}" for c, n in own) for own in counts], object
    )
    details = [text.replace("the model disputes it", "still open") for text in found.details]
    return replace(found, details=np.array(details, object) + texts)
