//! Whether sub-queries have someone to answer them.

use std::io;
use std::net::TcpStream;

use reqwest::Url;

use super::{Finding, broken, doubtful, good};
use crate::config::Settings;
use crate::config::values::Backend as Choice;
use crate::llm::{self, Client, Meter, Question};
use crate::net::is_loopback;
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
    if choice == Choice::Api
        && let Some(api) = &models.api
        && is_loopback(api.url.host_str().unwrap_or_default())
        && let Err(error) = connect(&api.url)
    {
        return broken(
            format!("Sub-queries go to {destination}, where nothing listens: {error}."),
            "Start that server, or correct ALEPH_SUB_QUERY_URL.",
        );
    }
    let seconds = models.timeout(choice).as_secs_f64();
    good(format!("Sub-queries go to {destination}, with {seconds} s for each (--sub-query-timeout)"))
}

fn connect(url: &Url) -> io::Result<TcpStream> {
    TcpStream::connect(&url.socket_addrs(|| None)?[..])
}

/// It makes one paid call.
pub fn ask(session: &Session) -> Finding {
    let questions = vec![Question { prompt: "Reply with the word OK.", slice: None }];
    let options = SubQueryOptions::default();
    let answers = session.models.ask(questions, &options, None, &Meter::default(), &Task::default(), &|| false);
    let why = match answers.map(|mut answers| answers.remove(0)) {
        Ok(Ok(_)) => return good("The backend answered a question"),
        Ok(Err(failed)) => failed.message,
        Err(error) => error.to_string(),
    };
    broken(format!("The backend did not answer: {why}"), "Check its key, model and URL, or log in to the CLI.")
}
