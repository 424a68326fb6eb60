//! `aleph run` and `aleph shell`: the loop, with a model of the user's own.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use serde_json::json;

use super::record::Record;
use super::{for_terminal, progress, tell};
use crate::config::values::{self, Format};
use crate::config::{Flags, ProviderOptions, RunConfig};
use crate::rlm::{History, Response, StopKind};
use crate::session::{DEFAULT_ID, Error, Input, LoadOptions, Session, Solver};
use crate::task::Task;

const DATA: &str = "Data";
const MODEL: &str = "Model";
const BUDGET: &str = "Budget, with --max-sub-queries [default: 100]";
const OUTPUT: &str = "Output";

static INTERRUPTED: AtomicI32 = AtomicI32::new(0);

#[derive(clap::Args)]
pub struct Options {
    /// A file, folder or glob to ask about; may be repeated
    #[arg(long, short = 'f', value_name = "PATH", group = "data", help_heading = DATA)]
    context_file: Vec<PathBuf>,
    /// The data itself
    #[arg(long, value_name = "TEXT", group = "data", allow_hyphen_values = true, help_heading = DATA)]
    context: Option<String>,
    /// Read the data from standard input
    #[arg(long, group = "data", help_heading = DATA)]
    context_stdin: bool,
    /// With json or jsonl, ctx is the parsed value
    #[arg(long, value_name = "FORMAT", ignore_case = true, default_value_t, help_heading = DATA)]
    context_format: Format,
    /// The files' encoding, if it is not UTF-8 and they have no byte order mark
    #[arg(long, help_heading = DATA)]
    encoding: Option<String>,
    /// The variable that holds the data [default: ctx]
    #[arg(long, value_name = "NAME", help_heading = DATA)]
    context_var: Option<String>,

    /// anthropic, openai, cli or llamacpp [default: the sub-query backend]
    #[arg(long, help_heading = MODEL)]
    provider: Option<String>,
    /// The model that writes the cells
    #[arg(long, help_heading = MODEL)]
    model: Option<String>,
    /// The model for sub-queries [default: --model]
    #[arg(long, value_name = "MODEL", help_heading = MODEL)]
    sub_model: Option<String>,
    /// Other users can see a command line, so prefer ALEPH_API_KEY
    #[arg(long, value_name = "KEY", help_heading = MODEL)]
    api_key: Option<String>,
    /// Where the provider is [default: its maker's]
    #[arg(long, value_name = "URL", help_heading = MODEL)]
    base_url: Option<String>,
    /// Sent only if given
    #[arg(long, help_heading = MODEL)]
    temperature: Option<f64>,
    /// Instead of the built-in one
    #[arg(long, value_name = "TEXT", help_heading = MODEL)]
    system_prompt: Option<String>,
    /// A JSON or YAML file with the fields of AlephConfig, instead of the variables
    #[arg(long, value_name = "PATH", help_heading = MODEL)]
    config: Option<PathBuf>,
    /// Ask a repeated sub-query again
    #[arg(long, help_heading = MODEL)]
    no_cache: bool,

    /// Turns, over all depths [default: 100]
    #[arg(long, value_name = "COUNT", value_parser = values::count, help_heading = BUDGET)]
    max_iterations: Option<usize>,
    /// Levels of sub-queries and nested runs [default: 2]
    #[arg(long, value_name = "COUNT", value_parser = values::count, help_heading = BUDGET)]
    max_depth: Option<usize>,
    /// Tokens in and out [default: no limit]
    #[arg(long, value_name = "COUNT", value_parser = values::count, help_heading = BUDGET)]
    max_tokens: Option<usize>,
    /// For one question [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds, help_heading = BUDGET)]
    max_wall_time: Option<Duration>,

    /// Print the response as one line of JSON
    #[arg(long, help_heading = OUTPUT)]
    json: bool,
    /// Add every step to the JSON
    #[arg(long, help_heading = OUTPUT)]
    include_trajectory: bool,
    /// Leave the trajectory empty
    #[arg(long, help_heading = OUTPUT)]
    no_trajectory: bool,
    /// Record the run as FILE.jsonl, or draw it as FILE.html; may be repeated
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    trace: Vec<PathBuf>,
}

struct Conversation<'a> {
    options: &'a Options,
    session: &'a Session,
    solver: Arc<Solver>,
    record: Record,
    history: History,
}

impl Options {
    pub fn run(&self, question: &str, session: &Session, flags: &Flags) -> Result<i32, Error> {
        let asked = match question.trim() {
            "" => Err(Error::Refused("The question is empty.".into())),
            _ if !self.has_data(flags)
                && !io::stdin().is_terminal()
                && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0) =>
            {
                Err(Error::Refused("There is input on stdin, but no data was named. Add --context-stdin.".into()))
            }
            _ => self.begin(session, flags).and_then(|mut conversation| conversation.ask(question)),
        };
        asked.or_else(|error| self.refuse(question, &error))
    }

    pub fn shell(&self, session: &Session, flags: &Flags) -> Result<i32, Error> {
        if self.context_stdin {
            return Err(Error::Refused(
                "The shell reads its questions from standard input. Use --context-file.".into(),
            ));
        }
        let mut conversation = match self.begin(session, flags) {
            Ok(conversation) => conversation,
            Err(error) => return self.refuse("", &error),
        };
        let (mut status, mut line) = (0, Vec::new());
        loop {
            if io::stdin().is_terminal() {
                let _ = write!(io::stderr(), "aleph> ");
            }
            line.clear();
            let is_over = io::BufRead::read_until(&mut io::stdin().lock(), b'\n', &mut line)? == 0;
            match encoding_rs::UTF_8.decode(&line).0.trim() {
                "exit" | "quit" => return Ok(status),
                "" if is_over => return Ok(status),
                "" => {}
                question => status = status.max(conversation.ask(question)?.min(1)),
            }
            if let signal @ (libc::SIGTERM | libc::SIGHUP) = INTERRUPTED.load(Ordering::Relaxed) {
                return Ok(128 + signal);
            }
        }
    }

    fn has_data(&self, flags: &Flags) -> bool {
        self.context_stdin || self.context.is_some() || !self.context_file.is_empty() || !flags.load.is_empty()
    }

    /// A run that could not begin fails like any other, so that a script reads one kind of output.
    fn refuse(&self, question: &str, error: &Error) -> Result<i32, Error> {
        let response = Response { error: Some(error.to_string()), ..Response::default() };
        self.print(&Response { error_type: Some(StopKind::CliError), ..response }, question, None);
        Ok(1)
    }

    fn config(&self, session: &Session, flags: &Flags) -> Result<RunConfig, Error> {
        let settings = session.settings();
        let mut config = self.config.as_deref().map_or_else(|| Ok(settings.run.clone()), RunConfig::from_file)?;
        self.provider.iter().for_each(|provider| config.choose(provider));
        let config = RunConfig {
            root_model: self.model.clone().or(config.root_model),
            sub_model: self.sub_model.clone().or(config.sub_model),
            api_key: self.api_key.clone().or(config.api_key),
            base_url: self.base_url.clone().or(config.base_url),
            temperature: self.temperature.or(config.temperature),
            system_prompt: self.system_prompt.clone().or(config.system_prompt),
            context_var_name: self.context_var.clone().unwrap_or(config.context_var_name),
            max_iterations: self.max_iterations.or(config.max_iterations),
            max_depth: self.max_depth.or(config.max_depth),
            max_tokens: self.max_tokens.or(config.max_tokens),
            max_sub_queries: flags.max_sub_queries.or(config.max_sub_queries),
            max_wall_time_seconds: self.max_wall_time.map(|time| time.as_secs_f64()).or(config.max_wall_time_seconds),
            sandbox_timeout_seconds: config.sandbox_timeout_seconds.filter(|_| flags.timeout.is_none()),
            max_output_chars: config.max_output_chars.filter(|_| flags.max_output.is_none()),
            enable_caching: config.enable_caching && !self.no_cache,
            log_trajectory: config.log_trajectory && !self.no_trajectory,
            ..config
        };
        Ok(settings.run_config(config))
    }

    fn begin<'a>(&'a self, session: &'a Session, flags: &Flags) -> Result<Conversation<'a>, Error> {
        let (config, options) = (self.config(session, flags)?, ProviderOptions::default());
        // A mistake in the settings is found before a long load, and before an old trace is overwritten.
        session.runs.solver(config.clone(), &options, None, Arc::default())?;
        let notices = progress::shown(|task| self.load(session, task))?;
        notices.iter().for_each(|notice| tell(&format!("note: {notice}")));
        session.contexts.get(DEFAULT_ID)?.pending_notices.extend(notices);
        let sources = session.contexts.all().into_iter().filter_map(|context| context.snapshot().source);
        let inputs = sources.map(|source| source.path.clone()).chain(["/dev/stdin".into()]);
        let record = Record::new(&self.trace, &inputs.chain(self.context_file.clone()).collect::<Vec<_>>())?;
        let solver = session.runs.solver(config, &options, None, record.trace.clone())?;
        Ok(Conversation { options: self, session, solver, record, history: History::default() })
    }

    fn load(&self, session: &Session, task: &Task) -> Result<Vec<String>, Error> {
        let options =
            LoadOptions { format: self.context_format, encoding: self.encoding.as_deref(), ..LoadOptions::default() };
        let input = match (&self.context_file[..], &self.context) {
            _ if self.context_stdin => Input::Stdin,
            ([], None) if session.contexts.has(DEFAULT_ID) => return Ok(Vec::new()),
            ([], text) => Input::Text(text.as_deref().unwrap_or_default()),
            (paths, _) => Input::of_arguments(paths),
        };
        let loaded = session.load(DEFAULT_ID, input, &options, task)?;
        session.contexts.get(DEFAULT_ID)?.update(|snapshot| snapshot.parse(self.context_format != Format::Auto))?;
        Ok(loaded.notices)
    }

    fn print(&self, response: &Response, question: &str, trajectory: Option<Vec<serde_json::Value>>) -> bool {
        let mut out = io::stdout().lock();
        let written = if self.json {
            let mut object = json!(response);
            object["prompt"] = question.into();
            trajectory.into_iter().for_each(|steps| object["trajectory"] = steps.into());
            writeln!(out, "{object}")
        } else if response.answer.is_empty() {
            Ok(())
        } else if out.is_terminal() {
            writeln!(out, "{}", for_terminal(&response.answer))
        } else {
            writeln!(out, "{}", response.answer)
        };
        for citation in response.citations.iter().filter(|_| !self.json && io::stderr().is_terminal()) {
            tell(&format!("cited {}: {}", citation.place, citation.snippet));
        }
        if let Some(error) = &response.error {
            tell(&format!("error: {error}{}", if response.answer.is_empty() { "" } else { " The answer is partial." }));
        }
        let unwritten = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe);
        unwritten.inspect(|error| tell(&format!("error: cannot write the answer: {error}"))).is_none()
    }
}

impl Conversation<'_> {
    /// The exit status.
    fn ask(&mut self, question: &str) -> Result<i32, Error> {
        let (task, first_span) =
            (Task::watching(|| INTERRUPTED.load(Ordering::Relaxed) != 0), self.record.trace.next_id());
        let solve = || self.session.runs.solve(&self.solver, question, &mut self.history, &task);
        let response = interruptible(|| progress::showing(&self.record.bar, &task, solve))?;
        let unsaved = self.record.save().inspect(|why| tell(&format!("error: {why}")));
        let steps =
            || if self.solver.config.log_trajectory { self.record.trace.trajectory(first_span) } else { Vec::new() };
        let is_printed = self.options.print(&response, question, self.options.include_trajectory.then(steps));
        Ok(match response.error_type {
            Some(StopKind::Cancelled) => 130,
            _ => i32::from(!response.success || !is_printed || unsaved.is_some()),
        })
    }
}

/// While `work` runs, Ctrl-C, SIGTERM or SIGHUP only sets `INTERRUPTED`. A second one ends the process.
fn interruptible<T>(work: impl FnOnce() -> T) -> T {
    extern "C" fn note(signal: libc::c_int) {
        INTERRUPTED.store(signal, Ordering::Relaxed);
        // SAFETY: `signal` may be called in a handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    // SAFETY: the handler only stores a number and restores the default.
    let install = |signal, handler| unsafe { libc::signal(signal, handler) };
    INTERRUPTED.store(0, Ordering::Relaxed);
    let before =
        [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].map(|signal| (signal, install(signal, note as *const () as _)));
    // Under `nohup`, a closed terminal must change nothing.
    before
        .iter()
        .filter(|(_, handler)| *handler == libc::SIG_IGN)
        .for_each(|&(signal, handler)| _ = install(signal, handler));
    (work(), before.map(|(signal, handler)| install(signal, handler))).0
}
