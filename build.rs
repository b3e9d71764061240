//! Lists the files of the table of calls, so that adding one needs no change to any Rust.

use std::path::Path;
use std::{env, fs, io};

const TABLE: &str = "src/calls/table";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={TABLE}");
    let mut entries = Vec::new();
    for file in fs::read_dir(TABLE)? {
        let name = file?.file_name().display().to_string();
        if name.ends_with(".toml") {
            entries
                .push(format!(r#"("{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{TABLE}/{name}")))"#));
        }
    }
    entries.sort();
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&out).join("table_files.rs"), format!("&[{}]", entries.join(", ")))
}
