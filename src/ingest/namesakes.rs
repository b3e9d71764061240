//! Tells whether a file is one that is stored already. Two runs can print the same bytes, so those do not settle it.
//!
//! The same path is the same file, and adding it with `--state` or `--at` corrects it. Under another name it is another
//! run if it comes with another time or state, and a copy if nothing tells the two apart.

use std::path::Path;

use anyhow::Result;

use crate::store::{EvidenceFile, Store};

pub enum Known {
    Same(EvidenceFile),
    /// Of a file with another name.
    Copy(EvidenceFile),
    /// With the number that it gets among the files that have these bytes.
    New(u32),
}

/// `is_stream` says that the name is no place, as that of a pipe is not.
pub fn look_up(store: &Store, offered: &EvidenceFile, is_stream: bool) -> Result<Known> {
    let namesakes = store.evidence_files_with(&offered.sha256)?;
    // CloudTrail records carry their own times and ids.
    let is_same = |old: &&EvidenceFile| old.trail.is_some() || (!is_stream && is_same_path(old, offered));
    if let Some(old) = namesakes.iter().find(is_same) {
        return Ok(Known::Same(old.clone()));
    }
    for old in &namesakes {
        let is_correction = is_stream && old.name == offered.name && only_adds_to(offered, old);
        if is_correction {
            return Ok(Known::Same(old.clone()));
        }
        if !is_another_run(store, offered, old)? {
            return Ok(Known::Copy(old.clone()));
        }
    }
    Ok(Known::New(namesakes.iter().map(|old| old.copy).max().unwrap_or(0) + 1))
}

fn is_same_path(old: &EvidenceFile, offered: &EvidenceFile) -> bool {
    match &old.full_path {
        Some(_) => old.full_path == offered.full_path,
        None => old.name == offered.name || full_path(&old.name).is_some_and(|path| Some(path) == offered.full_path),
    }
}

/// `None` unless it names a local file.
pub fn full_path(name: &str) -> Option<String> {
    let path = Path::new(name).canonicalize().ok()?;
    path.is_file().then(|| path.display().to_string())
}

/// Whether `--state` and `--at` contradict nothing that was given before.
fn only_adds_to(offered: &EvidenceFile, old: &EvidenceFile) -> bool {
    let times = offered.given_time.zip(old.given_time);
    let states = offered.given_state.as_ref().zip(old.given_state.as_ref());
    times.is_none_or(|(new, old)| new == old)
        && states.is_none_or(|(new, old)| new == old)
        && !is_of_another_job(offered, old)
}

fn is_of_another_job(offered: &EvidenceFile, old: &EvidenceFile) -> bool {
    let [new, old] = [offered, old].map(|file| file.attribution.given.or(&file.attribution.from_ci));
    [(new.commit, old.commit), (new.pipeline, old.pipeline)]
        .into_iter()
        .any(|(new, old)| new.zip(old).is_some_and(|(new, old)| new != old))
}

fn is_another_run(store: &Store, offered: &EvidenceFile, old: &EvidenceFile) -> Result<bool> {
    let pieces = store.pieces_of_file(old.row)?;
    let is_dated_inside = pieces.iter().all(|stored| stored.piece.started.is_some());
    if !is_dated_inside && is_of_another_job(offered, old) {
        return Ok(true);
    }
    if let Some(time) = offered.given_time.or(offered.named_time).filter(|_| !is_dated_inside)
        && ![old.given_time, old.named_time].contains(&Some(time))
    {
        return Ok(true);
    }
    let Some(url) = offered.given_state.as_ref().filter(|url| old.given_state.as_ref() != Some(url)) else {
        return Ok(false);
    };
    for stored in pieces {
        match stored.attachment.state {
            Some(state) if store.state(state)?.url != *url => return Ok(true),
            // A run that says when it began happened once, so the state is news about that run.
            None if !is_dated_inside => return Ok(true),
            _ => {}
        }
    }
    Ok(false)
}
