//! What a tool's reply says besides its result.

use crate::wording::{counted, grouped, listed};

#[derive(derive_more::Display)]
pub enum ToolNotice<'a> {
    // Any call.
    #[display("{name} has no effect here. {instead}")]
    NoEffect { name: &'a str, instead: &'a str },
    #[display("From a cancelled call: {_0}")]
    FromCancelledCall(&'a str),
    #[display("{} still under way, and not shown here.", counted(*_0, "earlier call"))]
    CallsUnderWay(usize),

    // Reading.
    #[display("Python has no classes like [:digit:]; write \\d, \\s or \\w.")]
    PosixClass,
    #[display("From {first} to {last}. Give path to see one file.")]
    SpansFiles { first: String, last: String },
    #[display("Every match is in context '{_0}'.")]
    MatchesStored(&'a str),
    #[display(
        "{} removed, {} added.{}",
        counted(*removed, "line"),
        grouped(*added),
        if *is_cut { " max_lines shows more." } else { "" }
    )]
    DiffTotals { removed: usize, added: usize, is_cut: bool },

    // Cells, models and commands.
    #[display("set: {}", listed(_0))]
    VariablesSet(&'a [String]),
    #[display("The output is cut: Aleph {_0}.")]
    OutputCut(std::io::Error),
    #[display("No context_slice was given, so the prompt was sent alone.")]
    PromptSentAlone,
    #[display("This folder may also have tests for runner={_0}.")]
    OtherTestRunner(&'a str),

    // Notes and packs.
    #[display("action=list shows every task and changes none. Use action=add or action=update.")]
    ListChangesNoTask,
    #[display("Skipped in '{id}', as not plain data: {}.", listed(names))]
    VariablesSkipped { id: &'a str, names: &'a [String] },
    #[display("Skipped '{id}': {why}.")]
    ContextSkipped { id: &'a str, why: &'a str },
}
