//! The group `recipes`. `_worker/recipes.py` does the work.

use serde_json::{Value, json};

use super::{Call, Effect, Param, Reply, Tool, cells, context_id, output};
use crate::session::{DEFAULT_ID, Error};

const FORMAT: &str = "A recipe is {steps: [{op, …}], budget?: {max_sub_queries}}. A value starts as the context and passes \
    through the ops: search(pattern), peek or lines(start, end), take(count), chunk(chunk_size), filter(pattern or contains, \
    field), map_sub_query, sub_query or aggregate(prompt), assign or load(name), finalize.";
const DSL: &str = "For example: Recipe() | Search('ERROR') | Take(3) | MapSubQuery('Why?') | Finalize(). The recipe is the \
    last expression, or else the variable `recipe`.";

pub fn tools() -> Vec<Tool> {
    let (recipe, named) =
        (|| Param::object("recipe").required(), || Param::text("context_id").about("Instead of the recipe's"));
    let (code, language) = (|| Param::text("code").required(), || Param::choice("language", &["python"]).minor());
    let tool = |name, summary, detail, effect, params, answer| Tool { name, summary, detail, effect, params, answer };
    vec![
        tool(
            "validate_recipe",
            "Check a recipe, and fill in its defaults.",
            FORMAT,
            Effect::Reads,
            vec![recipe(), output()],
            |call| answer(call, "validate"),
        ),
        tool(
            "estimate_recipe",
            "Say how many sub-queries a recipe could make.",
            FORMAT,
            Effect::Reads,
            vec![recipe(), named(), output()],
            |call| answer(call, "estimate"),
        ),
        tool(
            "run_recipe",
            FORMAT,
            "Any step may have input and store, which name variables.",
            Effect::CallsOut,
            vec![recipe(), named(), Param::flag("dry_run"), output()],
            |call| answer(call, "run"),
        ),
        tool(
            "compile_recipe",
            "Turn the Python DSL into a recipe.",
            DSL,
            Effect::CallsOut,
            vec![code(), context_id(), language(), output()],
            |call| answer(call, "compile"),
        ),
        tool(
            "run_recipe_code",
            "Run a recipe that is written in the Python DSL.",
            DSL,
            Effect::CallsOut,
            vec![code(), context_id(), language(), Param::flag("dry_run"), output()],
            |call| answer(call, "run"),
        ),
    ]
}

fn answer(call: &Call<'_>, mode: &str) -> Result<Reply, Error> {
    let recipe = call.args.object("recipe");
    let id =
        call.args.maybe_text("context_id").or(recipe.get("context_id").and_then(Value::as_str)).unwrap_or(DEFAULT_ID);
    let mode = if call.args.flag("dry_run") { "dry_run" } else { mode };
    let context = match mode {
        "validate" => None,
        "estimate" if !call.args.has("context_id") => call.context_named(id).ok(),
        _ => Some(call.context_named(id)?),
    };
    let request = json!({"mode": mode, "recipe": recipe, "code": call.args.maybe_text("code"), "context_id": id, "has_context": context.is_some()});
    let mut outcome = call.session.cells.recipe(context.as_deref(), request, call.task)?;
    match (&outcome.failure, call.wants_json()) {
        (Some(failure), true) => return Ok(Reply::error(&failure.to_string(), true).with_notices(outcome.notices)),
        (Some(_), false) => return cells::render(call, outcome),
        (None, _) => {}
    }
    let result = outcome
        .value
        .take()
        .and_then(|value| serde_json::from_str::<Value>(value.as_str()).ok())
        .filter(Value::is_object);
    let mut result = result.ok_or(Error::Refused("The recipe's result cannot be written as JSON.".into()))?;
    if let Some(execution) = ["/execution", "/compiled/execution"]
        .iter()
        .find(|at| result.pointer(at).is_some())
        .and_then(|at| result.pointer_mut(at))
    {
        let (stdout, stderr, time) = (outcome.stdout.as_str(), outcome.stderr.as_str(), outcome.elapsed.as_millis());
        *execution = json!({"variables_updated": outcome.updated, "execution_time_ms": time, "stdout": stdout, "stderr": stderr});
    }
    let is_error = result["success"] == false;
    let mut reply = if call.wants_json() { Reply::json(result) } else { Reply::text(in_short(&result)) };
    reply.is_error = is_error;
    Ok(reply.with_notices(outcome.notices))
}

/// A run's value or error alone. Anything else is short already.
fn in_short(result: &Value) -> String {
    let run = result.get("run").unwrap_or(result);
    match (run.get("value"), run["error"].as_str()) {
        (Some(Value::String(text)), _) => text.clone(),
        (Some(Value::Array(items)), _) => {
            format!("[{}]", items.iter().map(Value::to_string).collect::<Vec<_>>().join(",\n "))
        }
        (Some(value), _) => value.to_string(),
        (None, Some(error)) => format!("Error: {error}"),
        (None, None) => result.to_string(),
    }
}
