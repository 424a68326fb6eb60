"""A module of the core uses only those below it."""

import re
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"

# From the top.
LAYERS = """
    bindings cli mcp setup session rlm llm remote actions sandbox analysis ingest store text
    workspace process confine config logging json net task wording
""".split()


def modules_used_by(code):
    """The top-level modules after `crate::`, also in `use crate::{a, b::c}`."""
    code = re.sub(r"//.*", "", code)
    used = set(re.findall(r"\bcrate::(\w+)", code))
    for group in re.findall(r"\bcrate::\{([^;]*)\};", code):
        used.update(re.findall(r"(?:^|,)\s*(\w+)", re.sub(r"\{[^{}]*\}", "", group)))
    return used


def files_of(module):
    return [*SOURCE.glob(f"{module}.rs"), *SOURCE.glob(f"{module}/**/*.rs")]


def test_uses_are_found_in_every_form():
    assert modules_used_by("use crate::{a, b::{c, d}};\nlet x = crate::e::f(); // crate::g") == {"a", "b", "e"}


def test_every_module_has_a_layer():
    assert {path.stem for path in SOURCE.iterdir()} == {"lib", *LAYERS}


def test_no_module_uses_one_above_it():
    upward = [
        f"{file.relative_to(SOURCE)} uses {used}"
        for place, module in enumerate(LAYERS)
        for file in files_of(module)
        for used in modules_used_by(file.read_text()) & set(LAYERS[:place])
    ]
    assert upward == []


def test_platform_code_stays_behind_its_seam():
    platform_code = re.compile(r'target_os|"/proc\b|inotify|landlock::')
    behind_the_seam = {"process", "confine", "workspace", "config"}
    outside = [
        str(file.relative_to(SOURCE))
        for module in set(LAYERS) - behind_the_seam
        for file in files_of(module)
        if platform_code.search(re.sub(r"//.*", "", file.read_text()))
    ]
    assert outside == []
