//! Finding a project's test runner, and reading its counts and failures.
//!
//! A `Framework` knows how its tests are run, and gives a `Summary` of their output.

use std::fs;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};
use serde::Serialize;

use super::ActionError;
use super::command::{Finished, Runner};
use crate::wording::clipped;
use crate::workspace::Checked;

const MAX_FAILURES: usize = 20;
const MAX_FAILURE_CHARS: usize = 200;
/// `3 passed`; or `# pass 3` and `--- PASS:`, which counts as one.
const COUNT: &str = concat!(
    r"(?i)(?<number_before>\d+) (?<word_after>x?pass|x?fail|error|skip|ignored|pending)",
    r"|(?:^\W+|--- )(?<word_before>pass|fail|cancel|skip)\w*:? ?(?<number_after>\d*)",
);
/// Above this heading of pytest's, a test's log lines can look like failures.
const PYTEST_FAILURE_LIST: &str = "= short test summary info =";

pub struct Framework {
    pub name: &'static str,
    /// Any of these files in the folder marks a project of this kind.
    markers: &'static [&'static str],
    command: &'static str,
    /// Matches the lines that hold counts.
    summary: &'static str,
    /// Its first group that matches is a failed test.
    failure: &'static str,
}

const FRAMEWORKS: [Framework; 4] = [
    Framework {
        name: "pytest",
        markers: &["pytest.ini", "conftest.py", "tox.ini", "pyproject.toml", "setup.py", "setup.cfg"],
        command: "-m pytest --verbosity=0 --no-header -rfE --color=no",
        summary: r"(?m)^[= ]*(?:\d+ \w+,? )+in [\d.]+s.*\s*\z",
        failure: r"(?m)^(?:FAILED|ERROR) (.+)",
    },
    Framework {
        name: "cargo",
        markers: &["Cargo.toml"],
        command: "cargo test --no-fail-fast --color never",
        summary: r"(?m)^test result: .*",
        failure: r"(?m)^(?:test )?(.+) (?:\.\.\.|---) FAILED$",
    },
    Framework {
        name: "go",
        markers: &["go.mod"],
        command: "go test -v",
        summary: r"(?m)(?:^|\S)--- (?:PASS|FAIL|SKIP): ",
        failure: r"(?m)--- FAIL: (\S+)|^FAIL\t(.+ \[\w+ failed\])",
    },
    Framework {
        name: "npm",
        markers: &["package.json"],
        command: "npm test --",
        // Node's own runner; Jest and Vitest; Mocha.
        summary: concat!(
            r"(?m)^[#ℹ] (?:pass|fail|cancelled|skipped) \d+",
            r"|^\s*Tests:?\s+\d.*",
            r"|^\s*\d+ (?:passing|failing|pending)",
        ),
        failure: r"(?m)^\s*(?:not ok \d+ -|✖|●|FAIL) +(.*[^:\n])$",
    },
];

/// The counts are `None` if the output has none, as after a build error.
#[derive(Default, Serialize)]
pub struct Summary {
    pub passed: Option<usize>,
    pub failed: Option<usize>,
    pub skipped: Option<usize>,
    /// The first few.
    pub failures: Vec<String>,
}

impl Summary {
    /// `count` is a match of `COUNT`.
    fn add(&mut self, count: &Captures<'_>) {
        let either = |first, second| count.name(first).or(count.name(second)).map_or("", |part| part.as_str());
        let number = either("number_before", "number_after").parse().unwrap_or(1);
        let passed = self.passed.get_or_insert(0);
        let failed = self.failed.get_or_insert(0);
        let skipped = self.skipped.get_or_insert(0);
        let total = match either("word_after", "word_before").to_lowercase().as_str() {
            "pass" | "xpass" => passed,
            "fail" | "error" | "cancel" => failed,
            _ => skipped,
        };
        *total = total.saturating_add(number);
    }
}

/// The framework of this name, or else those that the project in `folder` uses: at least one, the likeliest first.
pub fn choose(name: &str, folder: &Path) -> Result<Vec<&'static Framework>, ActionError> {
    if let Some(named) = FRAMEWORKS.iter().find(|known| known.name == name) {
        return Ok(vec![named]);
    }
    let detected = detect(folder);
    if detected.is_empty() { Err(ActionError::NoTestFramework) } else { Ok(detected) }
}

fn detect(folder: &Path) -> Vec<&'static Framework> {
    let has_python_tests = ["", "tests", "test"].iter().any(|inner| holds_python_tests(&folder.join(inner)));
    let mut found = Vec::new();
    for framework in &FRAMEWORKS {
        let is_marked = framework.markers.iter().any(|marker| folder.join(marker).exists());
        if is_marked || (framework.is_pytest() && has_python_tests) {
            found.push(framework);
        }
    }
    // A pyproject.toml may only configure a tool.
    found.sort_by_key(|framework| framework.is_pytest() && !has_python_tests);
    found
}

fn holds_python_tests(folder: &Path) -> bool {
    let is_test = |name: &str| name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"));
    let Ok(entries) = fs::read_dir(folder) else { return false };
    entries.flatten().any(|entry| is_test(&entry.file_name().to_string_lossy()))
}

impl Framework {
    pub fn argv(&self, runner: &Runner<'_>, cwd: &Checked, arguments: Vec<String>) -> Vec<String> {
        let arguments = split_if_one_line(arguments);
        let mut argv = Vec::new();
        if self.is_pytest() {
            argv.push(python_for(runner, cwd).to_string_lossy().into_owned());
        }
        argv.extend(self.command.split(' ').map(str::to_owned));
        if self.name == "go" && !names_go_package(&arguments) {
            argv.push("./...".into());
        }
        argv.extend(arguments);
        argv
    }

    pub fn summarize(&self, finished: &Finished) -> Result<Summary, ActionError> {
        let summary_line = Regex::new(self.summary)?;
        let failure = Regex::new(self.failure)?;
        let count = Regex::new(COUNT)?;
        let mut summary = Summary::default();
        for output in [finished.stdout.as_str(), finished.stderr.as_str()] {
            for found in summary_line.find_iter(output).flat_map(|line| count.captures_iter(line.as_str())) {
                summary.add(&found);
            }
            let listing = output.rsplit_once(PYTEST_FAILURE_LIST).map_or(output, |(_, listing)| listing);
            let names = failure.captures_iter(listing).filter_map(|found| found.get(1).or(found.get(2)));
            summary.failures.extend(names.take(MAX_FAILURES).map(|name| clipped(name.as_str(), MAX_FAILURE_CHARS)));
        }
        Ok(summary)
    }

    fn is_pytest(&self) -> bool {
        self.name == "pytest"
    }
}

/// Models often send arguments as one string, such as `-k slow`.
fn split_if_one_line(arguments: Vec<String>) -> Vec<String> {
    match &arguments[..] {
        [line] if line.starts_with('-') || line.contains(" -") => shlex::split(line).unwrap_or(arguments),
        _ => arguments,
    }
}

fn names_go_package(arguments: &[String]) -> bool {
    let starts_with_a_name = arguments.first().is_some_and(|first| !first.starts_with('-'));
    starts_with_a_name || arguments.iter().any(|argument| argument.starts_with('.'))
}

/// The project's own environment, else the active one, else an interpreter that has pytest.
fn python_for(runner: &Runner<'_>, cwd: &Checked) -> PathBuf {
    let env = &runner.settings.env;
    let folders = cwd.path.ancestors().take_while(|folder| folder.starts_with(&cwd.scope));
    let own_environments = folders.flat_map(|folder| [".venv", "venv", "env"].map(|name| folder.join(name)));
    for environment in own_environments.chain(env.path("VIRTUAL_ENV")) {
        let python = environment.join("bin/python");
        if python.exists() {
            return python;
        }
    }
    let host_has_pytest = runner.python.site_packages.iter().any(|packages| packages.join("pytest").is_dir());
    if !host_has_pytest && let Some(python) = env.program("python3") {
        return python;
    }
    runner.python.executable.clone()
}
