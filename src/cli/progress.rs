//! What a command is doing now, on stderr if that is a terminal.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::task::Task;

const REDRAW: Duration = Duration::from_millis(80);

/// It draws nothing unless stderr is a terminal.
pub fn bar() -> ProgressBar {
    ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()).with_style(style(""))
}

/// Shows the task's progress in `bar` while `work` runs. Quick work shows nothing.
pub fn showing<T>(bar: &ProgressBar, task: &Task, work: impl FnOnce() -> T) -> T {
    if bar.is_hidden() {
        return work();
    }
    let (running, ended) = mpsc::channel();
    bar.reset();
    let result = thread::scope(|scope| {
        // If no thread can be had, the work goes on without a bar.
        let _ = thread::Builder::new().spawn_scoped(scope, move || draw_until(&ended, bar, task));
        let result = work();
        drop(running);
        result
    });
    bar.finish_and_clear();
    result
}

/// Runs work that needs a task only to show its progress.
pub fn shown<T>(work: impl FnOnce(&Task) -> T) -> T {
    let task = Task::default();
    showing(&bar(), &task, || work(&task))
}

fn draw_until(ended: &Receiver<()>, bar: &ProgressBar, task: &Task) {
    let with_total = style("{spinner} {elapsed:>3} {bar:24} {wide_msg}");
    let without_total = style("{spinner} {elapsed:>3} {wide_msg}");
    while ended.recv_timeout(REDRAW) == Err(RecvTimeoutError::Timeout) {
        let Some(progress) = task.progress() else { continue };
        bar.set_style(if progress.share.is_some() { with_total.clone() } else { without_total.clone() });
        let (done, total) = progress.share.unwrap_or_default();
        bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
        bar.set_message(progress.status);
    }
}

fn style(template: &'static str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a constant template")
}
