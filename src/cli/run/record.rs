//! Where the steps of a run go: to the terminal, and to the files that `--trace` names.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indicatif::ProgressBar;
use parking_lot::Mutex;

use crate::cli::output::for_terminal;
use crate::cli::{CommandError, progress};
use crate::rlm::trace::{Span, Step, Trace};
use crate::wording::{clipped, counted, grouped};

// How much of a reply or a result the terminal shows.
const SHOWN_LINES: usize = 6;
const SHOWN_LINE_CHARS: usize = 110;

pub struct Record {
    pub trace: Arc<Trace>,
    pub bar: ProgressBar,
    pages: Vec<TraceFile>,
    log_failure: Arc<Mutex<Option<CommandError>>>,
}

impl Record {
    /// The files are made now, so that a bad path is refused before anything is paid for.
    pub fn new(paths: &[PathBuf], inputs: &[PathBuf]) -> Result<Self, CommandError> {
        let mut pages = Vec::new();
        let mut logs = Vec::new();
        for path in paths {
            match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
                Some("html" | "htm") => pages.push(TraceFile::create(path, inputs)?),
                Some("jsonl") => logs.push(TraceFile::create(path, inputs)?),
                _ => return Err(CommandError::TraceSuffix(path.clone())),
            }
        }
        let bar = progress::bar();
        let log_failure = Arc::<Mutex<_>>::default();
        let trace = Trace::new({
            let bar = bar.clone();
            let log_failure = log_failure.clone();
            move |span| {
                if !bar.is_hidden() {
                    bar.println(describe(span));
                }
                for log in &logs {
                    if let Err(cause) = log.append(span) {
                        *log_failure.lock() = Some(log.unwritten(cause));
                    }
                }
            }
        });
        Ok(Self { trace: Arc::new(trace), bar, pages, log_failure })
    }

    /// Draws every page anew, and fails if any part of a trace could not be written.
    pub fn save(&self) -> Result<(), CommandError> {
        let mut failure = None;
        for page in &self.pages {
            if let Err(cause) = page.file.write_all_at(self.trace.page().as_bytes(), 0) {
                failure.get_or_insert(page.unwritten(cause));
            }
        }
        failure.or(self.log_failure.lock().take()).map_or(Ok(()), Err)
    }
}

struct TraceFile {
    path: PathBuf,
    file: File,
}

impl TraceFile {
    fn create(path: &Path, inputs: &[PathBuf]) -> Result<Self, CommandError> {
        let path = path.to_owned();
        if inputs.iter().any(|input| is_same_file(input, &path)) {
            return Err(CommandError::TraceIsInput(path));
        }
        match File::create(&path) {
            Ok(file) => Ok(Self { path, file }),
            Err(cause) => Err(CommandError::UncreatedTrace { path, cause }),
        }
    }

    fn append(&self, span: &Span) -> io::Result<()> {
        let line = serde_json::to_string(span)? + "\n";
        (&self.file).write_all(line.as_bytes())
    }

    fn unwritten(&self, cause: io::Error) -> CommandError {
        CommandError::UnwrittenTrace { path: self.path.clone(), cause }
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    match (one.metadata(), other.metadata()) {
        (Ok(one), Ok(other)) => one.dev() == other.dev() && one.ino() == other.ino(),
        _ => false,
    }
}

fn describe(span: &Span) -> String {
    let indent = "    ".repeat(span.place.depth);
    let mut description = format!("{indent}{} ({:.1} s)", heading(span), span.end - span.place.start);
    let (mark, text) = match &span.step {
        Step::Turn { reply, error, .. } => ('│', error.as_ref().unwrap_or(reply).as_str()),
        Step::Cell { result, .. } => {
            let exception = result.error.as_deref().and_then(|error| error.lines().last());
            ('>', exception.or(result.result()).unwrap_or_default())
        }
        Step::SubQueries { .. } | Step::Run { .. } => return description,
    };
    for line in first_lines(text) {
        description += &format!("\n{indent}  {mark} {}", for_terminal(&clipped(line, SHOWN_LINE_CHARS)));
    }
    description
}

fn heading(span: &Span) -> String {
    let tokens = format!("{} tokens in, {} out", grouped(span.input_tokens), grouped(span.output_tokens));
    match &span.step {
        Step::Turn { number, .. } => format!("turn {number}, {tokens}"),
        Step::Cell { result, .. } if result.error.is_some() => "cell failed".to_owned(),
        Step::Cell { .. } => "cell".to_owned(),
        Step::SubQueries { count, failed, cached, .. } => {
            format!("{count} sub-queries, {cached} cached, {failed} failed, {tokens}")
        }
        Step::Run { response, .. } => {
            let cost = span.cost_usd.map_or(String::new(), |cost| format!(", ${cost:.4}"));
            let ending = if response.success { "done" } else { "stopped" };
            format!("{ending}: {}, {tokens}{cost}", counted(span.calls, "model call"))
        }
    }
}

/// Without blank lines and code fences.
fn first_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<&str> =
        text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("```")).collect();
    if lines.len() > SHOWN_LINES {
        lines.truncate(SHOWN_LINES);
        lines.push("…");
    }
    lines
}
