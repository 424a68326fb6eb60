//! Whether sub-queries have someone to answer them.

use super::{Finding, broken, doubtful, good};
use crate::config::Settings;
use crate::config::values::Backend as Choice;
use crate::llm::{self, Client, Meter, Question};
use crate::sandbox::protocol::SubQueryOptions;
use crate::session::Session;
use crate::task::Task;

/// It sends nothing. `how_to_set` says where a missing variable belongs.
pub fn check(settings: &Settings, how_to_set: &str) -> Finding {
    let models = &settings.models;
    let choice = llm::resolve(models.backend, models);
    let destination = Client::default().backend(choice, models).and_then(|backend| backend.destination(None));
    let fix = format!("{how_to_set}, or choose a backend with --sub-query-backend.");
    let is_wanted = choice != Choice::Auto || settings.env.text("ALEPH_SUB_QUERY_MODEL").is_some();
    let destination = match destination {
        Ok(destination) => destination,
        Err(why) if is_wanted => return broken(format!("Sub-queries: {why}"), fix),
        Err(why) => return doubtful(format!("Everything but sub-queries works. {why}"), fix),
    };
    let url = models
        .api
        .as_ref()
        .map(|api| &api.url)
        .filter(|url| choice == Choice::Api && crate::net::is_loopback(url.host_str().unwrap_or_default()));
    if let Some(Err(error)) = url.map(|url| std::net::TcpStream::connect(&url.socket_addrs(|| None)?[..])) {
        return broken(
            format!("Sub-queries go to {destination}, where nothing listens: {error}."),
            "Start that server, or correct ALEPH_SUB_QUERY_URL.",
        );
    }
    let seconds = models.timeout(choice).as_secs_f64();
    good(format!("Sub-queries go to {destination}, with {seconds} s for each (--sub-query-timeout)"))
}

pub fn ask(session: &Session) -> Finding {
    let question = Question { prompt: "Reply with the word OK.", slice: None };
    let answers = session.models.ask(
        vec![question],
        &SubQueryOptions::default(),
        None,
        &Meter::default(),
        &Task::default(),
        &|| false,
    );
    match answers
        .map_err(|error| error.to_string())
        .and_then(|mut answers| answers.remove(0).map_err(|failed| failed.message))
    {
        Ok(_) => good("The backend answered a question"),
        Err(why) => {
            broken(format!("The backend did not answer: {why}"), "Check its key, model and URL, or log in to the CLI.")
        }
    }
}
