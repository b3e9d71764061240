use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::cli::{Context, Exit};
use crate::error::hinted;
use crate::net::Webhook;
use crate::query::{Channel, Inquiry, News, NewsItem, Receiver};
use crate::render::{BOLD, Document, PLAIN, RowList, Screen, messages};
use crate::sentence::{Text, text};
use crate::source::{Network, variable};
use crate::store::{Access, Round, Store};
use crate::text::count;
use crate::time::Time;
use crate::words;
use crate::words::{Bulletin, Voice};

/// Tell the config's [[notify]] receivers what has opened, risen in severity or been resolved since they were last told
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist ingest --quiet; tfhist notify --quiet
  tfhist notify --dry-run

It exits 3 if a receiver did not accept its message, which the next run then sends.")]
pub struct Notify {
    /// Print the messages, and neither send nor remember them
    #[arg(long)]
    dry_run: bool,
    /// Seconds that a request may go without progress before it is retried
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

#[derive(Serialize)]
struct Delivery {
    kind: Channel,
    url_env: String,
    events: usize,
    sent: bool,
    summary: String,
    body: Option<serde_json::Value>,
    #[serde(skip)]
    bulletins: Vec<Bulletin>,
}

impl Notify {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if context.config.notify.is_empty() {
            let hint = "add [[notify]] with kind and url_env to tfhist.toml; see docs/scheduling.md";
            return Err(hinted("the config names nobody to notify", hint));
        }
        // The writer's lock keeps two runs from sending the same news.
        let store = if self.dry_run { context.open_masked()? } else { context.open(Access::Write)? };
        if !self.dry_run {
            context.finish_writing(&store)?;
        }
        let (mut deliveries, mut exit) = (Vec::new(), Exit::Done);
        for receiver in &context.config.notify {
            match context.inquire(&store, |inquiry, voice| self.deliver(context, inquiry, voice, receiver)) {
                Ok(delivery) => {
                    if delivery.events > 0 && !delivery.sent && !self.dry_run && exit == Exit::Done {
                        exit = Exit::Incomplete;
                    }
                    deliveries.push(delivery);
                }
                Err(error) if Store::is_failure(&error) => return Err(error),
                Err(error) => {
                    context.report(&error);
                    exit = Exit::Failed;
                }
            }
        }
        let columns = ["kind", "url_env", "events", "sent", "summary"];
        context.emit(
            || Ok(Document::of(RowList::of("messages", &columns, &deliveries)?)),
            |screen| {
                deliveries
                    .iter()
                    .filter(|_| self.dry_run || !context.quiet)
                    .for_each(|delivery| self.show(screen, delivery));
                Ok(())
            },
        )?;
        Ok(exit)
    }

    /// Notices are stored only after the receiver has accepted the message, so a kill can repeat one and never lose one.
    fn deliver(&self, context: &Context, inquiry: &Inquiry, voice: &Voice, receiver: &Receiver) -> Result<Delivery> {
        let (started, store, name) = (Time::now(), inquiry.store(), receiver.name());
        let News { items, merged, round } = inquiry.news(receiver)?;
        context.check_late_reading()?;
        let mut delivery = Delivery {
            kind: receiver.kind,
            url_env: receiver.url_env.clone(),
            events: items.len(),
            sent: false,
            summary: words::news_in_sum(&items),
            body: (!items.is_empty()).then(|| messages::body(receiver.kind, &items, voice)),
            bulletins: items.iter().map(|item| Bulletin::of(item, voice)).collect(),
        };
        if self.dry_run {
            return Ok(delivery);
        }
        let webhook = webhook_of(receiver)?;
        store.transaction(|| store.set_round(&name, round))?;
        if let Some(body) = &delivery.body {
            let network = Network { timeout: Duration::from_secs(self.timeout.into()), ..Network::default() };
            if let Err(fault) = webhook.post(&message_id(&name, round, &items), &body.to_string(), network) {
                let cause =
                    format!("{} was not told of {}: {}", receiver.url_env, count(items.len(), "finding"), fault.cause);
                context.report(&hinted(
                    cause,
                    text!("{step}; the next `tfhist notify` sends it", step = Text::from(fault.hint)),
                ));
                return Ok(delivery);
            }
            delivery.sent = true;
        }
        store.transaction(|| {
            merged
                .iter()
                .chain(items.iter().map(|item| &item.notice))
                .try_for_each(|notice| store.set_notice(&name, notice))?;
            store.set_round(
                &name,
                Round { last: started, messages: round.messages + usize::from(delivery.sent), ..round },
            )
        })?;
        Ok(delivery)
    }

    fn show(&self, screen: &mut Screen, Delivery { kind, url_env, events, sent, summary, bulletins, .. }: &Delivery) {
        screen.gap();
        match (events, self.dry_run) {
            (0, _) => screen.say(format!("Nothing is new for {url_env} ({kind}).")),
            (_, true) => screen.paragraph(0, BOLD, format!("This would go to {url_env} ({kind}): {summary}.")),
            (_, false) => {
                screen.say(format!("{} to {url_env} ({kind}): {summary}.", if *sent { "Sent" } else { "Not sent" }))
            }
        }
        for Bulletin { heading, sentence, facts, command } in bulletins.iter().filter(|_| self.dry_run) {
            screen.gap();
            screen.paragraph(2, BOLD, heading);
            screen.paragraph(2, PLAIN, sentence);
            screen.paragraph(2, PLAIN, facts);
            command.iter().for_each(|command| screen.unwrapped("  ", command));
        }
    }
}

fn webhook_of(receiver: &Receiver) -> Result<Webhook> {
    let read = |name: &str| {
        variable(name).ok_or_else(|| {
            hinted(format!("{name} is not set, and [[notify]] names it"), "set it in the job's environment")
        })
    };
    let (url, secret) = (read(&receiver.url_env)?, receiver.secret_env.as_deref().map(read).transpose()?);
    let webhook = Webhook::new((&receiver.url_env, &url), receiver.secret_env.as_deref().zip(secret.as_deref()));
    webhook.map_err(|fault| hinted(fault.cause, fault.hint))
}

/// The same for a message that is sent again, so that a receiver can drop the repeat.
fn message_id(receiver: &str, round: Round, items: &[NewsItem]) -> String {
    let mut digest = Sha256::new_with_prefix(format!("{receiver} {} {}", round.first.0, round.messages));
    for NewsItem { kind, notice, .. } in items {
        digest.update(format!(" {kind} {} {}", notice.finding, notice.severity));
    }
    format!("msg_{}", hex::encode(&digest.finalize()[..16]))
}
