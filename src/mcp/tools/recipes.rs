//! The group `recipes`. `_worker/recipes.py` does the work.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{About, Answer, Call, Effect, Language, Output, Tool, cells};
use crate::mcp::error::ToolError;
use crate::mcp::params::markers::{default_id, minor};
use crate::mcp::reply::Reply;
use crate::sandbox::Outcome;
use crate::session::scheduler::{Access, CellCode};
use crate::session::{Context, DEFAULT_ID};

const FORMAT: &str = "A recipe is {steps: [{op, …}], budget?: {max_sub_queries}}. A value starts as the context and \
    passes through the ops: search(pattern), peek or lines(start, end), take(count), chunk(chunk_size), \
    filter(pattern or contains, field), map_sub_query, sub_query or aggregate(prompt), assign or load(name), finalize.";
const DSL: &str = "For example: Recipe() | Search('ERROR') | Take(3) | MapSubQuery('Why?') | Finalize(). The recipe \
    is the last expression, or else the variable `recipe`.";

type Recipe = Map<String, Value>;

#[derive(Deserialize, JsonSchema)]
pub struct ValidateRecipe {
    recipe: Recipe,
    #[serde(default)]
    output: Output,
}

impl Tool for ValidateRecipe {
    fn about() -> About {
        let summary = "Check a recipe, and fill in its defaults.";
        About { name: "validate_recipe", summary, detail: FORMAT, effect: Effect::Reads }
    }

    fn declare(&self, _: &mut Access) {}

    fn answer(&self, call: &Call<'_>) -> Answer {
        Job::of_recipe(Mode::Validate, &self.recipe, &None).answer(call, None, self.output)
    }

    fn output(&self) -> Output {
        self.output
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct EstimateRecipe {
    recipe: Recipe,
    /// Instead of the recipe's
    context_id: Option<String>,
    #[serde(default)]
    output: Output,
}

impl Tool for EstimateRecipe {
    fn about() -> About {
        let summary = "Say how many sub-queries a recipe could make.";
        About { name: "estimate_recipe", summary, detail: FORMAT, effect: Effect::Reads }
    }

    fn declare(&self, access: &mut Access) {
        Job::of_recipe(Mode::Estimate, &self.recipe, &self.context_id).declare(access);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let job = Job::of_recipe(Mode::Estimate, &self.recipe, &self.context_id);
        // An estimate can do without a context, unless the call names one.
        let context = call.visit(job.context_id);
        let context = if self.context_id.is_some() { Some(context?) } else { context.ok() };
        job.answer(call, context, self.output)
    }

    fn output(&self) -> Output {
        self.output
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct RunRecipe {
    recipe: Recipe,
    /// Instead of the recipe's
    context_id: Option<String>,
    #[serde(default)]
    dry_run: bool,
    #[serde(default)]
    output: Output,
}

impl Tool for RunRecipe {
    fn about() -> About {
        let detail = "Any step may have input and store, which name variables.";
        About { name: "run_recipe", summary: FORMAT, detail, effect: Effect::CallsOut }
    }

    fn declare(&self, access: &mut Access) {
        Job::of_recipe(Mode::run(self.dry_run), &self.recipe, &self.context_id).declare(access);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        Job::of_recipe(Mode::run(self.dry_run), &self.recipe, &self.context_id).answer_on_context(call, self.output)
    }

    fn output(&self) -> Output {
        self.output
    }
}

// A recipe in the Python DSL.
#[derive(Deserialize, JsonSchema)]
struct RecipeCode {
    code: String,
    #[serde(default = "default_id")]
    context_id: String,
    #[serde(default, rename = "language")]
    #[schemars(transform = minor)]
    _language: Language,
}

#[derive(Deserialize, JsonSchema)]
pub struct CompileRecipe {
    #[serde(flatten)]
    source: RecipeCode,
    #[serde(default)]
    output: Output,
}

impl Tool for CompileRecipe {
    fn about() -> About {
        let summary = "Turn the Python DSL into a recipe.";
        About { name: "compile_recipe", summary, detail: DSL, effect: Effect::CallsOut }
    }

    fn declare(&self, access: &mut Access) {
        Job::of_code(Mode::Compile, &self.source).declare(access);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        Job::of_code(Mode::Compile, &self.source).answer_on_context(call, self.output)
    }

    fn output(&self) -> Output {
        self.output
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct RunRecipeCode {
    #[serde(flatten)]
    source: RecipeCode,
    #[serde(default)]
    dry_run: bool,
    #[serde(default)]
    output: Output,
}

impl Tool for RunRecipeCode {
    fn about() -> About {
        let summary = "Run a recipe that is written in the Python DSL.";
        About { name: "run_recipe_code", summary, detail: DSL, effect: Effect::CallsOut }
    }

    fn declare(&self, access: &mut Access) {
        Job::of_code(Mode::run(self.dry_run), &self.source).declare(access);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        Job::of_code(Mode::run(self.dry_run), &self.source).answer_on_context(call, self.output)
    }

    fn output(&self) -> Output {
        self.output
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Validate,
    Estimate,
    Compile,
    DryRun,
    Run,
}

impl Mode {
    fn run(is_dry: bool) -> Self {
        if is_dry { Self::DryRun } else { Self::Run }
    }
}

/// What the worker is asked to do.
#[derive(Serialize)]
struct Job<'a> {
    mode: Mode,
    /// Empty if there is `code`.
    recipe: Recipe,
    code: Option<&'a str>,
    context_id: &'a str,
}

impl<'a> Job<'a> {
    fn of_recipe(mode: Mode, recipe: &'a Recipe, context_id: &'a Option<String>) -> Self {
        let own_id = recipe.get("context_id").and_then(Value::as_str);
        let context_id = context_id.as_deref().or(own_id).unwrap_or(DEFAULT_ID);
        Self { mode, recipe: recipe.clone(), code: None, context_id }
    }

    fn of_code(mode: Mode, source: &'a RecipeCode) -> Self {
        Self { mode, recipe: Recipe::new(), code: Some(&source.code), context_id: &source.context_id }
    }

    fn declare(&self, access: &mut Access) {
        let mut code = CellCode::of(self.code.unwrap_or_default());
        if self.mode == Mode::Run {
            code = code.with_recipe(&json!([self.recipe, self.code]).to_string());
        }
        access.runs_cell(self.context_id, code);
    }

    fn answer_on_context(&self, call: &Call<'_>, output: Output) -> Answer {
        self.answer(call, Some(call.visit(self.context_id)?), output)
    }

    fn answer(&self, call: &Call<'_>, context: Option<Arc<Context>>, output: Output) -> Answer {
        let request = json!(self);
        let outcome = call.session.cells.recipe(context.as_deref(), request, call.task)?;
        match &outcome.failure {
            Some(failure) if output.is_json() => return Ok(Reply::error(failure, true).with_notices(&outcome.notices)),
            Some(_) => return Ok(cells::render(call, outcome)),
            None => {}
        }
        let result = result_of(&outcome).ok_or(ToolError::RecipeResultNotJson)?;
        let has_failed = result["success"] == false;
        let reply = if output.is_json() { Reply::json(result) } else { Reply::text(in_short(&result)) };
        Ok(reply.failed_if(has_failed).with_notices(outcome.notices))
    }
}

/// The worker's result, with what only the server knows about the code that ran.
fn result_of(outcome: &Outcome) -> Option<Value> {
    let mut result: Value = serde_json::from_str::<Recipe>(outcome.value.as_ref()?.as_str()).ok()?.into();
    let pointer = if result.get("execution").is_some() { "/execution" } else { "/compiled/execution" };
    if let Some(execution) = result.pointer_mut(pointer) {
        *execution = json!({
            "variables_updated": outcome.updated,
            "execution_time_ms": outcome.elapsed.as_millis(),
            "stdout": outcome.stdout.as_str(),
            "stderr": outcome.stderr.as_str(),
        });
    }
    Some(result)
}

/// A run's value or error alone. Anything else is short already.
fn in_short(result: &Value) -> String {
    let run = result.get("run").unwrap_or(result);
    match (run.get("value"), run["error"].as_str()) {
        (Some(Value::String(text)), _) => text.clone(),
        (Some(Value::Array(items)), _) => {
            let items: Vec<String> = items.iter().map(Value::to_string).collect();
            format!("[{}]", items.join(",\n "))
        }
        (Some(value), _) => value.to_string(),
        (None, Some(error)) => format!("Error: {error}"),
        (None, None) => result.to_string(),
    }
}
