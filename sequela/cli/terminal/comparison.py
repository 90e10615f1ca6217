"""A comparison as lines for a terminal."""

from typing import Any

from sequela.cli.terminal.output import aligned, plain
from sequela.engine.comparison import Comparison
from sequela.reports.comparison.content import in_words


def comparison_lines(comparison: Comparison) -> list[str]:
    words = in_words(comparison)
    plans = aligned(
        [(plan["letter"], plan["label"], plan["dose"], "; ".join(plan["parts"])) for plan in words["plans"]]
    )
    blocks = [
        [plain(f"{comparison.patient.id or 'No patient id'}: changes are from plan A"), *plans],
        [plain(f"Caution: {caution}") for caution in words["cautions"]],
        _table(("Endpoint", "Model", *words["columns"]), words["risks"]),
        _table(("Structure", "Metric", *words["columns"]), words["metrics"]),
    ]
    return [line for block in blocks if block for line in (*block, "")][:-1]


def _table(header: tuple[str, ...], table: dict[str, Any]) -> list[str]:
    def marked(marks: list[int], *texts: str | None) -> str:
        return " ".join((*filter(None, texts), *(f"[{mark}]" for mark in marks)))

    rows = [
        (
            row["name"],
            marked(row["marks"], row["detail"]),
            *(marked(cell["marks"], cell["text"], cell["condition"]) for cell in row["cells"]),
        )
        for row in table["rows"]
    ]
    footnotes = [plain(f"[{mark}] {text}") for mark, text in enumerate(table["footnotes"], 1)]
    return [*aligned([header, *rows]), *footnotes] if rows else []
