"""Aleph: a working memory of gigabytes for language models."""

from aleph._core import __version__

__all__ = ["__version__"]
