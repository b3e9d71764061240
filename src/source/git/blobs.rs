//! Reads many blobs through one `git cat-file`.
//!
//! Git stores a version as a chain of deltas. One process remembers what it has unpacked, where a new one starts again.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::repository::{GitRepository, object};

/// A damaged object can claim any size, so the size cannot say where an answer ends. Each request is followed by one for
/// this name, which no repository has.
const NO_OBJECT: &str = "end..of..blob";

#[derive(Default)]
pub struct BlobReader(Mutex<Option<CatFile>>);

impl BlobReader {
    /// `None` if the clone lacks it. `id` must be in hex.
    pub fn content(&self, repository: &GitRepository, id: &str) -> Result<Option<Vec<u8>>> {
        let mut running = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut process = match running.take() {
            Some(process) => process,
            None => CatFile::start(repository)?,
        };
        let Some(content) = process.blob(id) else {
            // It may have ended, or have more to say. A process of its own gives what can be read of a damaged object.
            return repository.content(id);
        };
        *running = Some(process);
        Ok(Some(content))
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
        self.child.stdin.as_mut()?.write_all(format!("{id}\n{NO_OBJECT}\n").as_bytes()).ok()?;
        let mut header = String::new();
        self.answers.read_line(&mut header).ok()?;
        let size = object(header.trim_end(), "blob")?.size;
        let (mut content, ending) = (Vec::new(), format!("\n{NO_OBJECT} missing\n"));
        while !content.ends_with(ending.as_bytes()) {
            let arrived = self.answers.fill_buf().ok().filter(|bytes| !bytes.is_empty())?;
            content.extend_from_slice(arrived);
            let count = arrived.len();
            self.answers.consume(count);
        }
        content.truncate(content.len() - ending.len());
        (content.len() as u64 == size).then_some(content)
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
