"""One reader's review: takes answers to the file, and audits again when the file has changed."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import msgspec

from labelaudit.audit import AnyAuditor, Prepared
from labelaudit.core.errors import InputError
from labelaudit.core.parallel import threads, worker_count
from labelaudit.core.progress import Progress
from labelaudit.data.decisions import Decisions, decide
from labelaudit.data.decisions.answers import Answer, spellings
from labelaudit.data.decisions.readers import reader_of
from labelaudit.outputs.report.page import headline
from labelaudit.result import Result
from labelaudit.review_app.store import AnswerFile
from labelaudit.review_app.worklist import Worklists, tickets_of


class Change(msgspec.Struct, rename="camel"):
    """From the page. A blank decision takes an answer back."""

    sample: int
    decision: Literal["keep", "relabel", "drop", "unsure", ""]
    new_label: str = ""
    final: bool = False
    column: str = ""  # A finding. Blank is the whole row.


@dataclass(frozen=True)
class Snapshot:
    answers: tuple[Answer, ...]
    worklists: Worklists
    state: dict[str, Any]


class Desk:
    def __init__(
        self,
        prepared: Prepared,
        auditor: AnyAuditor,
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
        self._auditing, self._workers = threading.RLock(), worker_count()
        self._snapshot = self._snapshot_of(self._all_answers(), version=0)

    def draw(self, size: int, progress: Progress) -> None:
        """Goes on with the file's check sample, if it has one that will do."""
        with self._file.locked():
            for audit in self._audit(self._all_answers()).parts:
                earlier = audit.population.latest_sample(audit.decisions)
                finding = f" for {audit.dataset.label_column.name}" * audit.is_finding
                if earlier.covers(size):
                    count = len(earlier.tickets)
                    progress.note(f"Going on with the check sample of {count:,}{finding}.")
                else:
                    self._file.change([], drawn := audit.draw_check(size))
                    progress.note(f"Drew a check sample of {len(drawn):,}{finding}.")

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
        return headline(joint)

    def save(self, changes: Sequence[Change]) -> None:
        """All or none, and on disk when this returns."""
        columns, count = self._snapshot.worklists.by_column, len(self.embedded.samples)
        if not all(0 <= change.sample < count and change.column in columns for change in changes):
            raise InputError("There is no such sample.")
        with self._file.locked():
            saved, replaced, added = self._file.read(), set[Answer](), list[Answer]()
            before = self._decide((*self._elsewhere, *saved))
            for column in dict.fromkeys(change.column for change in changes):
                own = [change for change in changes if change.column == column]
                old, new = self._edit(own, before.by_finding.get(column, before), saved)
                replaced, added = replaced | old, added + new
            kept = [answer for answer in saved if answer not in replaced]
            self._decide((*self._elsewhere, *kept, *added))  # Raises what a later read would.
            self._file.change([answer for answer in saved if answer in replaced], added)

    def _edit(
        self, changes: Sequence[Change], before: Decisions, saved: Sequence[Answer]
    ) -> tuple[set[Answer], list[Answer]]:
        """The answers to remove and to add, for one column's changes."""
        rows, column = self.embedded.samples.rows, changes[0].column
        by_row = {(int(rows[change.sample]), change.final): change for change in changes}
        replaced = {
            each.answer: each.row
            for each in before.readings
            if each.decision
            and reader_of(each) == self._name
            and (each.row, bool(each.answer.final)) in by_row
            and column in ("", each.answer.label_column)
        }
        if earlier := [answer for answer in self._elsewhere if answer in replaced]:
            raise InputError(f"You answered this in {earlier[0]}. Change it there.")
        tickets = {row: old.check for old, row in replaced.items()}
        tickets |= tickets_of(self._snapshot.worklists.by_column[column].own, before)
        added = [
            self._answer(row, change, tickets.get(row, ""))
            for (row, _), change in by_row.items()
            if change.decision
        ]
        # A ticket that only the answer held must outlive it.
        added += [
            replace(old, decision="", new_label="", reader="", final="")
            for old in replaced
            if old.check and not any(a.check == old.check and not a.decision for a in saved)
        ]
        return {*replaced}, added

    def _answer(self, row: int, change: Change, ticket: str) -> Answer:
        member = self._snapshot.worklists.by_column[change.column].deck.member(row)
        if change.decision == "relabel" and not change.new_label:
            raise InputError("A relabel needs a class.")
        return Answer(
            id=member["id"],
            decision=change.decision,
            new_label=change.new_label if change.decision == "relabel" else "",
            label_column=change.column or self._prepared.dataset.label_column.name,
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
        worklists = Worklists(self._prepared, own, joint, self._name)
        return Snapshot(answers, worklists, worklists.state() | {"version": version})

    def _audit_afresh(self, answers: tuple[Answer, ...]) -> Result:
        with self._auditing, threads(self._workers):
            return self._auditor.audit(self._decide(answers))

    def _all_answers(self) -> tuple[Answer, ...]:
        return (*self._elsewhere, *self._file.read())


def _name(reader: str) -> str:
    return spellings(reader)[1].casefold()
