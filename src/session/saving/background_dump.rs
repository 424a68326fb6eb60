//! A thread that receives one dump, so that the autosaver can go on with other contexts.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use super::context_folder::ContextFolder;
use super::moment::Moment;
use crate::sandbox::SavePoint;
use crate::sandbox::dump::{ChunkStore, DumpError};

/// `SavePoint::dump_all` or `SavePoint::dump_small`.
type Dumping<T> = fn(&SavePoint, &dyn ChunkStore, &dyn Fn() -> bool) -> Result<T, DumpError>;

pub struct BackgroundDump<T> {
    pub moment: Moment,
    thread: JoinHandle<Result<T, DumpError>>,
    is_cancelled: Arc<AtomicBool>,
}

impl<T: Send + 'static> BackgroundDump<T> {
    pub fn start(moment: Moment, folder: &ContextFolder, dumping: Dumping<T>) -> io::Result<Self> {
        let is_cancelled = Arc::new(AtomicBool::new(false));
        let thread = thread::Builder::new().spawn({
            let point = moment.point.clone();
            let folder = folder.clone();
            let is_cancelled = is_cancelled.clone();
            move || dumping(&point, &folder, &|| is_cancelled.load(Ordering::Relaxed))
        })?;
        Ok(Self { moment, thread, is_cancelled })
    }

    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn join(self) -> (Moment, Result<T, DumpError>) {
        (self.moment, self.thread.join().unwrap_or(Err(DumpError::WriterFailed { variable: None })))
    }

    /// It writes nothing after this returns.
    pub fn cancel(self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        let _ = self.thread.join();
    }
}
