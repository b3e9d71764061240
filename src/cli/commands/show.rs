use anyhow::Result;
use clap::Args;
use serde::Serialize;

use crate::cli::flags::{self, Sensitive};
use crate::cli::screen::{BOLD, DIM, PLAIN, RED, Screen};
use crate::cli::{Context, Exit};
use crate::history::{Catalogue, History};
use crate::report::{Document, List, short};
use crate::store::{Access, Object};
use crate::terraform::{Address, AddressPattern, Instance, Mode, Path, Value};
use crate::text::count;

const COLUMNS: [&str; 7] = ["state", "state_id", "version_id", "address", "deposed", "tainted", "attributes"];
/// With more instances than this, a table lists them without their attributes.
const DETAILED: usize = 10;

/// Show the resources, or one resource's attributes, as they were in a version
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist show
  tfhist show aws_eks_cluster.main --at '2026-03-02 14:00'
  tfhist show module.network --at latest~3 --format json")]
pub struct Show {
    /// A resource, an instance, a module or output.NAME, which may use *; or a resource's id or ARN
    #[arg(value_parser = flags::address)]
    pub address: Option<AddressPattern>,
    /// A serial, a version id, a time, an age or `latest`; `latest~2` is two before the latest
    #[arg(long, value_name = "VERSION", default_value = "latest")]
    at: String,
    #[command(flatten)]
    sensitive: Sensitive,
}

#[derive(Serialize)]
struct Row<'a> {
    state: &'a str,
    state_id: &'a str,
    version_id: &'a str,
    address: &'a str,
    deposed: Option<&'a str>,
    tainted: bool,
    attributes: &'a Value,
    sensitive_paths: Vec<Path>,
}

impl Show {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, seal_key) = (context.open(Access::Read)?, self.sensitive.seal_key(context)?);
        let catalogue = Catalogue::new(&store);
        let history = match &self.address {
            Some(pattern) => catalogue.holder(&context.states, pattern, &self.at, context.zone)?,
            None => catalogue.one_with(&context.states, None, &self.at)?.into(),
        };
        let at = context.readable_version(&history, &self.at)?;
        let objects = history.present(self.address.as_ref(), at)?;
        let revealer = std::cell::RefCell::new(self.sensitive.revealer(&history, &seal_key)?);
        let load = |object: &Object| {
            let mut instance = history.instance(object, at)?.as_deref().cloned().unwrap_or_default();
            revealer
                .borrow_mut()
                .as_mut()
                .map_or(Ok(()), |revealer| revealer.reveal(&mut instance.attributes, &object.address, at))?;
            Ok(instance)
        };
        context.emit(
            || document(&history, at, &objects, self.address.is_some(), load),
            |screen| {
                screen.version("", &history, at);
                screen.gap();
                if self.address.is_some() && objects.len() <= DETAILED {
                    return objects.iter().try_for_each(|object| {
                        load(object).map(|instance| show_attributes(screen, &object.address, &instance))
                    });
                }
                let limit = screen.width / 2;
                let row = |object: &Object| {
                    let instance = load(object)?;
                    let value = instance
                        .id()
                        .or(instance.attributes.get("value"))
                        .map_or(String::new(), |value| short(value, limit));
                    Ok(vec![format!("{}{}", object.address, if instance.tainted { " (tainted)" } else { "" }), value])
                };
                screen.table(&["ADDRESS", "ID OR VALUE"], objects.iter().map(row).collect::<Result<Vec<_>>>()?);
                let resources = objects.iter().filter(|object| object.address.is_managed()).count();
                screen.line(
                    0,
                    &[(DIM, &format!("{}. Name one to see its attributes.", count(resources, "managed resource")))],
                );
                Ok(())
            },
        )?;
        Ok(Exit::Done)
    }
}

/// Outputs have a list of their own, unless they were asked for.
pub fn document(
    history: &History,
    at: usize,
    objects: &[Object],
    is_addressed: bool,
    load: impl Fn(&Object) -> Result<Instance>,
) -> Result<Document> {
    let (mut resources, mut outputs, version) =
        (List::new("resources", &COLUMNS), List::new("outputs", &COLUMNS), &history.versions[at]);
    for object in objects {
        let (address, instance) = (&object.address, load(object)?);
        if address.mode() == Mode::Output && !is_addressed { &mut outputs } else { &mut resources }.push(Row {
            state: history.state.name(),
            state_id: &history.state.url,
            version_id: &version.id,
            address: address.instance_text(),
            deposed: address.deposed(),
            tainted: instance.tainted,
            attributes: &instance.attributes,
            sensitive_paths: instance.attributes.secret_paths(&Path::default()),
        })?;
    }
    Document::of(resources).list(outputs).field("version", crate::report::rows::version(history, at)?)
}

fn show_attributes(screen: &mut Screen, address: &Address, instance: &Instance) {
    screen.gap();
    screen.line(2, &[(BOLD, address.as_str()), (RED, if instance.tainted { "  (tainted)" } else { "" })]);
    let (unset, set): (Vec<_>, Vec<_>) =
        instance.attributes.leaves().into_iter().partition(|(_, value)| value.is_empty());
    screen.attributes(set.iter().map(|(path, value)| (path, *value)));
    if !unset.is_empty() {
        screen.line(
            2,
            &[(PLAIN, "  "), (DIM, &format!("Not shown: {}; JSON has them.", count(unset.len(), "empty attribute")))],
        );
    }
}
