//! Getting a context's variables out of its worker, and checking those of a pack.

use std::sync::Arc;

use crate::sandbox::protocol::job::Work;
use crate::sandbox::protocol::{Action, Attachment, Rules};
use crate::sandbox::{COPY_PATIENCE, Cause, Clock, Exported, Job, NoHost, Outcome, Turn, WorkOrder};
use crate::session::{Context, Error, Resources, Snapshot};
use crate::task::Task;
use crate::text::Text;

impl Resources {
    /// The variables, with the snapshot that they go with.
    pub(super) fn export(
        &self,
        context: &Context,
        mut turn: Turn<'_>,
        max_bytes: Option<usize>,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<(Snapshot, Exported), Error> {
        let snapshot = context.snapshot();
        if let Some(exported) = turn.without_worker() {
            return Ok((snapshot, exported));
        }
        let action = Action::Export { max_bytes };
        let attachment = Attachment::None;
        let unrestricted = self.settings().unrestricted;
        let rules = Rules { line_number_base: snapshot.base, unrestricted, has_sub_queries: true, ..Rules::default() };
        let job = Job { action, attachment, rules, timeout: Some(COPY_PATIENCE), is_cancelled };
        let Outcome { value, updated, notices, failure, .. } = turn.run(&snapshot.binding("ctx"), job, &mut NoHost)?;
        context.pending_notices.extend(notices);
        // The lines go into a file as they are, and a worker is not trusted.
        let is_pair =
            |line: &str| line.is_empty() || serde_json::from_str::<(String, serde::de::IgnoredAny)>(line).is_ok();
        match (failure, value.filter(|value| value.as_str().lines().all(is_pair))) {
            (None, Some(values)) => Ok((snapshot, Exported { values: Arc::new(values), left_out: updated })),
            (Some(failure), _) if failure.cause == Cause::Cancelled => Err(Error::Cancelled),
            (failure, _) => {
                let why = failure.map_or("its worker garbled them.".into(), |failure| failure.explanation());
                Err(Error::Refused(format!("Failed to save the variables of '{}': {why}", context.id)))
            }
        }
    }

    pub(super) fn verify_variables(&self, values: &Arc<Text>, task: &Task) -> Result<(), Error> {
        if values.is_empty() {
            return Ok(());
        }
        self.jobs.run(&WorkOrder {
            work: Work::Verify,
            inputs: vec![Attachment::Text(values.clone())],
            clock: &Clock::start(Some(COPY_PATIENCE)),
            is_cancelled: &|| task.is_cancelled(),
        })?;
        Ok(())
    }
}
