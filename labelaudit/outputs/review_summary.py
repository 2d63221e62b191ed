"""What a review did and found, as figures and as a paragraph for a paper or an auditor."""

from dataclasses import asdict
from typing import Any

from labelaudit import __version__
from labelaudit.core.errors import counted
from labelaudit.data.decisions.readers import kappa, reader_of
from labelaudit.rate.check_sample import Measurement
from labelaudit.result import Audit, Result


def summarise_review(audit: Audit) -> dict[str, Any] | None:
    decisions, measured = audit.decisions, audit.measurement
    if not (readings := [reading for reading in decisions.readings if reading.decision]):
        return None
    agreement, shared = kappa(readings, audit.dataset.samples.labels)
    relabelled = len(decisions.relabelled) + len(decisions.replaced_labels)
    figures = {
        "readers": sorted({reader_of(r): r.answer.reader for r in readings}.values()),
        "read": len({reading.row for reading in readings}),
        "kept": len(decisions.kept) - len(decisions.replaced_labels),
        "relabelled": relabelled,
        "dropped": len(decisions.dropped),
        "unsure": len(decisions.unsure),
        "disputed": len(decisions.disputed),
        "read_twice": shared,
        "kappa": agreement,
        "check": measured and _check(measured),
        "original_rate": asdict(
            measured.original_rate if measured else audit.verdict.original_rate
        ),
    }
    return figures | {"paragraph": _paragraph(audit, figures)}


def _check(measured: Measurement) -> dict[str, int]:
    counts = {name: getattr(measured, name) for name in ("answered", "wrong", "unknown")}
    return {"drawn": measured.draw.size, "from": sum(measured.draw.sizes), **counts}


def _paragraph(audit: Audit, figures: dict[str, Any]) -> str:
    sentences = [
        f"The labels of {counted(len(audit.dataset.samples), 'sample')} were audited with "
        f"labelaudit {__version__}.",
        f"{counted(len(figures['readers']), 'reader')} read {figures['read']:,} of them: "
        "{kept:,} kept, {relabelled:,} relabelled, {dropped:,} dropped, {unsure:,} unsure and "
        "{disputed:,} disputed.".format(**figures),
    ]
    if figures["kappa"] is not None:
        shared = counted(figures["read_twice"], "sample")
        sentences.append(f"On the {shared} read more than once, kappa was {figures['kappa']:.2f}.")
    if measured := audit.measurement:
        return " ".join(sentences + _measurement(measured))
    sentences.append("No random sample was read, so the share of wrong labels was not measured.")
    if audit.conclusive:
        sentences.append(f"The model puts what is still wrong at {audit.noise_rate}.")
    return " ".join(sentences)


def _measurement(measured: Measurement) -> list[str]:
    draw = measured.draw
    unknown = (
        f" Skipped, unsure and disputed samples ({measured.unknown:,}) count as wrong, except at "
        "the intervals' lower ends."
    )
    return [
        f"A random sample of {draw.size:,} was drawn from the {sum(draw.sizes):,} training samples "
        f"not yet reviewed, in {len(draw.sizes)} strata of the model's ranking, to be read "
        "without the given label or the model's opinion.",
        f"Of the {measured.answered:,} answered, {measured.wrong:,} were relabelled or dropped."
        + unknown * bool(measured.unknown),
        f"With the strata weighted by their sizes, the share of wrong labels among the "
        f"{draw.rows:,} training samples was {measured.original_rate}.",
        f"After the corrections it is {measured.remaining_rate}.",
    ]


def paragraphs(result: Result) -> list[str]:
    """One for each label that has been reviewed, and one for answers on whole rows."""
    reviews = [(part, summarise_review(part)) for part in result.parts if part.decisions.answers]
    lines = [
        f"{part.dataset.label_column.name}: " * part.is_finding + review["paragraph"]
        for part, review in reviews
        if review
    ]
    decisions = result.decisions
    if decisions.by_finding and (decisions.kept or decisions.dropped):
        read = counted(len(decisions.kept) + len(decisions.dropped), "image")
        lines.insert(
            0, f"Over all findings, readers settled {read} and dropped {len(decisions.dropped):,}."
        )
    return lines
