//! What all network work shares: the async runtime and the set-up of an HTTP client.

use std::io;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::{Client, Url};
use tokio::runtime::Runtime;

/// Runs `work` to its end on this thread, or drops it and gives `None` once `is_cancelled`.
pub fn block_on<T>(work: impl Future<Output = T>, is_cancelled: &dyn Fn() -> bool) -> io::Result<Option<T>> {
    let cancelled = async {
        while !is_cancelled() {
            tokio::time::sleep(Duration::from_millis(20)).await;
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
    const TICK: Duration = Duration::from_millis(250);
    const TIME_TO_READ: Duration = Duration::from_secs(1);
    let expiry = async {
        let mut left = limit;
        while !left.is_zero() {
            let step = left.min(TICK);
            let started = Instant::now();
            tokio::time::sleep(step).await;
            left -= step;
            let was_stopped = started.elapsed() > step + TICK / 2;
            if was_stopped && left < TIME_TO_READ {
                tokio::time::sleep(TIME_TO_READ).await;
                return;
            }
        }
    };
    tokio::select! {
        biased;
        finished = work => Some(finished),
        () = expiry => None,
    }
}

/// It is made on first use, and again in a forked process.
pub fn runtime() -> io::Result<&'static Runtime> {
    // A fork leaves the parent's runtime without its threads, so that one is abandoned, not dropped.
    static CURRENT: Mutex<Option<(u32, &'static Runtime)>> = Mutex::new(None);
    let mut current = CURRENT.lock();
    if let Some((_, runtime)) = current.filter(|&(owner, _)| owner == std::process::id()) {
        return Ok(runtime);
    }
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    Ok(current.insert((std::process::id(), Box::leak(Box::new(runtime)))).1)
}

pub fn client_for(url: &Url) -> reqwest::Result<Client> {
    #[allow(
        deprecated,
        reason = "it lacks only post-quantum key exchange; aws-lc adds a large C build to each install"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would take the data to a place that the user did not name.
    let mut client = Client::builder().redirect(reqwest::redirect::Policy::none());
    client = client.user_agent(concat!("aleph/", env!("CARGO_PKG_VERSION"))).connect_timeout(Duration::from_secs(15));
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
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

pub fn is_loopback(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}
