//! Each folder uses only those above it in the table of `docs/architecture.md`, so none import each other in a circle.

use std::fs;
use std::path::{Path, PathBuf};

fn rust_files(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return Vec::from_iter(path.extension().is_some_and(|extension| extension == "rs").then(|| path.to_owned()));
    }
    fs::read_dir(path).unwrap().flat_map(|entry| rust_files(&entry.unwrap().path())).collect()
}

#[test]
fn each_folder_uses_only_those_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let map = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let order: Vec<&str> = map.lines().filter_map(|row| Some(row.strip_prefix("| `")?.split_once("/` |")?.0)).collect();
    let mut faults = Vec::new();
    for entry in fs::read_dir(root.join("src")).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        // The helpers at the top of `src/` use no folder.
        let place = order.iter().position(|folder| *folder == name);
        assert!(place.is_some() || !entry.path().is_dir(), "the table lacks {name}");
        for file in rust_files(&entry.path()) {
            let text = fs::read_to_string(&file).unwrap();
            for later in &order[place.map_or(0, |place| place + 1)..] {
                if text.contains(&format!("crate::{later}::")) {
                    faults.push(format!("{} uses {later}", file.display()));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
