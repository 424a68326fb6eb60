//! The group `notes`.

use std::fmt::Write;

use super::{Call, Effect, Param, Reply, Tool, context_id, contexts};
use crate::session::Error;
use crate::session::notes::{Notes, field};
use crate::wording::{clipped, counted, listed};

const SHOWN_THOUGHTS: usize = 10;

pub fn tools() -> Vec<Tool> {
    let tool = |name, summary, params: Vec<Param>, answer| {
        let detail = "Notes are saved with the context.";
        Tool {
            name,
            summary,
            detail,
            effect: Effect::Changes,
            params: params.into_iter().chain([context_id()]).collect(),
            answer,
        }
    };
    vec![
        tool(
            "think",
            "Note a question that you are working on.",
            vec![
                Param::text("question").required(),
                Param::text("context_slice").unused("Only the question is noted."),
            ],
            think,
        ),
        tool(
            "tasks",
            "List, add, update or clear a context's tasks.",
            vec![
                Param::choice("action", &["list", "add", "update", "clear"]),
                Param::text("task_id"),
                Param::text("description"),
                Param::one_of("status", &["todo", "done", "blocked"]),
            ],
            tasks,
        ),
        tool(
            "evaluate_progress",
            "Note what you know so far, what is open, and how sure you are.",
            vec![
                Param::text("current_understanding").required(),
                Param::list("remaining_questions"),
                Param::number("confidence_score").or(0.5),
            ],
            evaluate,
        ),
        tool(
            "summarize_so_far",
            "Show a context's notes, tasks and variables.",
            vec![
                Param::flag("include_evidence").or(true),
                Param::flag("include_variables").or(true),
                Param::flag("clear_history").about("Then forget the notes"),
            ],
            summarize,
        ),
    ]
}

fn think(call: &Call<'_>) -> Result<Reply, Error> {
    let question = call.args.text("question");
    call.context()?.notes.lock().think(question)?;
    Ok(Reply::text(format!("## Reasoning Step\n{question}")))
}

fn tasks(call: &Call<'_>) -> Result<Reply, Error> {
    let context = call.context()?;
    let [id, description, status] =
        ["task_id", "description", "status"].map(|name| call.args.maybe_text(name).filter(|text| !text.is_empty()));
    let missing = |name: &str| Error::Refused(format!("{name} is required for action={}.", call.args.text("action")));
    if call.args.text("action") == "list" && id.or(description).or(status).is_some() {
        let notice = "action=list shows every task and changes none. Use action=add or action=update.";
        call.notices.borrow_mut().push(notice.into());
    }
    let mut notes = context.notes.lock();
    Ok(Reply::text(match call.args.text("action") {
        "add" => format!(
            "Task {} added.",
            notes.add_task(id, description.ok_or_else(|| missing("description"))?, status.unwrap_or("todo"))?
        ),
        "update" => {
            let id = id.ok_or_else(|| missing("task_id"))?;
            notes.update_task(id, description, status).map(|()| format!("Task {id} updated."))?
        }
        "clear" if id.is_some() => {
            return Err(Error::Refused(
                "clear removes every task, and takes no task_id. Use update to mark one done.".into(),
            ));
        }
        "clear" => {
            (notes.tasks, notes.last_task) = Default::default();
            "All tasks cleared.".into()
        }
        _ if notes.tasks.is_empty() => "No tasks tracked.".into(),
        _ => format!("## Task List{}", task_rows(&notes)),
    }))
}

fn task_rows(notes: &Notes) -> String {
    let row = |task| format!("\n- {} ({}): {}", field(task, "id"), field(task, "status"), field(task, "description"));
    notes.tasks.iter().map(row).collect()
}

fn evaluate(call: &Call<'_>) -> Result<Reply, Error> {
    let confidence = call.args.number("confidence_score").filter(|score| (0.0..=1.0).contains(score));
    let confidence = confidence.ok_or(Error::Refused("confidence_score is from 0 to 1.".into()))?;
    let mut text = call.args.text("current_understanding").to_owned();
    call.args.strings("remaining_questions").iter().for_each(|question| _ = write!(text, "\nOpen: {question}"));
    let context = call.context()?;
    let mut notes = context.notes.lock();
    notes.think(&text)?;
    notes.confidences.push(confidence);
    Ok(Reply::text(format!("## Progress Evaluation\n{text}\nConfidence: {confidence:.2}")))
}

fn summarize(call: &Call<'_>) -> Result<Reply, Error> {
    let context = call.context()?;
    let mut text = format!("## Summary So Far\n{}; {}", contexts::row(&context), counted(context.calls(), "call"));
    if call.args.flag("include_evidence") {
        let _ = write!(text, "\nEvidence: {}", counted(context.evidence.lock().items().len(), "item"));
    }
    if let (true, names @ [_, ..]) = (call.args.flag("include_variables"), &context.sandbox.variables()[..]) {
        let _ = write!(text, "\nVariables: {}", listed(names));
    }
    let mut notes = context.notes.lock();
    if !notes.tasks.is_empty() {
        let _ = write!(text, "\nTasks:{}", task_rows(&notes));
    }
    if let Some(total @ 1..) = Some(notes.thoughts.len()) {
        let latest = &notes.thoughts[total.saturating_sub(SHOWN_THOUGHTS)..];
        let _ = write!(text, "\nNotes, the latest {} of {total}:", latest.len());
        latest.iter().for_each(|thought| _ = write!(text, "\n- {}", clipped(thought, 500)));
    }
    if call.args.flag("clear_history") {
        (notes.thoughts, notes.confidences) = Default::default();
    }
    Ok(Reply::text(text))
}
