use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::{Context, Exit};
use crate::diagnose::newest_harm_edition;
use crate::error::hinted;
use crate::render::rows;
use crate::store::{Access, Acknowledgement};
use crate::time::Time;

/// Mark a finding as reviewed, so that --fail-on no longer counts it
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist ack 3fa9c2d41b --note 'Moved to private subnets on purpose; see CHG-1042'
  tfhist ack 3fa9c2d41b --undo

An acknowledgement lapses if the finding's severity rises.")]
pub struct Ack {
    /// A finding's id, or the start of it
    finding: String,
    /// Why it needs no more attention
    #[arg(long, value_name = "TEXT", required_unless_present = "undo", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    note: Option<String>,
    /// Who reviewed it [default: your user name]
    #[arg(long, value_name = "WHO")]
    by: Option<String>,
    /// Withdraw the acknowledgement
    #[arg(long)]
    undo: bool,
}

impl Ack {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = context.open(Access::Annotate)?;
        let (state, finding) = context.inquire(&store, |inquiry, _| {
            let (state, finding) = inquiry.finding(&self.finding)?;
            store.transaction(|| inquiry.diagnosed(&state)?.keep_ids())?;
            Ok((state, finding))
        })?;
        let user = || {
            ["USER", "USERNAME", "LOGNAME"]
                .iter()
                .find_map(|name| std::env::var(name).ok().filter(|user| !user.is_empty()))
        };
        let by = self.by.or_else(user).unwrap_or_else(|| {
            context.warn("your user name is not known, so the record names nobody; run it again with --by WHO");
            "an unknown user".into()
        });
        if self.undo {
            if !store.transaction(|| store.withdraw_acknowledgement(&state, &finding.id, &by))? {
                return Err(hinted(
                    format!("finding {} is not acknowledged", finding.id),
                    "`tfhist diagnose` shows which are",
                ));
            }
        } else {
            let mut note = self.note.unwrap_or_default();
            store.redactor(Some(state.row))?.mask_text(&mut note);
            let (severity, confidence) = (finding.severity.to_string(), finding.confidence.to_string());
            let given = Acknowledgement {
                finding: finding.id.clone(),
                by: by.clone(),
                note,
                time: Time::now(),
                severity,
                confidence,
                harm_edition: newest_harm_edition(),
            };
            store.transaction(|| store.acknowledge(&state, &given))?;
        }
        let verb = if self.undo { "Withdrew the acknowledgement of" } else { "Acknowledged" };
        let sentence = format!("{verb} {} {} in {}, by {by}.", finding.kind, finding.id, state.name());
        context.confirm(
            rows::of_state(&state, json!({"id": finding.id, "acknowledged": !self.undo, "by": by})),
            &sentence,
        )?;
        Ok(Exit::Done)
    }
}
