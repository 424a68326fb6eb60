"""Running a recipe's steps, with the helpers and the fan-out that cells have."""

import re
from typing import Any

from aleph._core import Text
from aleph._worker.recipe_format import Recipe, Step
from aleph._worker.sub_queries import SubQueryError
from aleph._worker.toolkit import Toolkit
from aleph.repl import helpers
from aleph.repl.helpers._text import as_string, as_text

_PREVIEW_CHARS = 180
_PREVIEW_ITEMS = 40
"""More than this many cannot start within a preview."""


class RecipeRun:
    """One run of a valid recipe. Each step takes the value of the step before, or a named one."""

    def __init__(self, recipe: Recipe, text: Text, toolkit: Toolkit, most_at_once: int) -> None:
        self._steps: list[Step] = recipe["steps"]
        self._budget: dict[str, int] = recipe["budget"]
        self._toolkit = toolkit
        self._most_at_once = most_at_once
        self._variables: dict[str, Any] = {"ctx": text}
        self._sub_queries = 0
        self._step_number = 0

    def result(self) -> dict[str, Any]:
        value = self._variables["ctx"]
        trace = []
        for number, step in enumerate(self._steps, 1):
            self._step_number = number
            heading = {"step": number, "op": step["op"]}
            sub_queries_before = self._sub_queries
            try:
                value = self._take_step(step, value)
            except (ValueError, SubQueryError) as error:
                trace.append({**heading, "status": "error", "error": str(error)})
                message = f"Step {number} ({step['op']}) failed: {error}"
                return {"error": message, "failed_step": number, "trace": trace, "sub_queries_used": self._sub_queries}
            if step["op"] == "finalize":
                trace.append({**heading, "status": "finalized"})
                break
            trace.append(heading | _success(value, self._sub_queries - sub_queries_before))
        return {
            "sub_queries_used": self._sub_queries,
            "trace": trace,
            "value": value.string() if isinstance(value, Text) else value,
            "variables": sorted(self._variables),
        }

    def _take_step(self, step: Step, value: Any) -> Any:
        if self._step_number > self._budget["max_steps"]:
            raise ValueError("it is past budget.max_steps")
        if "input" in step:
            value = self._variable(step["input"])
        value = self._apply(step, value)
        if "store" in step:
            self._variables[step["store"]] = value
        return value

    def _variable(self, name: str) -> Any:
        if name not in self._variables:
            raise ValueError(f"variable '{name}' not found; there are {', '.join(self._variables)}")
        return self._variables[name]

    def _apply(self, step: Step, value: Any) -> Any:
        match step["op"]:
            case "search":
                return self._search(step, value)
            case "peek":
                return helpers.peek(value, step["start"], step.get("end"))
            case "lines":
                return helpers.lines(value, step["start"], step.get("end"))
            case "take":
                return value[: step["count"]] if isinstance(value, list) else helpers.peek(value, 0, step["count"])
            case "chunk":
                return helpers.chunk(value, step["chunk_size"], step["overlap"])
            case "filter":
                return _filter(step, _items(value))
            case "map_sub_query":
                return self._ask_about_each(step, _items(value))
            case "sub_query" | "aggregate":
                return self._ask_about_all(step, value)
            case "assign":
                self._variables[step["name"]] = value
            case "load":
                return self._variable(step["name"])
        return value

    def _search(self, step: Step, value: Any) -> helpers.SearchResults:
        text = value if isinstance(value, Text) else as_text(value).labelled(self._variables["ctx"].base, False)
        hits = helpers.search(text, step["pattern"], step["context_lines"], max_results=step["max_results"])
        if hits.total > len(hits):
            self._toolkit.notices.add(f"search kept {len(hits):,} of {hits.total:,} lines; raise max_results")
        return hits

    def _ask_about_each(self, step: Step, items: list[Any]) -> list[str]:
        slices = [_field_text(item, step.get("context_field")) for item in items[: step.get("limit")]]
        return self._ask(step, slices, left_out=len(items) - len(slices))

    def _ask_about_all(self, step: Step, value: Any) -> str:
        field = step.get("context_field")
        if isinstance(value, list) and (field or step["op"] == "aggregate"):
            whole = "\n\n".join(_field_text(item, field) for item in value)
        else:
            whole = _field_text(value, field)
        (answer,) = self._ask(step, [whole], left_out=0)
        return answer

    def _ask(self, step: Step, slices: list[str], left_out: int) -> list[str]:
        self._spend(len(slices))
        prompts = [step["prompt"]] * len(slices)
        try:
            return self._toolkit.sub_queries.fan_out(
                prompts, slices, left_out, backend=step["backend"], most_at_once=self._most_at_once
            )
        except SubQueryError as error:
            if not (step["continue_on_error"] and error.results):
                raise
            self._toolkit.notices.add(f"{len(error.errors)} of {len(slices)} sub-queries failed, and stand as [ERROR]")
            answers = error.results
            for index, reason in error.errors.items():
                answers[index] = f"[ERROR] {reason}"
            return answers

    def _spend(self, sub_queries: int) -> None:
        """Refuse before paying, if too little would be left for the later steps."""
        needed = self._sub_queries + sub_queries + self._certain_later_sub_queries()
        limit = self._budget["max_sub_queries"]
        if needed > limit:
            raise ValueError(f"it would exceed the sub-query budget ({needed} > {limit}); raise budget.max_sub_queries")
        self._sub_queries += sub_queries

    def _certain_later_sub_queries(self) -> int:
        count = 0
        for step in self._steps[self._step_number :]:
            if step["op"] == "finalize":
                break
            if step["op"] in ("sub_query", "aggregate"):
                count += 1
        return count


def _items(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError("it needs a list; put a search or a chunk step before it")
    return value


def _filter(step: Step, items: list[Any]) -> list[Any]:
    pattern = re.compile(step.get("pattern", ""))
    words = step.get("contains", "")
    kept = []
    for item in items:
        text = _filtered_text(item, step.get("field"))
        if words in text and pattern.search(text):
            kept.append(item)
    return kept


def _filtered_text(item: Any, field: str | None) -> str:
    """What a filter tests. A hit's keys are left out, or `match` would be found in every hit."""
    if field is None and isinstance(item, dict):
        return "\n".join(value for value in item.values() if isinstance(value, str))
    return _field_text(item, field)


def _field_text(item: Any, field: str | None) -> str:
    if field is not None and isinstance(item, dict):
        if field not in item:
            raise ValueError(f"an item has no field '{field}', but {', '.join(item)}")
        item = item[field]
    return item.string() if isinstance(item, Text) else as_string(item)


def _success(value: Any, sub_queries: int) -> dict[str, Any]:
    """What the trace says of a step that worked."""
    report: dict[str, Any] = {"status": "ok", "preview": _preview(value)}
    if isinstance(value, list):
        report["result_count"] = len(value)
    if sub_queries:
        report["sub_queries"] = sub_queries
    return report


def _preview(value: Any) -> str:
    if isinstance(value, list):
        value = [item[:_PREVIEW_CHARS] if isinstance(item, str) else item for item in value[:_PREVIEW_ITEMS]]
    start = helpers.peek(value, 0, _PREVIEW_CHARS + 1)
    return start if len(start) <= _PREVIEW_CHARS else start[:_PREVIEW_CHARS] + "..."
