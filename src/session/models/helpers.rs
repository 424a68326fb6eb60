//! What a cell's helpers read and change about its sub-queries.

use serde_json::{Value, json};

use super::{Models, backend_named};
use crate::config::values::Backend as Choice;
use crate::session::{Changes, Error};

impl Models {
    /// What `budget()` gives a cell.
    pub(in crate::session) fn budget_report(&self) -> Value {
        let scope = self.scope();
        let budget = &scope.budget;
        let status = budget.status();
        json!({
            "sub_queries_used": status.sub_queries_used,
            "sub_queries_left": budget.calls_left(),
            "max_sub_queries": budget.limits.max_sub_queries,
            "tokens_used": status.tokens_used,
            "tokens_left": budget.tokens_left(),
            "iterations_left": budget.turns_left(),
            "seconds_left": budget.seconds_left(),
            "tokens_are_estimated": budget.has_estimates(),
            "cost_used": status.cost_used,
        })
    }

    /// What `get_config()` gives a cell. It holds no key.
    pub(in crate::session) fn config_report(&self) -> Value {
        let settings = self.resources.settings();
        let models = &settings.models;
        let seconds = |backend| models.timeout(backend).as_secs_f64();
        json!({
            "sub_query_backend": models.backend.to_string(),
            "sub_query_backend_resolved": self.resolved_backend().map(|backend| backend.to_string()),
            "sub_query_timeout_seconds": {"cli": seconds(Choice::Claude), "api": seconds(Choice::Api)},
            "sub_query_share_session": models.share_session,
            "sub_query_api": {"model": models.api.as_ref().and_then(|api| api.model.as_ref())},
            "sub_query_claude": {"model": models.claude.model, "effort": models.claude.effort},
            "sub_query_codex": {
                "mode": "exec",
                "model": models.codex.model,
                "reasoning_effort": models.codex.effort,
                "profile": models.codex.profile,
            },
            "context_policy": settings.context_policy.to_string(),
        })
    }

    pub(in crate::session) fn set_backend(&self, name: &str) -> Result<Value, Error> {
        let backend = backend_named(name)?;
        let changes = Changes { sub_query_backend: Some(backend), ..Changes::default() };
        self.resources.live_settings.change(&changes)?;
        let resolved = self.resolved_backend().map_or("none".into(), |backend| backend.to_string());
        Ok(format!("sub_query_backend set to '{backend}' (resolved: '{resolved}')").into())
    }
}
