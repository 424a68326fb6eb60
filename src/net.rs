//! What all network work shares: the async runtime, time limits, and the set-up of an HTTP client.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::redirect::Policy;
use reqwest::{Client, Url};
use tokio::runtime::{Builder, Runtime};
use tokio::time::sleep;

const CANCEL_POLL: Duration = Duration::from_millis(20);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A time limit is counted down in steps of this length, however long each really takes.
const TICK: Duration = Duration::from_millis(250);
/// A process that was stopped near its limit has this long to read what came meanwhile.
const TIME_TO_READ: Duration = Duration::from_secs(1);

/// Runs `work` to its end on this thread, or drops it and gives `None` once `is_cancelled`.
pub fn block_on<T>(work: impl Future<Output = T>, is_cancelled: &dyn Fn() -> bool) -> io::Result<Option<T>> {
    let cancelled = async {
        while !is_cancelled() {
            sleep(CANCEL_POLL).await;
        }
    };
    Ok(runtime()?.block_on(async {
        tokio::select! {
            biased;
            () = cancelled => None,
            finished = work => Some(finished),
        }
    }))
}

/// `None` if `work` takes longer than `limit`. Time in which this process was stopped does not count,
/// since a reply may have come meanwhile.
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        finished = work => Some(finished),
        () = sleep_in_running_time(limit) => None,
    }
}

async fn sleep_in_running_time(mut left: Duration) {
    while !left.is_zero() {
        let step = left.min(TICK);
        let started = Instant::now();
        sleep(step).await;
        left -= step;
        let was_stopped = started.elapsed() > step + TICK / 2;
        if was_stopped && left < TIME_TO_READ {
            return sleep(TIME_TO_READ).await;
        }
    }
}

/// It is made on first use, and again in a forked process.
pub fn runtime() -> io::Result<&'static Runtime> {
    static CURRENT: Mutex<Option<(u32, &'static Runtime)>> = Mutex::new(None);
    let this_process = std::process::id();
    let mut current = CURRENT.lock();
    if let Some((owner, runtime)) = *current
        && owner == this_process
    {
        return Ok(runtime);
    }
    // A fork leaves the parent's runtime without its threads, so a runtime is leaked and never dropped.
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let runtime: &Runtime = Box::leak(Box::new(runtime));
    *current = Some((this_process, runtime));
    Ok(runtime)
}

pub fn client_for(url: &Url) -> reqwest::Result<Client> {
    #[allow(
        deprecated,
        reason = "it lacks only post-quantum key exchange; aws-lc adds a large C build to each install"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut client = Client::builder()
        // A redirect would take the data to a place that the user did not name.
        .redirect(Policy::none())
        .user_agent(concat!("aleph/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT);
    if is_loopback(url.host_str().unwrap_or_default()) {
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        // Reading the system's certificates is slow, and fails where there are none.
        client = client.tls_certs_only([]);
    }
    client.build()
}

/// The deepest cause, which is the one that says what happened.
pub fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

pub fn is_loopback(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
