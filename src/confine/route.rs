//! The way that the kernel takes through a path.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

/// Where Linux gives up, too.
const MAX_SYMLINKS: usize = 40;

#[derive(Default)]
pub struct Route {
    /// Every folder, symlink and file on the way, whether it exists or not. Only its last part can be a symlink.
    pub steps: Vec<PathBuf>,
    pub existing_steps: Vec<PathBuf>,
    /// Where the path leads, without symlinks.
    pub end: PathBuf,
    symlinks: usize,
}

impl Route {
    /// `path` is absolute.
    pub fn of(path: &Path) -> Self {
        let mut route = Self::default();
        route.follow(path);
        route
    }

    fn follow(&mut self, path: &Path) {
        for part in path.components() {
            match part {
                Component::ParentDir => {
                    self.end.pop();
                }
                Component::Normal(name) => self.step(self.end.join(name)),
                Component::RootDir => self.end = "/".into(),
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
    }

    fn step(&mut self, next: PathBuf) {
        self.steps.push(next.clone());
        let target = next.read_link();
        let exists = match &target {
            Ok(_) => true,
            // It is there, but is no symlink.
            Err(error) => error.kind() == ErrorKind::InvalidInput,
        };
        if exists {
            self.existing_steps.push(next.clone());
        }
        match target {
            Ok(target) if self.symlinks < MAX_SYMLINKS => {
                self.symlinks += 1;
                self.follow(&target);
            }
            _ => self.end = next,
        }
    }
}
