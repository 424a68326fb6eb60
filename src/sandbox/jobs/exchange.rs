//! One job, from its request to its `Done`.
//!
//! The worker reads files and patterns from anywhere, so nothing that it sends is trusted. It has no variables to
//! lose, so it gets no time to stop by itself.

use std::io;
use std::time::Instant;

use super::{JobError, Output, WorkOrder};
use crate::sandbox::Cause;
use crate::sandbox::exchange::{MAX_ERROR_CHARS, OUTPUT_STREAMS, PRINT_ALLOWANCE, TICK};
use crate::sandbox::launch::Launcher;
use crate::sandbox::protocol::job::{Ending, Event, Request};
use crate::sandbox::protocol::{self, Attachment, Stream};
use crate::sandbox::queue::Slot;
use crate::sandbox::worker::WorkerGroup;
use crate::text::{Builder, Text, ends};

/// A job may give this much, however small the limit on a text is.
const MIN_OUTPUT_LIMIT: u64 = OUTPUT_STREAMS * PRINT_ALLOWANCE;

pub fn run(
    group: &mut WorkerGroup,
    launcher: &Launcher,
    order: &WorkOrder<'_>,
    slot: &Slot<'_>,
) -> Result<Output, JobError> {
    let mut exchange = Exchange {
        group,
        launcher,
        order,
        slot,
        value: launcher.spool.builder(),
        stdout: launcher.spool.builder(),
        error: launcher.spool.builder(),
        received: 0,
    };
    let ending = exchange.drive().map_err(JobError::Stopped)?;
    let message = ends(finish(exchange.error)?.as_str(), MAX_ERROR_CHARS);
    match ending {
        Ending::Finished => Ok(Output { value: finish(exchange.value)?, stdout: finish(exchange.stdout)? }),
        Ending::Refused => Err(JobError::Refused(message)),
        Ending::UnknownTable => Err(JobError::UnknownTable(message)),
        Ending::Raised => Err(JobError::Raised(message)),
        Ending::OutOfMemory => Err(JobError::Stopped(Cause::OutOfMemory(launcher.max_memory))),
    }
}

fn finish(stream: Builder) -> Result<Text, JobError> {
    stream.finish().map_err(|error| JobError::Stopped(Cause::Storage(error.to_string())))
}

struct Exchange<'a> {
    group: &'a mut WorkerGroup,
    launcher: &'a Launcher,
    order: &'a WorkOrder<'a>,
    slot: &'a Slot<'a>,
    value: Builder,
    stdout: Builder,
    error: Builder,
    received: u64,
}

impl Exchange<'_> {
    fn drive(&mut self) -> Result<Ending, Cause> {
        let max_memory = self.launcher.max_memory;
        self.send_order().map_err(|error| self.group.cause_of(&error, max_memory))?;
        let mut next_tick = Instant::now() + TICK;
        loop {
            match self.group.worker.event_by(next_tick) {
                Ok(Some((Event::Done { ending }, _))) => return Ok(ending),
                Ok(Some((Event::Data { stream }, text))) => self.store(stream, &text)?,
                Ok(None) => {}
                Err(error) => return Err(self.group.cause_of(&error, max_memory)),
            }
            if Instant::now() >= next_tick {
                self.supervise()?;
                next_tick = Instant::now() + TICK;
            }
        }
    }

    fn send_order(&self) -> io::Result<()> {
        let channel = &self.group.worker.channel;
        for input in &self.order.inputs {
            protocol::send_request(channel, &Request::Input, input)?;
        }
        protocol::send_request(channel, &Request::Work { work: &self.order.work }, &Attachment::None)
    }

    fn supervise(&self) -> Result<(), Cause> {
        self.group.check_limits(self.launcher.max_memory)?;
        self.slot.tick();
        if let Some(limit) = self.order.clock.exceeded_limit() {
            return Err(Cause::TimedOut(limit));
        }
        if (self.order.is_cancelled)() {
            return Err(Cause::Cancelled);
        }
        Ok(())
    }

    fn store(&mut self, stream: Stream, text: &str) -> Result<(), Cause> {
        self.received += text.len() as u64;
        let limit = self.launcher.max_text_bytes.max(MIN_OUTPUT_LIMIT);
        if self.received > limit {
            return Err(Cause::Flooded(limit));
        }
        let builder = match stream {
            Stream::Value => &mut self.value,
            Stream::Stdout => &mut self.stdout,
            Stream::Error => &mut self.error,
            Stream::Stderr | Stream::Argument => return Ok(()),
        };
        builder.push(text).map_err(|error| Cause::Storage(error.to_string()))
    }
}
