//! Judging from a command line what it may do to files. Whatever is not known to be harmless may write any.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileUse {
    Nothing,
    Reads,
    Writes,
}

const FILELESS_PROGRAMS: &[&str] = &["sleep", "echo", "printf", "true", "false", "pwd", "seq", "exit", "tr"];
const READING_PROGRAMS: &[&str] = &[
    "cat",
    "head",
    "tail",
    "ls",
    "wc",
    "grep",
    "egrep",
    "fgrep",
    "rg",
    "cut",
    "nl",
    "stat",
    "du",
    "diff",
    "cmp",
    "jq",
    "date",
    "test",
    "cd",
    "which",
    "md5sum",
    "sha1sum",
    "sha256sum",
];
const READING_GIT_COMMANDS: &[&str] = &["status", "log", "show", "diff", "blame", "ls-files", "rev-parse"];
/// With these, one of the programs above writes a file or starts another program.
const WRITING_OPTIONS: &[&str] = &["--output", "--pre=", "--pre "];
const HARMLESS_REDIRECTS: &[&str] = &["2>&1", ">&2", ">/dev/null", "> /dev/null"];

pub fn file_use(line: &str, uses_shell: bool) -> FileUse {
    if WRITING_OPTIONS.iter().any(|option| line.contains(option)) {
        return FileUse::Writes;
    }
    if !uses_shell {
        return use_by_program(line);
    }
    let script = HARMLESS_REDIRECTS.iter().fold(line.to_owned(), |script, redirect| script.replace(redirect, " "));
    if script.contains(['>', '(', '`']) {
        return FileUse::Writes;
    }
    let use_by_shell = if script.contains(['<', '*', '?', '[']) { FileUse::Reads } else { FileUse::Nothing };
    // A separator inside quotes gives a piece that is no known program, which errs on the safe side.
    script.split([';', '|', '&', '\n']).map(use_by_program).fold(use_by_shell, FileUse::max)
}

fn use_by_program(command: &str) -> FileUse {
    let mut words = command.split_whitespace();
    match (words.next(), words.next()) {
        (None, _) => FileUse::Nothing,
        (Some(program), _) if FILELESS_PROGRAMS.contains(&program) => FileUse::Nothing,
        (Some(program), _) if READING_PROGRAMS.contains(&program) => FileUse::Reads,
        (Some("git"), Some(command)) if READING_GIT_COMMANDS.contains(&command) => FileUse::Reads,
        _ => FileUse::Writes,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_does_the_most_that_any_of_its_commands_does() {
        for (script, expected) in [
            ("sleep 1; echo done 2>&1", FileUse::Nothing),
            ("echo *", FileUse::Reads),
            ("git log | head -3", FileUse::Reads),
            ("git diff --output=a", FileUse::Writes),
            ("git commit", FileUse::Writes),
            ("echo a > b", FileUse::Writes),
            ("echo $(rm a)", FileUse::Writes),
            ("cat a && make", FileUse::Writes),
            ("./cat a", FileUse::Writes),
        ] {
            assert_eq!(file_use(script, true), expected, "{script}");
        }
    }
}
