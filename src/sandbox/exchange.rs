//! One action, from the request to its `Done`: output, calls to the host, and the clock.
//!
//! Nothing that the worker sends is trusted, and nothing that it does can hold this loop past the
//! time-out plus `GRACE`.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Clock;
use super::launch::{Launcher, WorkerGroup};
use super::outcome::{Aftermath, Cause, Failure, Outcome};
use super::protocol::{self, Action, Attachment, Call, Done, Ending, Event, Request, Rules, Stream};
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
/// An error may quote the whole context, and is copied in the heap.
pub(super) const MAX_ERROR_CHARS: usize = 1_000_000;

/// What a cell can ask of the layers above the sandbox.
pub trait Host {
    /// An `Err` is raised in the cell, with this message.
    fn answer(&mut self, call: HostCall<'_>) -> Result<(Value, Attachment), String>;
}

pub struct HostCall<'a> {
    pub call: Call,
    pub argument: Arc<Text>,
    /// The context's text, if this cell has changed it.
    pub rebound: Option<&'a Arc<Text>>,
    /// The cell is cancelled or out of time.
    pub should_stop: &'a dyn Fn() -> bool,
    pub is_cancelled: &'a dyn Fn() -> bool,
    /// The host sets it if it waited for a model, which does not count against the time-out.
    pub stop_clock: &'a Cell<bool>,
    pub clock: &'a Clock,
}

/// For actions that run no user code.
pub struct NoHost;

impl Host for NoHost {
    fn answer(&mut self, _: HostCall<'_>) -> Result<(Value, Attachment), String> {
        Err("this worker cannot call the host".into())
    }
}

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
    streams: [Builder; 5],
    print_limit: u64,
    received: u64,
    rebound: Option<Arc<Text>>,
    clock: Clock,
    /// Why the cell was told to stop, and when.
    interrupt: Option<(Cause, Instant)>,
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
            self.interrupt = self.reason_to_stop().map(|cause| (cause, Instant::now()));
        }
        match &self.interrupt {
            Some((cause, since)) if since.elapsed() >= GRACE => return Err(cause.clone()),
            // Sent on every tick, since the cell may catch one, or not have begun yet.
            Some(_) => self.group.processes.signal(self.group.worker.pid, Signal::USR1),
            None => {}
        }
        Ok(())
    }

    fn store(&mut self, stream: Stream, text: &str) -> Result<(), Cause> {
        let builder = &mut self.streams[stream as usize];
        if matches!(stream, Stream::Stdout | Stream::Stderr) && builder.len() as u64 > self.print_limit {
            self.interrupt.get_or_insert((Cause::Flooded(self.print_limit), Instant::now()));
            return Ok(());
        }
        self.received += text.len() as u64;
        let limit = self.launcher.max_text_bytes.max(3 * self.print_limit);
        if self.received > limit {
            return Err(Cause::Flooded(limit));
        }
        if let Err(error) = builder.push(text) {
            self.interrupt.get_or_insert((Cause::Storage(error.to_string()), Instant::now()));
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
        let stop_clock = Cell::new(false);
        let (argument, asked) = (self.take_argument()?, Instant::now());
        let should_stop = || self.reason_to_stop().is_some();
        let answer = host.answer(HostCall {
            call,
            argument,
            rebound: self.rebound.as_ref(),
            should_stop: &should_stop,
            is_cancelled: self.job.is_cancelled,
            stop_clock: &stop_clock,
            clock: &self.clock,
        });
        if stop_clock.get() {
            self.clock.give_back(asked.elapsed());
        }
        // If the host gave up because time ran out, the cell must see that and not a plain error.
        if answer.is_err() {
            self.supervise()?;
        }
        match answer {
            Ok((value, attachment)) => self.send(&Request::Answer { value: &value, error: None }, &attachment),
            Err(error) => self.send(&Request::Answer { value: &Value::Null, error: Some(&error) }, &Attachment::None),
        }
    }

    fn report(mut self, ending: Result<Done, Cause>, elapsed: Duration) -> Report {
        let [stdout, stderr, value, detail] =
            [Stream::Stdout, Stream::Stderr, Stream::Value, Stream::Error].map(|stream| {
                self.take(stream).unwrap_or_else(|cause| {
                    self.interrupt = Some((cause, Instant::now()));
                    Text::new("")
                })
            });
        let failure =
            |cause, aftermath| Some(Failure { cause, detail: ends(detail.as_str(), MAX_ERROR_CHARS), aftermath });
        let mut outcome = Outcome {
            stdout,
            stderr,
            value: None,
            value_was_cut: false,
            updated: Vec::new(),
            rebound: None,
            notices: Vec::new(),
            failure: None,
            elapsed,
        };
        let done = ending.and_then(|done| match done.ending {
            // What the cell left may fill the memory, so this worker goes too.
            Ending::OutOfMemory => Err(Cause::OutOfMemory(self.launcher.max_memory)),
            _ => Ok(done),
        });
        let done = match done {
            Ok(done) => done,
            Err(cause) => {
                outcome.failure = failure(cause, Aftermath::Lost);
                if outcome.stdout.line_count().max(outcome.stderr.line_count()) >= EAGER_LINES {
                    outcome.notices.push("The last lines that the cell printed may be missing.".into());
                }
                return Report { outcome, variables: None, changes: None };
            }
        };
        // An interrupt is reported even if the cell caught it: its work may be incomplete.
        outcome.failure = match (self.interrupt, done.ending) {
            (Some((cause, _)), _) => failure(cause, Aftermath::Kept),
            (None, Ending::Refused) => failure(Cause::Refused, Aftermath::Kept),
            (None, Ending::Raised) => failure(Cause::Raised, Aftermath::Kept),
            (None, _) => None,
        };
        if let Some(text) = &self.rebound {
            self.group.worker.bound = Arc::downgrade(text);
        }
        let Done { changes, has_value, value_was_cut, updated, variables, notices, .. } = done;
        let value = has_value.then_some(value);
        let outcome = Outcome { value, value_was_cut, updated, notices, rebound: self.rebound, ..outcome };
        Report { outcome, variables: Some(variables), changes }
    }
}
