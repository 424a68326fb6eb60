"""A trace in a real browser."""

import os
import re
import shutil
import subprocess

from conftest import TOOLCHAINS
from support.model_server import cell


def test_a_browser_draws_the_trace(aleph, model, workspace, tmp_path):
    markup = "</script><img src=x onerror=\"document.title='owned'\"><!-- SPANS"

    def script(request):
        if request.question is None:
            return markup
        if request.question == "child":
            return cell("FINAL(sub_query('p', ctx))")
        return cell("print(sub_aleph('child', 'x').answer); cite('needle')") if request.turn == 1 else "FINAL(found)"

    model.script = script
    done = aleph("run", markup, "--context", "hay\nneedle", "--trace", "t.html", env=model.variables())
    assert done.returncode == 0
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    browser = [shutil.which("chromium", path=TOOLCHAINS["PATH"]), *flags.split(), f"--user-data-dir={tmp_path}/profile"]
    env = {**os.environ, **TOOLCHAINS}
    page = subprocess.run(
        [*browser, (workspace / "t.html").as_uri()], env=env, capture_output=True, text=True, timeout=90
    ).stdout
    drawn = page[page.index("<main>") : page.index("</main>")]
    assert " ".join(re.findall(r'<details class="(\w+)"', drawn)) == "turn cell run turn cell sub_queries turn"
    assert "<b>line 2</b> <code>needle</code>" in drawn
    assert "<h1>&lt;/script&gt;&lt;img" in drawn
    assert "<img" not in drawn
    assert len(re.findall(r'class="bar" style="left: [\d.]+%; width: [\d.]+%', drawn)) == 7
    assert "http" not in (workspace / "t.html").read_text().replace("http-equiv", "").replace(model.origin, "")
