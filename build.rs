//! Lists the files of the table of calls with their services and types, so that a run parses only those that it needs.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const CALLS: &str = "src/calls";

fn main() -> io::Result<()> {
    // The tests start the debug binary 8,000 times. At a fixed address, the loader need not adjust its 300,000 pointers.
    if env::var("PROFILE").as_deref() == Ok("debug") && env::var("TARGET").is_ok_and(|it| it.ends_with("linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }

    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    let mut listings = String::new();
    for (folder, tier) in [("table", "Written"), ("derived", "Derived")] {
        for path in files_in(folder, "toml")? {
            let text = fs::read_to_string(&path)?;
            let (sources, types) = (sources_in(&text), types_in(&text));
            let file = format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?})");
            let fields = format!("path: {path:?}, tier: Tier::{tier}, sources: &{sources:?}, types: &{types:?}");
            writeln!(listings, "TableSource {{ {fields}, text: include_str!({file}) }},").map_err(io::Error::other)?;
        }
    }
    fs::write(out.join("listings.rs"), format!("&[{listings}]"))?;

    let mut proofs = String::new();
    for path in files_in("proven", "txt")? {
        proofs += &fs::read_to_string(path)?;
        proofs.push('\n');
    }
    fs::write(out.join("proofs.txt"), proofs)
}

fn files_in(folder: &str, extension: &str) -> io::Result<Vec<PathBuf>> {
    let folder = Path::new(CALLS).join(folder);
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut paths = Vec::new();
    for file in fs::read_dir(folder)? {
        paths.push(file?.path());
    }
    paths.retain(|path| path.extension().is_some_and(|own| own == extension));
    paths.sort();
    Ok(paths)
}

/// This and `types_in` go by how the files are laid out. A test holds them to what the parser finds.
fn sources_in(text: &str) -> Vec<&str> {
    text.lines().find(|line| line.starts_with("source = ")).map(quoted_words).unwrap_or_default()
}

fn types_in(text: &str) -> Vec<&str> {
    let mut types = Vec::new();
    for header in text.lines().filter_map(|line| line.strip_prefix("[types.")) {
        types.extend(header.split(['.', ']']).next());
    }
    for aliases in text.split("\naliases = [").skip(1) {
        types.extend(aliases.split(']').take(1).flat_map(quoted_words));
    }
    if text.contains(r#"types = ["*"]"#) {
        types.push("*");
    }
    types.sort_unstable();
    types.dedup();
    types
}

fn quoted_words(text: &str) -> Vec<&str> {
    text.split('"').skip(1).step_by(2).collect()
}
