//! Parallel work with results in order. Its threads are scoped, because a pool would not survive
//! the fork that makes a checkpoint.

use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

/// How far a thread may run ahead of the consumer, which bounds the memory of waiting results.
const MAX_WAITING_RESULTS: usize = 32;
/// Starting a thread costs about as much as a quick scan of this many items.
const ITEMS_PER_THREAD: usize = 4;

const MAX_THREADS: usize = 16;

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS));

/// Gives `consume` an iterator over `produce(item)`. Work stops soon after `consume` returns.
pub fn ordered<I: Sync, T: Send, R>(
    items: &[I],
    produce: impl Fn(&I) -> T + Sync,
    consume: impl FnOnce(&mut dyn Iterator<Item = T>) -> R,
) -> R {
    ordered_on(items.len() / ITEMS_PER_THREAD, items, produce, consume)
}

/// As `ordered`, where the caller knows how many threads the work is worth.
pub fn ordered_on<I: Sync, T: Send, R>(
    worthwhile_threads: usize,
    items: &[I],
    produce: impl Fn(&I) -> T + Sync,
    consume: impl FnOnce(&mut dyn Iterator<Item = T>) -> R,
) -> R {
    let threads = if worthwhile_threads > 1 { worthwhile_threads.min(*CORES) } else { 1 };
    let produce = &produce;
    thread::scope(|scope| {
        // The items are dealt out in turn. The calling thread takes the shares that have no receiver: the first,
        // and any whose thread could not start.
        let mut receivers: Vec<Option<Receiver<T>>> = vec![None];
        for first_item in 1..threads {
            let (sender, receiver) = sync_channel(MAX_WAITING_RESULTS);
            let work = move || {
                for item in items[first_item..].iter().step_by(threads) {
                    if sender.send(produce(item)).is_err() {
                        break;
                    }
                }
            };
            let has_started = thread::Builder::new().spawn_scoped(scope, work).is_ok();
            receivers.push(has_started.then_some(receiver));
        }
        let mut results = items.iter().zip(receivers.iter().cycle()).map(|(item, receiver)| {
            let received = receiver.as_ref().and_then(|receiver| receiver.recv().ok());
            received.unwrap_or_else(|| produce(item))
        });
        consume(&mut results)
    })
}
