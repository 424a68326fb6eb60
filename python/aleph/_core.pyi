"""The Rust core. It is private: use `aleph.repl` and the `aleph` command."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from re import Pattern
from typing import Any, Literal, Self, TypeAlias, TypedDict, final, type_check_only

from aleph.repl.helpers.discovery import LogTemplate, Passage
from aleph.repl.helpers.extractors import ExtractedMatch

__all__ = [
    "DEFAULT_SYSTEM_PROMPT",
    "Link",
    "Loop",
    "Repl",
    "Text",
    "__version__",
    "budget_exceeded",
    "main",
    "read_config",
]

__version__: str
DEFAULT_SYSTEM_PROMPT: str

def main() -> int:
    """Run the `aleph` command on `sys.argv`, and return its exit status."""

def budget_exceeded(status: Mapping[str, Any], budget: Mapping[str, Any]) -> str | None:
    """The first limit of a `Budget` that a `BudgetStatus` has passed, in words."""

def read_config(path: str | PathLike[str] | None) -> dict[str, Any]:
    """The fields of `AlephConfig`, from a file or else from the environment. Raises `ValueError`."""

@final
class Text:
    """An immutable, indexed text. Long scans release the GIL and use every core.

    Methods that take a pattern give exactly what `re` gives. Those that match the text as one
    string return `None` when that takes `re` itself.
    """

    def __new__(cls, content: str) -> Self:
        """Index `content` where it lies. A lone surrogate raises `UnicodeEncodeError`."""
    @property
    def base(self) -> int:
        """The number of the first line."""
    @property
    def is_table(self) -> bool: ...
    @property
    def char_count(self) -> int: ...
    @property
    def line_count(self) -> int:
        """Only LF ends a line, and a final LF starts no new one."""
    def labelled(self, base: int, is_table: bool) -> Text:
        """The same text, without a copy, under other labels."""
    def string(self, keep: bool = False) -> str:
        """The whole text. With `keep`, later calls return the same object."""
    def chars(self, start: int, end: int | None) -> str:
        """A Python slice of the characters."""
    def lines(self, start: int, end: int | None) -> str:
        """A Python slice of the lines, joined by LFs."""
    def shown(self, first: int, last: int) -> str:
        """The lines with these numbers, both included, as `grep -n` prints them."""
    def bytes(self, start: int, end: int) -> str:
        """The text between two offsets that `chunk_plan` gave."""
    def chunk_plan(self, max_chars: int) -> list[list[int]]:
        """For each chunk: the start and end of its header, its own start and end, and its line's index."""
    def paths(self) -> list[str]:
        """The files, if the text holds a folder."""
    def file(self, path: str | None) -> Text:
        """One file as a text. Raises `ValueError` if there is no such file, or a folder needs a path."""
    def place(self, line: int) -> tuple[int, str | None, int | str | None]:
        """The number, the file and the page of the line with this index."""
    def pages(self) -> list[int | str]: ...
    def page_text(self, key: str) -> str:
        """One page of a text of one file. Raises `ValueError` if there is no such page."""
    def lines_around(self, line: int, distance: int) -> str:
        """The line with this index and its neighbours in the same file."""
    def stripped_lines(self) -> list[str]: ...
    def non_blank_lines(self) -> list[str]: ...
    def unrepeated_lines(self) -> list[str]: ...
    def sorted_lines(self, reverse: bool, numeric: bool) -> list[str]: ...
    def fields(self, index: int) -> list[str]: ...
    def blank_line_numbers(self) -> list[int]: ...
    def numbered(self, first: int) -> str: ...
    def indented(self, prefix: str) -> str: ...
    def with_single_spaces(self) -> str: ...
    def without_punctuation(self) -> str: ...
    def count_words(self) -> int: ...
    def count_visible_chars(self) -> int: ...
    def count_sentences(self) -> int: ...
    def count_paragraphs(self) -> int: ...
    def vocabulary(self, lowercase: bool) -> list[str]: ...
    def commonest_words(self, limit: int | None, lowercase: bool) -> list[tuple[str, int]]: ...
    def commonest_ngrams(self, length: int, limit: int | None) -> list[tuple[tuple[str, ...], int]]: ...
    def ranked(self, query: str, size: int, overlap: int, count: int) -> list[Passage]: ...
    def templates(self, with_lines: bool) -> list[LogTemplate]: ...
    def page(
        self, re: Pattern[str], query: Mapping[str, Any]
    ) -> tuple[int, list[tuple[int, int]], dict[str, int] | None]:
        """The number of matching lines; for the hits in `query["ranks"]`, the line's index from 0 and,
        in a long line, the bytes before the match; and `{total, later, is_partial}` if matches were counted."""
    def window(self, line: int, lead: int) -> str | None:
        """The part of a long line around a hit of `page`; `None` if the line is short."""
    def matching_lines(self, re: Pattern[str], invert: bool) -> list[str]: ...
    def extract(self, re: Pattern[str], lead: str, line_filter: Pattern[str] | None) -> list[ExtractedMatch]:
        """Every match in every line, with its place, and without `lead` if it starts so.

        With `line_filter`, only the lines that match that are searched.
        """
    def column(self, delimiter: Pattern[str], index: int) -> list[str]: ...
    def count_matches(self, re: Pattern[str]) -> int | None: ...
    def first_match(self, re: Pattern[str]) -> list[int] | None:
        """The start and end of the first match, or an empty list."""
    def find_all(self, re: Pattern[str], groups: Sequence[int], sparingly: bool = False) -> list[Any] | None:
        """These groups of every match: a string for one group, a tuple for several.

        With `sparingly`, it also gives `None` where `re` alone would be quicker.
        """
    def match_starts(self, re: Pattern[str], limit: int | None) -> list[int] | None:
        """Where the first matches start, or `None` where `re` alone would be quicker."""
    def count(self, part: str, limit: int | None) -> int:
        """What `str.count` gives, but it stops at `limit`."""
    def split(self, re: Pattern[str]) -> list[str] | None:
        """The text between the matches. Groups are not included."""
    def replace(self, re: Pattern[str], replacement: str) -> str | None:
        """The text with every match replaced by plain text."""

@final
class Link:
    """A worker's line to the server; `src/sandbox/protocol.rs` defines the messages."""

    @staticmethod
    def to_server() -> Link:
        """Fork off the keeper. Only the worker returns. Call it before any thread starts."""
    def switch_to(self, descriptor: int) -> None:
        """Close the socket, and take over one that `receive` gave."""
    def confine(self, policy: Mapping[str, Any]) -> dict[str, bool]:
        """Confine this process for good, and return what a probe then found enforced."""
    def say_ready(self, protection: Mapping[str, bool] | None) -> None:
        """The first message of a new worker, with what `confine` gave, or of a forked copy, with `None`."""
    def receive(self) -> tuple[dict[str, Any], Any]:
        """The next request, and its attachment: `None`, bytes, a `Text` or a descriptor."""
    def write(self, stream: Literal["stdout", "stderr", "value", "error"], text: str) -> None: ...
    def extract(self, kind: str, source: Text | int) -> str | None:
        """Send a document's text and layout, or return why it cannot be read. A descriptor is closed."""
    def search(self, text: Text, re: Pattern[str], query: Mapping[str, Any]) -> None:
        """Send the hits, as the value of a job."""
    def end_job(self, ending: str) -> None: ...
    def send(self, event: Mapping[str, Any], argument: str = "") -> None: ...
    def ask(self, event: Mapping[str, Any], argument: str) -> tuple[dict[str, Any], Any]:
        """`send`, then `receive`, with no signal handler between them."""

@type_check_only
class Outcome(TypedDict):
    stdout: Text
    stderr: Text
    value: str | None
    value_was_cut: bool
    updated: list[str]
    notices: list[str]
    error: str | None
    was_refused: bool
    lost: list[str]
    lost_everything: bool
    seconds: float

@type_check_only
class Request(TypedDict):
    """A task with its slice, or else a conversation."""

    task: str
    slice: str | None
    conversation: list[dict[str, str]]
    model: str | None
    temperature: float | None
    max_tokens: int | None

# The reply, the tokens in and out, and the cost. Without tokens, they are estimated.
_Backend: TypeAlias = Callable[[Request], tuple[str, int, int, float | None]]
_Part: TypeAlias = str | PathLike[str]

@final
class Loop:
    """Runs of the loop that share a cache. `config` has fields of `AlephConfig`. Calls release the GIL."""

    def __new__(cls) -> Self: ...
    def solve(
        self,
        question: str,
        data: _Part | Sequence[tuple[str, _Part]],
        *,
        shape: tuple[str, bytes] | None,
        config: Mapping[str, Any],
        options: Mapping[str, Any],
        function: _Backend | None,
        is_cancelled: Callable[[], bool],
    ) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """The fields of the response, and of each step. Data that cannot be loaded raises."""
    def converse(
        self,
        messages: Sequence[Mapping[str, str]],
        *,
        max_tokens: int,
        stop_sequences: Sequence[str],
        config: Mapping[str, Any],
        options: Mapping[str, Any],
        is_cancelled: Callable[[], bool],
    ) -> tuple[str, int, int, float]:
        """One reply, its tokens in and out, and its cost."""

@final
class Repl:
    """One context and its sandbox. No process starts until the first action."""

    def __new__(cls, text: str, context_name: str) -> Self: ...
    def load(
        self,
        data: _Part | Sequence[tuple[str, _Part]],
        shape: tuple[str, bytes] | None,
        is_cancelled: Callable[[], bool],
    ) -> list[str]:
        """Load what `aleph._contexts.prepare` gives in place of the text, and return the load's notices."""
    def set_line_number_base(self, base: int) -> None: ...
    def inject_sub_query(self, function: _Backend, budget: Mapping[str, Any]) -> None:
        """Answer sub-queries with `function`, called on many threads at once."""
    def act(
        self,
        action: Mapping[str, str],
        attachment: bytes | None,
        *,
        rules: Mapping[str, Any],
        timeout: float,
        functions: Callable[[str, str], bytes],
        is_cancelled: Callable[[], bool],
    ) -> Outcome:
        """Run one action without the GIL. A `timeout` in seconds of 0 or less is off.

        Raises `RuntimeError` if the sandbox cannot start, and `KeyboardInterrupt` on Ctrl-C.
        """
    def close(self) -> None: ...
