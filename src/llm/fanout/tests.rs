use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::BoxFuture;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::config::values::Backend as Choice;
use crate::config::{ModelSettings, RetryPolicy};
use crate::llm::api::ApiError;
use crate::llm::backend::{Backend, Completion};
use crate::llm::budget::{Budget, Limits};
use crate::llm::fault::Fault;
use crate::llm::{Meter, RegexCheck};

/// A batch that is cut short is cancelled after this many steps of the script.
const STEPS_BEFORE_CANCEL: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Step {
    Unreachable,
    Status(u16),
    InvalidAnswer,
    GoodAnswer,
}

/// Plays its script round and round, and counts the requests that reach it.
struct Scripted {
    script: Vec<Step>,
    steps_played: AtomicUsize,
    requests: AtomicUsize,
}

impl Backend for Scripted {
    fn kind(&self) -> Choice {
        Choice::Api
    }

    fn destination(&self, _: Option<&str>) -> Result<String, Refusal> {
        Ok("the script".into())
    }

    fn retry_policy(&self) -> RetryPolicy {
        RetryPolicy { first_wait: 0.00005, ..RetryPolicy::default() }
    }

    fn complete<'a>(&'a self, prompt: &'a Prompt<'a>) -> BoxFuture<'a, Result<Completion, Fault>> {
        let step = self.script[self.steps_played.fetch_add(1, Ordering::Relaxed) % self.script.len()];
        if !matches!(step, Step::Unreachable) {
            self.requests.fetch_add(1, Ordering::Relaxed);
        }
        Box::pin(async move {
            tokio::task::yield_now().await;
            let text = match step {
                Step::Unreachable => {
                    return Err(Cause::CannotConnect { address: String::new(), reason: String::new() }.into());
                }
                Step::Status(status) => return Err(ApiError::with_status(status).into()),
                Step::InvalidAnswer => "invalid".into(),
                Step::GoodAnswer => format!("ok {}", prompt.slice.unwrap_or_default()),
            };
            Ok(Completion { text, usage: None })
        })
    }
}

#[derive(Debug)]
struct Case {
    slices: Vec<String>,
    use_cache: bool,
    is_cut_short: bool,
}

fn any_step() -> impl Strategy<Value = Step> {
    let failures =
        vec![Step::Unreachable, Step::Status(500), Step::Status(429), Step::Status(400), Step::InvalidAnswer];
    prop_oneof![5 => select(failures), 3 => Just(Step::GoodAnswer)]
}

fn any_case() -> impl Strategy<Value = Case> {
    let fields = (vec("[a-h]", 0..12), any::<bool>(), any::<bool>());
    fields.prop_map(|(slices, use_cache, is_cut_short)| Case { slices, use_cache, is_cut_short })
}

fn ask_and_check_answers(client: &Client, backend: &Arc<Scripted>, parent: &Arc<Budget>, case: &Case) {
    let regex = RegexCheck { pattern: "ok", search: &|pattern, text| Ok(text.contains(pattern)) };
    let batch = Batch {
        sharing: None,
        account: Account {
            backend: &(backend.clone() as Arc<dyn Backend>),
            settings: &ModelSettings::default(),
            budget: &Arc::new(Budget::new(Limits::default(), "").under(Some(parent.clone()))),
            meter: &Meter::default(),
            is_cancelled: &|| case.is_cut_short && backend.steps_played.load(Ordering::Relaxed) > STEPS_BEFORE_CANCEL,
        },
        questions: case.slices.iter().map(|slice| Question { prompt: "p", slice: Some(slice) }).collect(),
        model: None,
        checks: Checks { regex: Some(regex), retries: 2, ..Checks::default() },
        use_cache: case.use_cache,
        most_at_once: usize::MAX,
        task: &Task::default(),
    };
    for (answer, slice) in client.ask(&batch).unwrap_or_default().into_iter().zip(&case.slices) {
        if let Ok(text) = answer {
            assert_eq!(*text, format!("ok {slice}"));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(100))]
    #[test]
    fn no_mix_of_batches_retries_and_failures_passes_the_cap(
        cap in 0..40usize,
        script in vec(any_step(), 1..12),
        cases in vec(any_case(), 1..5),
    ) {
        let client = Client::default();
        let budget = Arc::new(Budget::new(Limits { max_sub_queries: Some(cap), ..Limits::default() }, ""));
        let backend = Arc::new(Scripted { script, steps_played: 0.into(), requests: 0.into() });
        std::thread::scope(|scope| {
            for case in &cases {
                scope.spawn(|| ask_and_check_answers(&client, &backend, &budget, case));
            }
        });
        net::block_on(client.in_flight.finished(), &|| false).unwrap();

        let requests = backend.requests.load(Ordering::Relaxed);
        let used = budget.status().sub_queries_used;
        prop_assert!(requests <= used && used <= cap, "{} requests, {} counted, cap {}", requests, used, cap);
        prop_assert_eq!(budget.calls_left(), Some(cap - used), "a reservation was not given back");
    }
}
