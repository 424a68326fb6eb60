//! What a cell's reply says about variables that were lost before it ran.

use super::dump::Variable;
use super::outcome::Aftermath;
use crate::wording::listed;

#[derive(derive_more::Display)]
pub(super) enum NamespaceNotice {
    #[display("The cell before this one had no checkpoint, so its variables are lost.")]
    NoCheckpoint,
    #[display("The Python worker died before this cell, and the variables are lost.")]
    DiedWithEverything,
    #[display("The Python worker died before this cell. {_0}")]
    DiedWithCheckpoint(Aftermath),
    #[display("The Python worker died before this cell, and what the last cell set is lost.")]
    DiedWithLastCell,
    #[display("The Python worker died before this cell, and these are lost: {}.", listed(_0))]
    DiedWith(Vec<String>),
    #[display(
        "Too many contexts had a worker, so this one's was ended. Make these again: {}",
        Variable::with_sources(_0)
    )]
    Evicted(Vec<Variable>),
    #[display("Not restored ({}), so make them again: {}", listed(causes), Variable::with_sources(missing))]
    NotRestored { missing: Vec<Variable>, causes: Vec<String> },
}
