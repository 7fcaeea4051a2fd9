//! The pipes of jobs that are no longer configured. What such a job has left running, as an engine
//! leaves its shims, still writes there, and would block once the pipe was full.

use crate::runtime::reactor::Reactor;
use crate::runtime::token::Token;
use crate::store::paths::RuntimeDir;
use crate::sys::files;
use std::fs::File;
use std::io::{ErrorKind, Read};

/// Each by its path, and opened for reading only, so that it ends with its last writer.
pub struct Orphans(Vec<(String, File)>);

fn folder(dir: &RuntimeDir) -> String {
    dir.file("orphans")
}

impl Orphans {
    pub fn resume(dir: &RuntimeDir, reactor: &mut Reactor) -> Self {
        let mut orphans = Self(Vec::new());
        for name in files::list(&folder(dir)) {
            orphans.open(reactor, format!("{}/{name}", folder(dir)));
        }
        orphans
    }

    fn open(&mut self, reactor: &mut Reactor, path: String) {
        if let Ok(pipe) = files::open(&path, libc::O_RDONLY | libc::O_NONBLOCK)
            && reactor.watch(&pipe, Token::Orphans).is_ok()
        {
            self.0.push((path, pipe));
            reactor.again(Token::Orphans);
        }
    }

    /// Moves the job's pipe to where a successor finds it, and a new job of that name does not.
    pub fn take_in(&mut self, dir: &RuntimeDir, reactor: &mut Reactor, job: &str) {
        let path = format!("{}/{job}.{}", folder(dir), reactor.now().0);
        if files::exists(&dir.pipe(job))
            && files::make_folders(&folder(dir), 0o700).is_ok()
            && std::fs::rename(dir.pipe(job), &path).is_ok()
        {
            self.open(reactor, path);
        }
    }

    pub fn drain(&mut self, reactor: &mut Reactor) {
        let mut buffer = vec![0; 16 << 10];
        self.0.retain_mut(|(path, pipe)| match pipe.read(&mut buffer) {
            Ok(1..) => {
                reactor.again(Token::Orphans);
                true
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => true,
            Ok(0) | Err(_) => {
                files::remove(path);
                false
            }
        });
    }
}
