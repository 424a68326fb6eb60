"""What the reply must say about a cell's calls."""

_LISTED_SEARCHES = 20


class Notices:
    """Each is given once. A loop may cap thousands of searches, so those share one notice."""

    def __init__(self) -> None:
        # These dicts are sets that keep their order.
        self._texts: dict[str, None] = {}
        self._capped_sizes: dict[str, None] = {}
        self._unlisted_searches = 0

    def add(self, text: str) -> None:
        self._texts[text] = None

    def add_capped_search(self, returned: int, total: int) -> None:
        size = f"{returned:,} of {total:,}"
        if size in self._capped_sizes or len(self._capped_sizes) < _LISTED_SEARCHES:
            self._capped_sizes[size] = None
        else:
            self._unlisted_searches += 1

    def add_match_count(self, matches: int, is_partial: bool) -> None:
        count = f"at least {matches:,}" if is_partial else f"{matches:,}"
        self.add(f"search(): the matching lines hold {count} matches; offset=0 pages through long lines")

    def clear(self) -> None:
        self._texts.clear()
        self._capped_sizes.clear()
        self._unlisted_searches = 0

    def all(self) -> list[str]:
        if not self._capped_sizes:
            return list(self._texts)
        return [self._capped_searches(), *self._texts]

    def _capped_searches(self) -> str:
        notice = f"search() returned {'; '.join(self._capped_sizes)} matching lines"
        if self._unlisted_searches:
            notice += f", and was capped in {self._unlisted_searches:,} more calls"
        return notice + "; see .total, or pass max_results=None"
