"""Reads the data of an HTML report, for the tests that need no browser."""

import json
import re
from typing import Any


def _expanded(cells: list[Any]) -> list[Any]:
    whole: list[Any] = []
    for cell in cells:
        whole += [whole[-1]] * cell["n"] if isinstance(cell, dict) else [cell]
    return whole


class Page:
    def __init__(self, html: str) -> None:
        found = re.search(r'application/json">(.*?)</script>', html, re.S)
        assert found
        self.data = json.loads(found[1])
        self.tables = {table["view"]: table for table in self.data["tables"] + self.data["parts"]}

    def _cells(self, column: Any, kind: str) -> list[Any]:
        cells = _expanded(column[kind])
        if kind == "values":
            return cells
        texts = [self.data["texts"][number] for number in cells]
        return [text[-1] if isinstance(text, list) else text for text in texts]

    def rows(self, view: str) -> list[dict[str, Any]]:
        """With their events. A function's number gives way to its name."""
        table = self.tables[view]
        columns = {column["name"]: self._cells(column, "values" if "values" in column else "texts")
                   for column in table["columns"]}
        if "function" in columns:
            names = [row["name"] for row in self.rows("names")]
            columns["function"] = [None if i is None else names[i] for i in columns["function"]]
        return [{"event": event["name"], **{name: cells[row] for name, cells in columns.items()}}
                for event in table["events"] for row in range(event["first"], event["end"])]
