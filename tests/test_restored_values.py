"""A restored value behaves as it did, or is named as not restored."""

import os

import pytest

# Each has a cell, and an expression that must give the same before and after a restart.
CASES = {
    "module methods": (
        "import random, numpy as np\nfrom random import sample, random as draw\nfrom numpy.random import rand",
        "random.seed(0), np.random.seed(0), sample(range(1000), 3), draw(), rand()",
    ),
    "module objects": (
        "import dataclasses, mpmath\nfrom mpmath import mp, sin, pi\nheld = [dataclasses.MISSING]\nmp.dps = 40",
        "held[0] is dataclasses.MISSING, mp is mpmath.mp, sin(1), +pi",
    ),
    "decimal": (
        "import decimal\nc = decimal.getcontext()\nc.prec = 50\nc.traps[decimal.DivisionByZero] = False",
        "decimal.Decimal(1) / 3, decimal.Decimal(1) / 0, c is decimal.getcontext()",
    ),
    "csv and calendar": (
        "import csv, calendar\ncsv.register_dialect('bars', delimiter='|')\ncsv.field_size_limit(99)\n"
        "calendar.setfirstweekday(6)",
        "list(csv.reader(['a|b'], 'bars')), csv.field_size_limit(), calendar.firstweekday()",
    ),
    "numpy and pandas": (
        "import numpy as np, pandas as pd\nnp.random.seed(1)\nnp.set_printoptions(precision=2)\n"
        "np.seterr(all='raise')\npd.set_option('display.max_rows', 7)\n"
        "pd.options.display.float_format = lambda x: f'<{x}>'",
        "np.random.get_state()[1][:2], np.ones(1) / 3, np.geterr(), pd.options.display.max_rows, str(pd.Series([.5]))",
    ),
    "enums": (
        "import enum\nclass L(enum.Enum):\n WARN = (30, 'w')\n WARNING = (30, 'w')\n def __init__(s, n, c): s.n = n\n"
        "class P(enum.Flag):\n R = 1\n W = 2\n RW = 3\n"
        "class C(int, enum.Enum):\n A = (1, 'one')\n def __new__(k, n, label):\n"
        "  s = int.__new__(k, n)\n  s._value_ = n\n  s.label = label\n  return s\nlevel = L.WARN",
        "level.n, L['WARNING'] is level, list(L), P['RW'], P.R | P.W, list(P), C(1).label, C.A + 1",
    ),
    "exceptions": (
        "class Bad(ValueError):\n def __init__(s, n):\n  super().__init__(f'bad line {n}')\n  s.n = n\n"
        "class Gone(OSError):\n __slots__ = ('tries',)\n def __init__(s, *, path):\n"
        "  super().__init__(2, 'gone', path)\n  s.tries = 3\nbad = Bad(3)\ngone = Gone(path='a')",
        "str(bad), bad.n, str(gone), gone.errno, gone.tries",
    ),
    "views": (
        "import collections, types\nd = {'a': 1}\no = collections.OrderedDict(d)\n"
        "views = [d.keys(), d.values(), d.items(), o.items(), types.MappingProxyType(d)]",
        "d.update(b=2), o.update(b=2), [list(view) for view in views], d.pop('b'), o.pop('b')",
    ),
}
ENDLESS = {
    "loop": "class H:\n def __getstate__(s):\n  while 1: pass\nendless = H()",
    "bare except": "def spin():\n while 1: pass\n"
    "class H:\n def __getstate__(s):\n  while 1:\n   try: spin()\n   except: pass\nendless = H()",
    "iterator": "class H(list):\n def __iter__(s):\n  while 1: yield 1\nendless = H([1])",
    "output": "import itertools\nclass H:\n def __reduce__(s): return list, (), None, itertools.repeat(.5)\n"
    "endless = H()",
}


@pytest.fixture
def restarted(wire):
    def start():
        client = wire("--enable-actions", "--unrestricted", env=dict(os.environ))
        client.initialize()
        return client

    def restarted(code, expression):
        """The replies to the expression before and after a restart."""
        client = start()
        client.call("load_context", content="a")
        assert "Traceback" not in client.call("exec_python", code=code)
        before = client.call("exec_python", code=expression)
        assert "Traceback" not in before
        client.process.stdin.close()
        assert client.process.wait(100) == 0
        return before, start().call("exec_python", code=expression)

    return restarted


@pytest.mark.parametrize("case", CASES)
def test_a_value_behaves_the_same(restarted, case):
    before, after = restarted(*CASES[case])
    assert after.splitlines()[0] == before.splitlines()[0]


@pytest.mark.parametrize("case", ENDLESS)
def test_an_endless_pickle_is_named_and_the_rest_is_saved(restarted, case):
    _, after = restarted(f"first = 1\n{ENDLESS[case]}\nlast = lambda: 2", "first + last()")
    assert after.startswith("3")
    assert "endless = H(" in after


def test_a_large_value_is_not_taken_for_an_endless_one(restarted):
    code = "class Box: pass\nbox = Box()\nbox.items = [.5] * 12_000_000"
    _, after = restarted(code, "len(box.items)")
    assert after.startswith("12000000")


def test_settings_that_cannot_be_saved_are_named(restarted):
    code = "import numpy as np\nnp.set_printoptions(formatter={'all': (x for x in ()).send})"
    _, after = restarted(code, "np.pi")
    assert "the settings of numpy" in after


def test_an_enum_whose_members_differ_from_their_values_is_named(restarted):
    code = (
        "import enum\nclass Odd(str, enum.Enum):\n A = ('text', 'value')\n def __new__(k, text, value):\n"
        "  s = str.__new__(k, text)\n  s._value_ = value\n  return s"
    )
    _, after = restarted(code, "1")
    assert "make them again: Odd" in after
