//! Aider.

use std::path::Path;

use super::{Description, Plan, Ran, Reason, UserFolder};
use crate::config::ModelSettings;
use crate::llm::Refusal;
use crate::llm::backend::Usage;

pub const DESCRIPTION: Description =
    Description { plan, defuse: None, share: None, read, usage, tidy: None, max_message_bytes: 8 << 20 };

const HOME: UserFolder = UserFolder { variable: "HOME", in_home: "" };
const ARGUMENTS: &str = "--message-file /dev/stdin --chat-mode ask --no-git --dry-run --no-pretty --no-stream \
    --no-fancy-input --no-check-update --no-analytics --no-show-model-warnings --no-show-release-notes \
    --no-detect-urls --no-suggest-shell-commands --chat-history-file /dev/null --input-history-file /dev/null \
    --llm-history-file {folder}/exchange --encoding utf-8";
/// Without a model, aider takes the first of these that it has a key for.
const VENDORS: [&str; 5] = ["OPENROUTER", "ANTHROPIC", "DEEPSEEK", "OPENAI", "GEMINI"];

fn plan(settings: &ModelSettings, model: Option<&str>) -> Result<Plan, Refusal> {
    let env = &settings.env;
    let configured = HOME.read(env, ".aider.conf.yml", configured_model)?;
    let model = model.or(env.text("AIDER_MODEL")).or(configured.as_deref());
    let has_key = |vendor: &&str| env.text(&format!("{vendor}_API_KEY")).is_some();
    let vendor = match model {
        Some(model) => vendor_of(model),
        None => VENDORS.into_iter().find(has_key).unwrap_or_default().to_owned(),
    };
    let mut plan = Plan::new(ARGUMENTS, model, &[&format!("{vendor}_"), &format!("AIDER_{vendor}_")]);
    // It wraps the answer to the terminal's width, which would break a string in JSON.
    plan.variable("COLUMNS", "10000000");
    Ok(plan)
}

fn configured_model(yaml: &str) -> Result<Option<String>, serde_saphyr::Error> {
    #[derive(serde::Deserialize)]
    struct Settings {
        model: Option<String>,
    }
    Ok(serde_saphyr::from_str::<Option<Settings>>(yaml)?.and_then(|settings| settings.model))
}

fn vendor_of(model: &str) -> String {
    let is_one_of = |names: &[&str]| names.iter().any(|name| model.starts_with(name));
    match model.split_once('/') {
        Some(("bedrock", _)) => "AWS".into(),
        Some(("vertex_ai", _)) => "GOOGLE".into(),
        Some((provider, _)) => provider.split('_').next().unwrap_or(provider).to_uppercase(),
        None if is_one_of(&["claude", "sonnet", "opus", "haiku"]) => "ANTHROPIC".into(),
        None if is_one_of(&["gemini", "flash"]) => "GEMINI".into(),
        None if is_one_of(&["deepseek", "r1"]) => "DEEPSEEK".into(),
        None => "OPENAI".into(),
    }
}

/// The answer lies between a banner and a line of token counts. After an error there is no such
/// line, though the exit status is still 0.
fn read(Ran { finished, folder, .. }: &Ran<'_>) -> Result<String, Option<Reason>> {
    let output = finished.stdout.as_str();
    let error = || output.find("litellm.").map(|at| Reason::Said(output[at..].trim().to_owned()));
    if output.lines().any(|line| line.starts_with("Model ") && line.ends_with(" has hit a token limit!")) {
        return Err(Some(Reason::TokenLimit));
    }
    let (before, _) = output.rsplit_once("\nTokens: ").ok_or_else(error)?;
    let banner_end = before.find("\nRepo-map: ").or(before.find("Aider v")).ok_or(None)?;
    let (_, answer) = before[banner_end + 1..].split_once("\n\n").ok_or(None)?;
    Ok(logged_answer(folder).unwrap_or_else(|| answer.to_owned()))
}

/// What it prints has spaces for tabs, and the model's reasoning in front. Its log has the reply as it came.
fn logged_answer(folder: &Path) -> Option<String> {
    let log = std::fs::read_to_string(folder.join("exchange")).ok()?;
    let (_, response) = log.rsplit_once("\nLLM RESPONSE ")?;
    let lines: Vec<&str> = response.lines().filter_map(|line| line.strip_prefix("ASSISTANT ")).collect();
    Some(lines.join("\n"))
}

/// From `1.2k sent, 3 received. Cost: $0.01 message, …`.
fn usage(Ran { finished, .. }: &Ran<'_>) -> Option<Usage> {
    let (_, counts) = finished.stdout.rsplit_once("\nTokens: ")?;
    let words: Vec<&str> = counts.split_whitespace().collect();
    let before = |label: &str| words.windows(2).find(|pair| pair[1].starts_with(label)).map(|pair| pair[0]);
    Some(Usage {
        input_tokens: token_count(before("sent")?)?,
        output_tokens: token_count(before("received")?)?,
        cost_usd: before("message").and_then(|cost| cost.trim_start_matches('$').parse().ok()),
    })
}

/// From `3` or `1.2k`.
fn token_count(figure: &str) -> Option<usize> {
    let count = match figure.strip_suffix('k') {
        Some(thousands) => thousands.parse::<f64>().ok()? * 1000.0,
        None => figure.parse().ok()?,
    };
    Some(count as usize)
}
