//! The course of one tool call: it is read, waits for its turn, and runs on a thread of its own.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rmcp::RoleServer;
use rmcp::model::{CallToolRequestParams, ProgressNotificationParam};
use rmcp::service::RequestContext;

use super::Audience;
use super::error::ToolError;
use super::reply::{Rendered, Reply};
use super::tools::Request;
use crate::session::scheduler::Turn;
use crate::session::{Error, Session};
use crate::task::Task;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, derive_more::Display)]
#[display(rename_all = "lowercase")]
enum Outcome {
    Ok,
    Error,
    Invalid,
    Cancelled,
}

/// Takes the call's place in the order before it first awaits anything.
pub async fn call(
    session: &Arc<Session>,
    audience: Audience,
    params: CallToolRequestParams,
    context: &RequestContext<RoleServer>,
) -> Rendered {
    let mut record = CallRecord::new();
    let request = match Request::read(&params.name, params.arguments.unwrap_or_default(), audience) {
        Ok(request) => Arc::new(request),
        Err(mistake) => {
            record.tool = mistake.tool_name;
            record.outcome = Outcome::Invalid;
            return mistake.reply.render(session);
        }
    };
    record.tool = Some(request.tool_name());
    let task = CancelOnDrop(Arc::new(Task::default()));
    let mut turn = session.scheduler.enqueue(request.access(), task.0.clone());

    let waiting = turn.wait(|| discards_work(session.clone(), request.clone()));
    let waited = attend(waiting, context, record.started, || Some("waiting for earlier calls".into())).await;
    record.waited = record.started.elapsed();
    let reply = match waited {
        Some(Ok(())) => {
            let running = run(session.clone(), request, turn, task.0.clone());
            attend(running, context, record.started, || task.0.progress().map(|progress| progress.status)).await
        }
        Some(Err(ended)) => Some(request.refusal(ended).render(session)),
        None => None,
    };
    let Some(reply) = reply else { return Reply::error(Error::Cancelled, false).render(session) };
    record.outcome = if reply.is_error { Outcome::Error } else { Outcome::Ok };
    reply
}

/// The thread keeps the turn, so later calls wait even for a cancelled call until it has stopped.
async fn run(session: Arc<Session>, request: Arc<Request>, turn: Turn, task: Arc<Task>) -> Rendered {
    let answer = {
        let session = session.clone();
        move || {
            session.autosaver.note_call();
            let reply = request.answer(&session, &turn, &task).render(&session);
            drop(turn);
            session.autosaver.note_call();
            reply
        }
    };
    let answered = tokio::task::spawn_blocking(answer).await;
    answered.unwrap_or_else(|_| Reply::error(ToolError::Panicked, false).render(&session))
}

/// Reports progress until `work` is done. It gives `None` if the client cancels first.
async fn attend<T>(
    work: impl Future<Output = T>,
    context: &RequestContext<RoleServer>,
    started: Instant,
    status: impl Fn() -> Option<String>,
) -> Option<T> {
    tokio::select! {
        biased;
        () = context.ct.cancelled() => None,
        done = work => Some(done),
        never = report_progress(context, started, status) => match never {},
    }
}

/// Progress has to rise and few calls know their total, so it is the seconds spent.
async fn report_progress(
    context: &RequestContext<RoleServer>,
    started: Instant,
    status: impl Fn() -> Option<String>,
) -> Infallible {
    let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let seconds = started.elapsed().as_secs();
        let message = status().unwrap_or_else(|| format!("running for {seconds} s"));
        let progress = ProgressNotificationParam::new(token.clone(), seconds as f64).with_message(message);
        let _ = context.peer.notify_progress(progress).await;
    }
}

struct CancelOnDrop(Arc<Task>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Logs the call when it ends, however that happens.
struct CallRecord {
    /// From the table of tools, since the name in a request could be anything.
    tool: Option<&'static str>,
    started: Instant,
    waited: Duration,
    outcome: Outcome,
}

impl CallRecord {
    fn new() -> Self {
        Self { tool: None, started: Instant::now(), waited: Duration::ZERO, outcome: Outcome::Cancelled }
    }
}

impl Drop for CallRecord {
    fn drop(&mut self) {
        let tool = self.tool.unwrap_or("unknown");
        tracing::info!(%tool, time = ?self.started.elapsed(), waited = ?self.waited, outcome = %self.outcome, "call");
    }
}

/// On a thread of its own, since it may read all of the call's input.
async fn discards_work(session: Arc<Session>, request: Arc<Request>) -> bool {
    tokio::task::spawn_blocking(move || request.discards_work(&session)).await.unwrap_or(false)
}
