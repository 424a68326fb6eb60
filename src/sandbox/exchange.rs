//! One action of a cell worker, from the request to its `Done`: output, calls to the host, and the clock.
//!
//! [`run`] sends a [`Job`] and gives a [`Report`].
//! Nothing that the worker sends is trusted, and nothing that it does can hold this loop past the
//! time-out plus `GRACE`.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Clock;
use super::host::{Host, HostCall};
use super::launch::Launcher;
use super::outcome::{Aftermath, Cause, Failure, Outcome};
use super::protocol::{self, Action, Attachment, Call, Done, Ending, Event, Request, Rules, Stream};
use super::worker::WorkerGroup;
use crate::process::Signal;
use crate::text::{Builder, Text, ends};

/// Beyond this many, `_worker/output.py` holds lines back.
const EAGER_LINES: usize = 200;
/// How often a running worker is checked.
pub(super) const TICK: Duration = Duration::from_millis(20);
/// How long a cell has to yield to an interrupt before its worker is given up.
const GRACE: Duration = Duration::from_secs(1);
/// What a cell may print beyond twice its context. An endless loop would otherwise fill the disk.
pub(super) const PRINT_ALLOWANCE: u64 = 256_000_000;
/// Stdout, stderr and the value may each reach the limit on printing.
pub(super) const OUTPUT_STREAMS: u64 = 3;
/// An error may quote the whole context, and is copied in the heap.
pub(super) const MAX_ERROR_CHARS: usize = 1_000_000;

pub struct Job<'a> {
    pub action: Action,
    pub attachment: Attachment,
    pub rules: Rules,
    pub timeout: Option<Duration>,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

pub struct Report {
    pub outcome: Outcome,
    /// All the variables, if the worker can go on; else it has to be replaced.
    pub variables: Option<Vec<String>>,
    /// As in `Done`.
    pub changes: Option<String>,
}

pub fn run(group: &mut WorkerGroup, launcher: &Launcher, job: &Job<'_>, host: &mut dyn Host) -> Report {
    let started = Instant::now();
    let context_bytes = group.worker.bound.upgrade().map_or(0, |text| text.len() as u64);
    let mut exchange = Exchange {
        group,
        launcher,
        job,
        streams: std::array::from_fn(|_| launcher.spool.builder()),
        print_limit: PRINT_ALLOWANCE + 2 * context_bytes,
        received: 0,
        rebound: None,
        clock: Clock::start(job.timeout),
        interrupt: None,
    };
    let ending = exchange.drive(host);
    exchange.report(ending, started.elapsed())
}

struct Exchange<'a> {
    group: &'a mut WorkerGroup,
    launcher: &'a Launcher,
    job: &'a Job<'a>,
    /// Indexed by `Stream`.
    streams: [Builder; 5],
    print_limit: u64,
    received: u64,
    rebound: Option<Arc<Text>>,
    clock: Clock,
    interrupt: Option<Interrupt>,
}

/// Why the cell was told to stop, and when.
struct Interrupt {
    cause: Cause,
    since: Instant,
}

impl Interrupt {
    fn now(cause: Cause) -> Self {
        Self { cause, since: Instant::now() }
    }
}

#[derive(derive_more::Display)]
enum ExchangeNotice {
    #[display("The last lines that the cell printed may be missing.")]
    OutputMayBeMissing,
}

impl Exchange<'_> {
    fn drive(&mut self, host: &mut dyn Host) -> Result<Done, Cause> {
        self.send(&Request::Act { action: &self.job.action, rules: &self.job.rules }, &self.job.attachment)?;
        let mut next_tick = Instant::now() + TICK;
        loop {
            match self.group.worker.event_by(next_tick) {
                Ok(Some((Event::Done(done), _))) => return Ok(done),
                Ok(Some((Event::Data { stream }, text))) => self.store(stream, &text)?,
                Ok(Some((Event::Call { call }, _))) => self.answer(call, host)?,
                Ok(Some((Event::Rebound, _))) => self.rebound = Some(self.take_argument()?),
                Ok(None) => {}
                Err(error) => return Err(self.broken(&error)),
            }
            if Instant::now() >= next_tick {
                self.supervise()?;
                next_tick = Instant::now() + TICK;
            }
        }
    }

    fn send(&mut self, request: &Request<'_>, attachment: &Attachment) -> Result<(), Cause> {
        protocol::send_request(&self.group.worker.channel, request, attachment).map_err(|error| self.broken(&error))
    }

    fn broken(&mut self, error: &io::Error) -> Cause {
        self.group.cause_of(error, self.launcher.max_memory)
    }

    fn reason_to_stop(&self) -> Option<Cause> {
        match self.clock.exceeded_limit() {
            Some(limit) => Some(Cause::TimedOut(limit)),
            None => (self.job.is_cancelled)().then_some(Cause::Cancelled),
        }
    }

    fn supervise(&mut self) -> Result<(), Cause> {
        self.group.check_limits(self.launcher.max_memory)?;
        if self.interrupt.is_none() {
            self.interrupt = self.reason_to_stop().map(Interrupt::now);
        }
        match &self.interrupt {
            Some(interrupt) if interrupt.since.elapsed() >= GRACE => return Err(interrupt.cause.clone()),
            // Sent on every tick, since the cell may catch one, or not have begun yet.
            Some(_) => self.group.processes.signal(self.group.worker.pid, Signal::USR1),
            None => {}
        }
        Ok(())
    }

    fn store(&mut self, stream: Stream, text: &str) -> Result<(), Cause> {
        let builder = &mut self.streams[stream as usize];
        if matches!(stream, Stream::Stdout | Stream::Stderr) && builder.len() as u64 > self.print_limit {
            self.interrupt.get_or_insert(Interrupt::now(Cause::Flooded(self.print_limit)));
            return Ok(());
        }
        self.received += text.len() as u64;
        let limit = self.launcher.max_text_bytes.max(OUTPUT_STREAMS * self.print_limit);
        if self.received > limit {
            return Err(Cause::Flooded(limit));
        }
        if let Err(error) = builder.push(text) {
            self.interrupt.get_or_insert(Interrupt::now(Cause::Storage(error.to_string())));
        }
        Ok(())
    }

    fn take(&mut self, stream: Stream) -> Result<Text, Cause> {
        let builder = std::mem::replace(&mut self.streams[stream as usize], self.launcher.spool.builder());
        builder.finish().map_err(|error| Cause::Storage(error.to_string()))
    }

    fn take_argument(&mut self) -> Result<Arc<Text>, Cause> {
        self.take(Stream::Argument).map(Arc::new)
    }

    fn answer(&mut self, call: Call, host: &mut dyn Host) -> Result<(), Cause> {
        let argument = self.take_argument()?;
        let answer = host.answer(HostCall {
            call,
            argument,
            rebound: self.rebound.as_ref(),
            should_stop: &|| self.reason_to_stop().is_some(),
            is_cancelled: self.job.is_cancelled,
            clock: &self.clock,
        });
        match answer {
            Ok((value, attachment)) => self.send(&Request::Answer { value: &value, error: None }, &attachment),
            Err(error) => {
                // If the host gave up because time ran out, the cell must see that and not a plain error.
                self.supervise()?;
                self.send(&Request::Answer { value: &Value::Null, error: Some(&error.to_string()) }, &Attachment::None)
            }
        }
    }

    /// A stream that could not be stored is empty, and counts as an interrupt.
    fn take_output(&mut self, stream: Stream) -> Text {
        self.take(stream).unwrap_or_else(|cause| {
            self.interrupt = Some(Interrupt::now(cause));
            Text::new("")
        })
    }

    fn report(mut self, ending: Result<Done, Cause>, elapsed: Duration) -> Report {
        let outcome = Outcome {
            stdout: self.take_output(Stream::Stdout),
            stderr: self.take_output(Stream::Stderr),
            elapsed,
            ..Outcome::of_value(self.take_output(Stream::Value))
        };
        let detail = ends(self.take_output(Stream::Error).as_str(), MAX_ERROR_CHARS);
        match ending {
            // What the cell left may fill the memory, so this worker goes too.
            Ok(done) if done.ending == Ending::OutOfMemory => {
                report_lost_worker(outcome, Cause::OutOfMemory(self.launcher.max_memory), detail)
            }
            Ok(done) => self.report_done(outcome, done, detail),
            Err(cause) => report_lost_worker(outcome, cause, detail),
        }
    }

    fn report_done(self, outcome: Outcome, done: Done, detail: String) -> Report {
        // An interrupt is reported even if the cell caught it: its work may be incomplete.
        let cause = match (self.interrupt, done.ending) {
            (Some(interrupt), _) => Some(interrupt.cause),
            (None, Ending::Refused) => Some(Cause::Refused),
            (None, Ending::Raised) => Some(Cause::Raised),
            (None, _) => None,
        };
        if let Some(text) = &self.rebound {
            self.group.worker.bound = Arc::downgrade(text);
        }
        let outcome = Outcome {
            value: if done.has_value { outcome.value } else { None },
            value_was_cut: done.value_was_cut,
            updated: done.updated,
            notices: done.notices,
            rebound: self.rebound,
            failure: cause.map(|cause| Failure { cause, detail, aftermath: Aftermath::Kept }),
            ..outcome
        };
        Report { outcome, variables: Some(done.variables), changes: done.changes }
    }
}

fn report_lost_worker(mut outcome: Outcome, cause: Cause, detail: String) -> Report {
    tracing::debug!("a cell worker is given up");
    outcome.value = None;
    outcome.failure = Some(Failure { cause, detail, aftermath: Aftermath::Lost });
    if outcome.stdout.line_count().max(outcome.stderr.line_count()) >= EAGER_LINES {
        outcome.notices.push(ExchangeNotice::OutputMayBeMissing.to_string());
    }
    Report { outcome, variables: None, changes: None }
}
