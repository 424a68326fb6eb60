"""run_tests with npm and go."""

from pathlib import Path

import pytest

from support.trees import write

PROJECTS = {
    "npm": {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "a.test.js": "const t = require('node:test');t('good', () => {}); t('bad', () => { throw 1 }); t.skip('later')",
    },
    "go": {
        "go.mod": "module a\n",
        "a_test.go": 'package a\nimport "testing"\nfunc TestGood(t *testing.T) {}\n'
        "func Test_bad(t *testing.T) { t.Fail() }\nfunc TestLater(t *testing.T) { t.Skip() }\n",
    },
}


@pytest.mark.parametrize("runner", PROJECTS)
def test_a_runner_is_detected_and_counted(working, workspace, runner):
    write(workspace, PROJECTS[runner])
    write(Path.home(), {".npmrc": "fund=false\n"})
    result = working().json("run_tests", timeout_seconds=55)
    assert [result[key] for key in ("runner", "passed", "failed", "skipped")] == [runner, 1, 1, 1], result
    assert "bad" in result["failures"][0]
