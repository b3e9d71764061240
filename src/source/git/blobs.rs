//! Reads many blobs through one `git cat-file`.
//!
//! Git stores a version as a chain of deltas. One process remembers what it has unpacked, where a new one starts again.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::repository::{GitRepository, object};

const MOST_RESERVED_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct BlobReader(Mutex<Option<CatFile>>);

impl BlobReader {
    /// `None` if the clone lacks it, or git cannot read it. `id` must be in hex.
    pub fn content(&self, repository: &GitRepository, id: &str) -> Result<Option<Vec<u8>>> {
        let mut running = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut process = match running.take() {
            Some(process) => process,
            None => CatFile::start(repository)?,
        };
        let content = process.blob(id);
        // After any other answer it may have ended, or have more to say.
        if content.is_some() {
            *running = Some(process);
        }
        Ok(content)
    }
}

struct CatFile {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl CatFile {
    fn start(repository: &GitRepository) -> Result<Self> {
        let mut child = repository.start(&["cat-file", "--batch"], Stdio::null())?;
        let answers = BufReader::new(child.stdout.take().expect("its output is piped"));
        Ok(Self { child, answers })
    }

    fn blob(&mut self, id: &str) -> Option<Vec<u8>> {
        self.child.stdin.as_mut()?.write_all(format!("{id}\n").as_bytes()).ok()?;
        let mut header = String::new();
        self.answers.read_line(&mut header).ok()?;
        let size = object(header.trim_end(), "blob")?.size;
        // A damaged object can claim any size.
        let mut content = Vec::with_capacity(size.min(MOST_RESERVED_BYTES) as usize);
        self.answers.by_ref().take(size).read_to_end(&mut content).ok()?;
        // A newline follows the content, unless git gave up in the middle.
        self.answers.read_exact(&mut [0]).ok()?;
        Some(content)
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
