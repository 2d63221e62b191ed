"""One reader's review: takes answers to the file, and audits again when the file has changed."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import msgspec
from threadpoolctl import ThreadpoolController

from labelaudit.audit import Auditor, Prepared
from labelaudit.core.errors import InputError
from labelaudit.core.progress import Progress
from labelaudit.data.decisions import decide
from labelaudit.data.decisions.answers import Answer, spellings
from labelaudit.data.decisions.readers import reader_of
from labelaudit.outputs.report.page import headline
from labelaudit.outputs.review_summary import summarise_review
from labelaudit.result import Audit
from labelaudit.review_app.store import AnswerFile
from labelaudit.review_app.worklist import Worklist


class Change(msgspec.Struct, rename="camel"):
    """From the page. A blank decision takes an answer back."""

    sample: int
    decision: Literal["keep", "relabel", "drop", "unsure", ""]
    new_label: str = ""
    final: bool = False


@dataclass(frozen=True)
class Snapshot:
    answers: tuple[Answer, ...]
    worklist: Worklist
    state: dict[str, Any]


class Desk:
    def __init__(
        self,
        prepared: Prepared,
        auditor: Auditor,
        file: AnswerFile,
        elsewhere: Sequence[Answer],
        reader: str,
    ) -> None:
        """`elsewhere` are the answers in other files, which are read and never written."""
        self.embedded, self.reader = prepared.embedded, reader
        self._prepared, self._auditor, self._file = prepared, auditor, file
        self._elsewhere, self._name = tuple(elsewhere), _name(reader)
        hashes = prepared.embedded.image_hashes(len(prepared.dataset.samples))
        # Saving, the queue and the headline keep asking about the same answers.
        self._decide = lru_cache(4)(lambda answers: decide(answers, prepared.dataset, hashes))
        self._audit = lru_cache(2)(self._audit_afresh)
        self._auditing, self._libraries = threading.RLock(), ThreadpoolController()
        self._snapshot = self._snapshot_of(self._all_answers(), version=0)

    def draw(self, size: int, progress: Progress) -> None:
        """Goes on with the file's check sample, if it has one that will do."""
        with self._file.locked():
            audit = self._audit(self._all_answers())
            earlier = audit.population.latest_sample(audit.decisions)
            if earlier.covers(size):
                progress.note(f"Going on with the check sample of {len(earlier.tickets):,}.")
            else:
                self._file.change([], drawn := audit.draw_check(size))
                progress.note(f"Drew a check sample of {len(drawn):,}.")

    def snapshot(self) -> Snapshot:
        """As of now. Saving never waits for this."""
        with self._auditing:
            answers = self._all_answers()
            if answers != self._snapshot.answers:
                self._snapshot = self._snapshot_of(answers, self._snapshot.state["version"] + 1)
            return self._snapshot

    def headline(self) -> dict[str, str]:
        """From everyone's answers. Apart from the queue, since it may take a second audit."""
        joint = self._audit(self.snapshot().answers)
        return headline(joint, summarise_review(joint))

    def save(self, changes: Sequence[Change]) -> None:
        """All or none, and on disk when this returns."""
        rows = self.embedded.samples.rows
        if not all(0 <= change.sample < len(rows) for change in changes):
            raise InputError("There is no such sample.")
        by_row = {(int(rows[change.sample]), change.final): change for change in changes}
        with self._file.locked():
            saved = self._file.read()
            before = self._decide((*self._elsewhere, *saved))
            replaced = {
                each.answer: each.row
                for each in before.readings
                if each.decision
                and reader_of(each) == self._name
                and (each.row, bool(each.answer.final)) in by_row
            }
            if earlier := [answer for answer in self._elsewhere if answer in replaced]:
                raise InputError(f"You answered this in {earlier[0]}. Change it there.")
            tickets = {row: old.check for old, row in replaced.items()}
            tickets |= self._snapshot.worklist.own.population.latest_sample(before).tickets
            added = [
                self._answer(row, change, tickets.get(row, ""))
                for (row, _), change in by_row.items()
                if change.decision
            ]
            # A ticket that only the answer held must outlive it.
            added += [
                replace(old, decision="", new_label="", reader="", final="")
                for old, row in replaced.items()
                if old.check and not any(a.check == old.check and not a.decision for a in saved)
            ]
            kept = [answer for answer in saved if answer not in replaced]
            self._decide((*self._elsewhere, *kept, *added))  # Raises what a later read would.
            self._file.change([answer for answer in saved if answer in replaced], added)

    def _answer(self, row: int, change: Change, ticket: str) -> Answer:
        member = self._snapshot.worklist.deck.member(row)
        if change.decision == "relabel" and not change.new_label:
            raise InputError("A relabel needs a class.")
        return Answer(
            id=member["id"],
            decision=change.decision,
            new_label=change.new_label if change.decision == "relabel" else "",
            label_column=self._prepared.dataset.label_column.name,
            reviewed_label=member["label"],
            content_hash=member["hash"],
            reader=self.reader,
            final="yes" if change.final else "",
            check=ticket,
            file=str(self._file.path),
        )

    def _snapshot_of(self, answers: tuple[Answer, ...], version: int) -> Snapshot:
        known = [a for a in answers if _name(a.reader) == self._name or a.final or not a.decision]
        own, joint = self._audit(tuple(known)), self._decide(answers)
        worklist = Worklist(self._prepared, own, joint, self._name)
        return Snapshot(answers, worklist, worklist.state() | {"version": version})

    def _audit_afresh(self, answers: tuple[Answer, ...]) -> Audit:
        # Where the cores are busy, BLAS's threads spend far longer waiting for each other.
        with self._auditing, self._libraries.limit(limits=1, user_api="blas"):
            return self._auditor.audit(self._decide(answers))

    def _all_answers(self) -> tuple[Answer, ...]:
        return (*self._elsewhere, *self._file.read())


def _name(reader: str) -> str:
    return spellings(reader)[1].casefold()
