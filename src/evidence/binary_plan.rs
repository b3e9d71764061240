//! The file that `terraform plan -out` writes.

use std::io::{Cursor, Read};

use anyhow::{Result, anyhow, bail};
use foldhash::HashMap;
use zip::ExtraField;

use super::limits::MAX_FILE_BYTES;
use super::{Delta, Outcome, Piece, PieceKind, Shown, Verb};
use crate::secrets::Redactor;
use crate::terraform::{Address, Header, Marked, Value, read_whole};
use crate::time::{SECOND, Time};

/// A plan file holds the state before and after its refresh, so it shows drift. What it would change is in a
/// private format, and is not read. `None` for any other zip file.
pub fn read(bytes: Vec<u8>, mut teacher: Redactor) -> Result<Option<Piece>> {
    let mut archive =
        zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| anyhow!("it is a damaged zip file: {error}"))?;
    let Some(index) = archive.index_for_name("tfplan") else { return Ok(None) };
    let written = archive.by_index(index)?.extra_data_fields().find_map(|field| match field {
        ExtraField::ExtendedTimestamp(stamp) => stamp.mod_time(),
        _ => None,
    });
    let mut state = |name: &str| -> Result<Option<(Header, Vec<Marked>)>> {
        let Ok(member) = archive.by_name(name) else { return Ok(None) };
        let (size, mut bytes) = (member.size(), Vec::new());
        if size > MAX_FILE_BYTES {
            bail!("the state inside it is over the limit of 1 GiB");
        }
        member.take(size + 1).read_to_end(&mut bytes)?;
        read_whole(&bytes).map(Some).map_err(|fault| anyhow!("the state inside it cannot be read: {fault}"))
    };
    let Some((header, refreshed)) = state("tfstate")? else { bail!("it is a plan file with no state inside") };
    let stored = state("tfstate-prev")?.map_or_else(|| refreshed.clone(), |(_, instances)| instances);

    let mut piece = Piece::new(PieceKind::Plan);
    piece.outcome = Outcome::Succeeded;
    piece.started = written.map(|seconds| Time(i64::from(seconds) * SECOND));
    piece.base = header.serial.zip(header.lineage);
    let after: HashMap<&Address, &Value> =
        refreshed.iter().map(|marked| (&marked.address, &marked.instance.attributes)).collect();
    for Marked { address, instance, .. } in stored.iter().filter(|marked| marked.address.is_managed()) {
        let (before, drift) = (&instance.attributes, |verb| Delta::new(address.clone(), verb, None));
        piece.mention(address, before.text_of("id"));
        piece.drift.extend(match after.get(address) {
            Some(&after) => (after != before).then(|| Delta {
                shown: Shown::Everything,
                before: before.clone(),
                after: after.clone(),
                ..drift(Verb::Update)
            }),
            None => Some(drift(Verb::Delete)),
        });
    }
    for Marked { address, instance, marks, .. } in stored.into_iter().chain(refreshed) {
        teacher.learn(&address, &instance.attributes, &marks);
    }
    piece.secrets = teacher.take_learned();
    Ok(Some(piece))
}
