"""`python -m aleph` is the `aleph` command."""

from aleph._core import main

raise SystemExit(main())
