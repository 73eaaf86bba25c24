"""What was made of a file: the columns used, the rows taken, and those skipped."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from fairtail.errors import BadInput

EXAMPLES = 5


@dataclass
class Skipped:
    count: int = 0
    lines: list[int] = field(default_factory=list)  # The first few.
    example: str = ""

    def __str__(self) -> str:
        lines = ", ".join(map(str, self.lines)) + (", ..." if self.count > len(self.lines) else "")
        example = f"; such as {self.example[:40]!r}" if self.example.strip() else ""
        return f"line{'s' * (self.count > 1)} {lines}{example}"


@dataclass
class Summary:
    name: str
    form: str
    columns: Mapping[str, str] = field(default_factory=dict)  # Each field's column.
    unused: Sequence[str] = ()
    rows: int = 0  # All but the header and blank ones.
    skipped: dict[str, Skipped] = field(default_factory=dict)  # Rows, by reason.
    bad_cells: dict[str, Skipped] = field(default_factory=dict)  # In rows that were taken.
    notes: list[str] = field(default_factory=list)

    @property
    def taken(self) -> int:
        return self.rows - sum(skipped.count for skipped in self.skipped.values())

    def skip(
        self, reason: str, count: int, lines: Iterable[int], example: str = "", whole: bool = True
    ) -> None:
        """Rows, or with `whole` off only a cell of each."""
        if count:
            skipped = (self.skipped if whole else self.bad_cells).setdefault(
                reason, Skipped(example=example)
            )
            skipped.count += count
            skipped.lines = sorted([*skipped.lines, *lines])[:EXAMPLES]

    def require_mostly_usable(self) -> None:
        if not self.rows:
            raise BadInput(f"{self.name} has no rows of data.")
        if self.taken < self.rows / 2:
            raise BadInput(
                f"Most rows of {self.name} cannot be used, so none was.\n{self}\n"
                "Mend those rows, or choose other columns or formats with the flags in --help."
            )

    def __str__(self) -> str:
        used = ", ".join(f"{field} = {column}" for field, column in self.columns.items())
        lines = [f"Read {self.name} ({self.form}).", f"Columns: {used}"]
        if self.unused:
            lines.append(f"Not used: {', '.join(self.unused)}")
        lines.append(
            f"Rows: {self.rows:,} read, {self.taken:,} taken, {self.rows - self.taken:,} skipped"
        )
        lines += _listed(self.skipped)
        if self.bad_cells:
            lines += ["Cells left out of rows that were taken:", *_listed(self.bad_cells)]
        return "\n".join(lines + self.notes)


def _listed(by_reason: Mapping[str, Skipped]) -> list[str]:
    commonest = sorted(by_reason.items(), key=lambda entry: -entry[1].count)
    return [f"  {skipped.count:>9,}  {reason} ({skipped})" for reason, skipped in commonest]
