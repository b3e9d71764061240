//! Over any series of versions, [`StateReader`] gives what [`read_whole`] gives.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value as Json, json};

use crate::terraform::testing::{check, fuzz, mutate, mutations};
use crate::terraform::{Address, Header, Marked, StateReader, Unreadable, read_whole};

const TOKENS: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "\"",
    "\\",
    " ",
    "null",
    "0",
    "{},",
    "\"module\":\"module.m\",",
    "\"index_key\":1,",
    "\"deposed\":\"\",",
    "\"instances\":[],",
    "\"resources\":[],",
    "\"version\":4,",
    "\"name\":\"\",",
    "\\ud800",
];

#[derive(Clone, Copy, Debug)]
enum Style {
    Pretty,
    Compact,
    SortedKeys,
    ReversedResources,
    Crlf,
    Utf16,
}

/// The content at each (resource, instance) slot. Resource 0 stands for the outputs.
type Slots = BTreeMap<(u8, u8), u8>;

fn instance(slot: u8, content: u8) -> Json {
    let mut instance = match slot {
        0 => json!({}),
        1 => json!({"index_key": 0}),
        2 => json!({"index_key": "0"}),
        _ => json!({"index_key": 0, "deposed": "00000001"}),
    };
    match content {
        0 => instance["attributes_flat"] = json!({"id": "flat"}),
        1 => instance["status"] = json!("tainted"),
        2 => instance["sensitive_attributes"] = json!([[{"type": "get_attr", "value": "id"}]]),
        _ => {}
    }
    if content > 0 {
        instance["attributes"] = json!({"id": "}],\"", "instances": [{"size": content}]});
    }
    instance
}

fn render(slots: &Slots, serial: usize, style: Style) -> Vec<u8> {
    let held =
        |resource: u8| slots.range((resource, 0)..(resource + 1, 0)).map(|((_, slot), content)| (*slot, *content));
    let outputs: Json = held(0).map(|(slot, content)| (format!("o{slot}"), json!({"value": content}))).collect();
    let headers = [
        json!({"mode": "data", "type": "t", "name": "a"}),
        json!({"mode": "managed", "type": "t", "name": "a"}),
        json!({"module": "module.m[\"k\"]", "mode": "managed", "type": "t", "name": "a"}),
    ];
    let mut resources = Vec::new();
    for (index, mut resource) in (1..).zip(headers) {
        resource["instances"] = held(index).map(|(slot, content)| instance(slot, content)).collect();
        // Terraform leaves an empty resource out, or not.
        if held(index).next().is_some() || serial.is_multiple_of(2) {
            resources.push(resource);
        }
    }
    if matches!(style, Style::ReversedResources) {
        resources.reverse();
    }
    let mut state = json!({"version": 4, "serial": serial, "lineage": "l", "outputs": outputs, "resources": resources});
    if matches!(style, Style::SortedKeys) {
        state.sort_all_objects();
    }
    match style {
        Style::Compact => state.to_string().into_bytes(),
        Style::Crlf => format!("{state:#}\n").replace('\n', "\r\n").into_bytes(),
        Style::Utf16 => format!("\u{feff}{state:#}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => format!("{state:#}\n").into_bytes(),
    }
}

/// Each version edits a few slots of the one before, and now and then changes its style.
fn histories() -> impl Strategy<Value = Vec<Vec<u8>>> {
    use Style::*;
    let style = || select(&[Pretty, Compact, SortedKeys, ReversedResources, Crlf, Utf16][..]);
    let edits = vec(((0..4u8, 0..4u8), proptest::option::weighted(0.7, 0..5u8)), 0..6);
    (style(), vec((edits, proptest::option::weighted(0.2, style())), 2..7)).prop_map(|(mut style, versions)| {
        let (mut slots, mut history) = (Slots::new(), Vec::new());
        for (edits, new_style) in versions {
            for (slot, content) in edits {
                slots.remove(&slot);
                slots.extend(content.map(|content| (slot, content)));
            }
            style = new_style.unwrap_or(style);
            history.push(render(&slots, history.len(), style));
        }
        history
    })
}

fn damaged_histories() -> impl Strategy<Value = Vec<Vec<u8>>> {
    (histories(), vec(proptest::option::of(mutations()), 6)).prop_map(|(history, damage)| {
        let versions = history.iter().zip(damage);
        versions.map(|(bytes, mutations)| mutate(bytes, TOKENS, &mutations.unwrap_or_default())).collect()
    })
}

type Content = BTreeMap<Address, Marked>;

fn advance(reader: &mut StateReader, content: &mut Content, bytes: &[u8]) -> Result<Header, Unreadable> {
    let reading = reader.read(Arc::new(bytes.to_vec()))?;
    match &reading.removed {
        Some(removed) => removed.iter().for_each(|address| assert!(content.remove(address).is_some(), "{address}")),
        None => content.clear(),
    }
    for index in 0..reading.entry_count() {
        let (marked, _) = reading.entry(index)?;
        content.insert(marked.address.clone(), marked);
    }
    Ok(reading.header)
}

fn assert_shortcuts_agree(history: Vec<Vec<u8>>) {
    let (mut reader, mut content) = (StateReader::default(), Content::new());
    for bytes in history {
        let read = advance(&mut reader, &mut content, &bytes).ok().map(|header| (header, content.clone()));
        let by_address = |instances: Vec<Marked>| instances.into_iter().map(|it| (it.address.clone(), it)).collect();
        let expected = read_whole(&bytes).ok().map(|(header, instances)| (header, by_address(instances)));
        assert_eq!(read, expected, "{}", String::from_utf8_lossy(&bytes));
        if read.is_none() {
            reader = StateReader::default();
        }
    }
}

#[test]
fn shortcuts_agree_with_the_plain_parse() {
    check(histories(), |history| {
        assert!(history.iter().all(|bytes| read_whole(bytes).is_ok()));
        assert_shortcuts_agree(history);
    });
}

#[test]
fn shortcuts_refuse_what_the_plain_parse_refuses() {
    check(damaged_histories(), assert_shortcuts_agree);
}

#[test]
fn only_the_instance_that_changed_is_parsed() {
    for style in [Style::Pretty, Style::Compact, Style::SortedKeys, Style::Crlf] {
        let mut slots = Slots::from([((1, 0), 3), ((2, 1), 3), ((2, 2), 3), ((2, 3), 3), ((3, 0), 3)]);
        let mut reader = StateReader::default();
        assert_eq!(reader.read(Arc::new(render(&slots, 1, style))).unwrap().entry_count(), 5);
        slots.insert((2, 2), 4);
        slots.remove(&(2, 1));
        let reading = reader.read(Arc::new(render(&slots, 2, style))).unwrap();
        assert_eq!(reading.entry_count(), 1, "{style:?}");
        assert_eq!(reading.entry(0).unwrap().0.address.as_str(), r#"t.a["0"]"#);
        assert_eq!(reading.removed.unwrap().iter().map(Address::as_str).collect::<Vec<_>>(), ["t.a[0]"]);
    }
}

#[test]
#[ignore = "fuzzes for TFHIST_FUZZ_SECONDS"]
fn fuzz_state_splitting() {
    fuzz("state splitting", damaged_histories(), assert_shortcuts_agree);
}
