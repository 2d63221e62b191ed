"""Which rows a noise rate speaks of."""

from dataclasses import dataclass

from labelaudit.core.errors import counted


@dataclass(frozen=True)
class Coverage:
    """Counts of rows. With those dropped in review, they add up to the dataset."""

    covered: int
    blank: int
    held_out: int
    unassessed: int
    unreadable: int
    other: int  # Skipped for another reason, such as an ignored label.

    def __str__(self) -> str:
        rest = {"unreadable": self.unreadable, "otherwise skipped": self.other}
        *first, last = (
            f"{self.blank:,} blank",
            f"{self.held_out:,} held-out",
            f"{self.unassessed:,} unassessed",
            *(f"{count:,} {name}" for name, count in rest.items() if count),
        )
        return (
            f"This covers {counted(self.covered, 'training label')}, and leaves out "
            f"{', '.join(first)} and {last} rows."
        )
