//! Parallel work with results in order. Its threads are scoped, because a pool would not survive
//! the fork that makes a checkpoint.

use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

/// How far a thread may run ahead of the consumer, which bounds the memory of waiting results.
const LEAD: usize = 32;
/// Starting a thread costs about as much as a quick scan of this many items.
const ITEMS_PER_THREAD: usize = 4;

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).min(16));

/// Gives `consume` an iterator over `produce(item)`. Work stops soon after `consume` returns.
pub fn ordered<I: Sync, T: Send, R>(
    items: &[I],
    produce: impl Fn(&I) -> T + Sync,
    consume: impl FnOnce(&mut dyn Iterator<Item = T>) -> R,
) -> R {
    let lanes = match items.len() / ITEMS_PER_THREAD {
        0 | 1 => 1,
        worthwhile => worthwhile.min(*CORES),
    };
    let produce = &produce;
    thread::scope(|scope| {
        // The calling thread works the first lane, and any whose thread could not start.
        let start = |lane: usize| -> Option<Receiver<T>> {
            let (results, receiver) = sync_channel(LEAD);
            let work = move || items[lane..].iter().step_by(lanes).all(|item| results.send(produce(item)).is_ok());
            thread::Builder::new().spawn_scoped(scope, work).ok().map(|_| receiver)
        };
        let receivers: Vec<_> = [None].into_iter().chain((1..lanes).map(start)).collect();
        let mut results = items.iter().zip(receivers.iter().cycle()).map(|(item, receiver)| {
            receiver.as_ref().and_then(|receiver| receiver.recv().ok()).unwrap_or_else(|| produce(item))
        });
        consume(&mut results)
    })
}
