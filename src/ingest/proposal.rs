//! Reads the plans that `check` is asked about. They are masked and matched like evidence, and never stored.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};

use anyhow::Result;

use super::attach::attachment_of;
use super::scrub::evidence_redactor;
use crate::error::{hinted, one_line};
use crate::evidence::{Delta, EvidenceReader, FileContent, Outcome, Piece, PieceKind, Shown, Verb};
use crate::store::{Store, StoredPiece};
use crate::time::Time;

const FORMS: &str = "give the text that `terraform plan` prints, or the output of `terraform show -json PLANFILE`";

/// `input` is a file, or `-`. It can hold several plans, as Terragrunt prints them. `commit` is the one that they are from.
pub fn read_proposals(store: &Store, input: &str, commit: Option<&str>) -> Result<Vec<StoredPiece>> {
    let name = if input == "-" { "standard input" } else { input };
    let refusal = |cause: &str| hinted(format!("cannot check {name}: {cause}"), FORMS);
    let bytes: Box<dyn Read> = if input == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(input).map_err(|error| refusal(&error.to_string()))?)
    };
    let mut redactor = evidence_redactor(store)?;
    let content = EvidenceReader::new(redactor.blank()).read(bytes, |_| Ok(()));
    let mut pieces = match content.map_err(|error| refusal(&one_line(&error)))? {
        FileContent::Pieces(pieces) | FileContent::Mixed(pieces, _) => pieces,
        FileContent::Trail(_) => return Err(refusal("it is CloudTrail")),
        FileContent::Other(what) => return Err(refusal(&format!("it is {what}"))),
    };
    for piece in &pieces {
        redactor.absorb(piece.secrets.clone());
    }
    store.spare_identities(&mut redactor, None)?;
    // A job can print one plan both as text and as JSON, which says more.
    let changed = |piece: &Piece| BTreeSet::from_iter(piece.planned.iter().map(|delta| delta.address.clone()));
    let in_json: Vec<_> = pieces.iter().filter(|piece| piece.kind == PieceKind::Plan).map(changed).collect();
    pieces.retain(|piece| piece.kind == PieceKind::Plan || !in_json.contains(&changed(piece)));
    let mut plans = Vec::new();
    for piece in pieces {
        if let Some(fault) = why_it_cannot_be_checked(&piece) {
            return Err(refusal(fault));
        }
        piece.spare_own_ids(&mut redactor);
        piece.teach_keys(&mut redactor);
        let mut plan = StoredPiece::unstored(name, Time::now(), redactor.evidence(piece).into_inner());
        plan.file.attribution.given.commit = commit.map(str::to_owned);
        plan.attachment = attachment_of(store, &plan)?;
        plans.push(plan);
    }
    Ok(plans)
}

/// To find no risk in what could not be read would say that all is well.
fn why_it_cannot_be_checked(piece: &Piece) -> Option<&'static str> {
    let lacks_values = |delta: &Delta| delta.verb == Verb::Update && delta.shown == Shown::Nothing;
    match piece.outcome {
        _ if piece.base.is_some() => Some("it is a binary plan file, which only Terraform can read in full"),
        _ if piece.applied => Some("it is the log of an apply, which has already happened"),
        Outcome::Failed => Some("the plan failed"),
        Outcome::CutShort => Some("the plan is cut short"),
        _ if piece.lists_all_drift && piece.planned.iter().any(lacks_values) => {
            Some("it is the output of plan -json, which has no values")
        }
        Outcome::Succeeded => None,
    }
}
