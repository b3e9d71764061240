//! Addresses and attribute paths survive printing and parsing.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

use crate::terraform::testing::{address, check, fuzz, mutated_text, path, text_of};
use crate::terraform::{Address, AddressPattern, Key, Mode, Path, PathStep};
use crate::text::is_unprintable;

const TOKENS: &[&str] = &[
    "web",
    "module",
    "data",
    "output",
    "0",
    "10",
    "-",
    "+",
    ".",
    "[",
    "]",
    "\"",
    "\\",
    "\\u",
    "\\U",
    "$",
    "%",
    "{",
    " ",
    "\n",
    "\x1b",
    "é",
    "🌍",
    "\u{202e}",
    " (deposed object ",
    ")",
    "18446744073709551616",
];
const ADDRESSES: &[&str] = &[
    "aws_instance.web",
    "data.aws_ami.base[10]",
    "output.url",
    r#"module.a["x.y]"].module.b[0].aws_route.this["$${k} \"q\" \\ \n \u001b é"]"#,
    "aws_instance.web[0] (deposed object 75bca934)",
];
const PATHS: &[&str] = &["id", "vpc_config[0].subnet_ids", r#"tags["kubernetes.io/role"]"#, r#"["80"][1]["%%{a}"].b"#];

fn addresses() -> impl Strategy<Value = Address> {
    let word = || text_of(TOKENS, 3);
    let key = || option::of(prop_oneof![any::<u64>().prop_map(Key::Count), text_of(TOKENS, 6).prop_map(Key::Each)]);
    let mode = select(&[Mode::Managed, Mode::Data][..]);
    let resource = (vec((word(), key()), 0..3), mode, word(), word(), key(), option::of(word())).prop_map(
        |(modules, mode, kind, name, key, deposed)| {
            Address::resource(modules, mode, &kind, &name).instance(key, deposed)
        },
    );
    prop_oneof![4 => resource, 1 => word().prop_map(|name| Address::output(&name))]
}

fn assert_address_survives(address: &Address) {
    let parsed = Address::parse(address.as_str()).expect("it parses");
    // Equality compares the text, and order the parts.
    assert!(parsed == *address && parsed.cmp(address).is_eq(), "{address} became {parsed}");
    assert!(!address.as_str().contains(is_unprintable));
    assert_eq!(address.instance_text(), address.with_deposed(None).as_str());
}

fn assert_path_survives(path: &Path) {
    assert_eq!(Path::parse(&path.to_string()).as_ref(), Some(path));
    assert!(!path.to_string().contains(is_unprintable));
}

#[test]
fn any_address_survives_printing_and_parsing() {
    check(addresses(), |address| assert_address_survives(&address));
}

#[test]
fn any_path_survives_printing_and_parsing() {
    let step = prop_oneof![
        text_of(TOKENS, 4).prop_map(|key| PathStep::Key(key.into())),
        any::<usize>().prop_map(PathStep::Index)
    ];
    check(vec(step, 0..5), |steps| assert_path_survives(&Path(steps)));
}

#[test]
fn addresses_and_paths_print_as_terraform_prints_them() {
    ADDRESSES.iter().for_each(|text| assert_eq!(address(text).as_str(), *text));
    PATHS.iter().for_each(|text| assert_eq!(path(text).to_string(), *text));
}

#[test]
fn counts_sort_as_numbers_and_differ_from_strings() {
    assert!(address("a.web[2]") < address("a.web[10]"));
    assert_ne!(address("a.web[0]"), address(r#"a.web["0"]"#));
}

#[test]
fn malformed_addresses_and_paths_are_refused() {
    for text in ["", "web", "a.", "module.m", "a.b[", "a.b[-1]", r#"a.b["x]"#, r#"a.b["\ud800"]"#, "a.b.c"] {
        assert_eq!(Address::parse(text), None, "{text}");
    }
    for text in [".", "a..b", "a[", "a[]", r#"a["b"c]"#, "a[0]b"] {
        assert_eq!(Path::parse(text), None, "{text}");
    }
}

#[test]
fn a_path_is_read_as_a_shell_leaves_it() {
    assert_eq!(path("tags[acme.io/tier]"), path(r#"tags["acme.io/tier"]"#));
    assert_eq!(path("ingress.0.port"), path("ingress[0].port"));
    assert!(path("ports[80]").covers(&path(r#"ports["80"].name"#)));
}

#[test]
#[ignore = "fuzzes for TFHIST_FUZZ_SECONDS"]
fn fuzz_addresses() {
    fuzz("addresses", mutated_text(ADDRESSES, TOKENS), |text| {
        if let Some(address) = Address::take(&mut text.as_str()) {
            assert_address_survives(&address);
            assert!(AddressPattern::new(address.instance_text()).matches(&address));
        }
    });
}

#[test]
#[ignore = "fuzzes for TFHIST_FUZZ_SECONDS"]
fn fuzz_paths() {
    fuzz("paths", mutated_text(PATHS, TOKENS), |text| Path::parse(&text).iter().for_each(assert_path_survives));
}
