use std::convert::Infallible;
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use super::*;

const PAYLOAD_BYTES: usize = 100_000;

struct Fixture {
    scratch: tempfile::TempDir,
    builds: AtomicUsize,
}

impl Fixture {
    fn new() -> Self {
        Self { scratch: tempfile::tempdir().unwrap(), builds: AtomicUsize::new(0) }
    }

    fn path(&self) -> PathBuf {
        self.scratch.path().join("store")
    }

    fn store(&self, max_bytes: u64) -> Store {
        Store::new(Some(self.path()), max_bytes)
    }

    fn entry(&self, store: &Store, content: u8, source: Option<&str>) -> Arc<Entry> {
        let key = Key::new(Derivation::Extraction, "", ContentHash::of(&[content]));
        let build = || {
            self.builds.fetch_add(1, Ordering::Relaxed);
            Ok::<_, Infallible>(vec![content; PAYLOAD_BYTES])
        };
        let Ok(entry) = store.entry(key, source.map(Path::new), build);
        assert_eq!(entry.bytes(), vec![content; PAYLOAD_BYTES]);
        entry
    }

    fn builds(&self) -> usize {
        self.builds.load(Ordering::Relaxed)
    }

    fn entry_files(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.path()).unwrap().map(|file| file.unwrap().path());
        files.filter(|path| path.extension().is_some_and(|suffix| suffix == "entry")).collect()
    }

    fn age_by(&self, age: Duration) {
        for path in self.entry_files() {
            fs::File::open(path).unwrap().set_modified(SystemTime::now() - age).unwrap();
        }
    }
}

#[test]
fn an_entry_is_built_once_however_many_ask() {
    let fixture = Fixture::new();
    let store = fixture.store(u64::MAX);
    std::thread::scope(|scope| {
        let askers: Vec<_> = (0..8).map(|_| scope.spawn(|| fixture.entry(&store, 1, None))).collect();
        let _held: Vec<_> = askers.into_iter().map(|asker| asker.join().unwrap()).collect();
    });
    assert_eq!(fixture.builds(), 1);
    assert!(!fixture.path().exists());
}

#[test]
fn another_server_finds_it_unless_it_is_damaged() {
    let fixture = Fixture::new();
    fixture.entry(&fixture.store(u64::MAX), 1, Some("a"));
    fixture.entry(&fixture.store(u64::MAX), 1, Some("a"));
    assert_eq!(fixture.builds(), 1);

    let path = &fixture.entry_files()[0];
    let whole = fs::read(path).unwrap();
    let flipped = [&whole[..5000], &[0], &whole[5001..]].concat();
    for (count, damaged) in [&flipped[..], &whole[..5000], &whole[..3], &[]].into_iter().enumerate() {
        fs::write(path, damaged).unwrap();
        fixture.entry(&fixture.store(u64::MAX), 1, Some("a"));
        assert_eq!(fixture.builds(), count + 2);
    }
}

#[test]
fn an_open_entry_that_is_cut_short_is_not_read() {
    let fixture = Fixture::new();
    let store = fixture.store(u64::MAX);
    let held = fixture.entry(&store, 1, Some("a"));
    fs::write(&fixture.entry_files()[0], "").unwrap();
    assert!(!held.is_intact());
    fixture.entry(&store, 1, Some("a"));
    assert!(!held.is_intact(), "its name now belongs to a new file");
}

#[test]
fn the_least_recently_used_go_first_and_the_limit_holds() {
    let fixture = Fixture::new();
    let limit = 11 * PAYLOAD_BYTES as u64;
    let store = fixture.store(limit);
    for content in 0..10 {
        fixture.entry(&store, content, Some("a"));
    }
    fixture.age_by(Duration::from_secs(3600));
    fixture.entry(&store, 0, Some("a"));
    for content in 10..15 {
        fixture.entry(&store, content, Some("a"));
        assert!(contents(&fixture.path()).bytes <= limit);
    }
    for content in [0, 10, 14] {
        fixture.entry(&store, content, Some("a"));
    }
    assert_eq!(fixture.builds(), 15);
}

#[test]
fn unused_entries_expire() {
    let fixture = Fixture::new();
    fixture.entry(&fixture.store(u64::MAX), 1, Some("a"));
    fixture.age_by(LIFETIME + Duration::from_secs(60));
    fixture.entry(&fixture.store(u64::MAX), 2, Some("a"));
    assert_eq!(fixture.entry_files().len(), 1);
}

#[test]
fn forgetting_a_source_spares_what_another_uses() {
    let fixture = Fixture::new();
    let store = fixture.store(u64::MAX);
    for (content, source) in [(1, "a"), (2, "a"), (2, "b")] {
        fixture.entry(&store, content, Some(source));
    }
    fixture.store(u64::MAX).forget(Path::new("a"), &["b".into()]);
    assert_eq!(fixture.entry_files().len(), 1);
    fixture.entry(&store, 2, Some("b"));
    assert_eq!(fixture.builds(), 2);
}
