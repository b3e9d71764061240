//! No files of the source import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A module's path from the crate's root.
type Module = Vec<String>;

/// The paths in each module's `use` items, without those of its tests.
struct Crate {
    imports: BTreeMap<Module, Vec<Vec<String>>>,
    exports: BTreeMap<Module, Vec<Vec<String>>>,
}

/// Each path that a `use` tree such as `a::{b, c::{d, e}}` names.
fn paths_in(tree: &str) -> Vec<Vec<String>> {
    let (mut paths, mut path, mut branch_points) = (Vec::new(), Vec::<String>::new(), Vec::new());
    let spaced = tree.replace("::", " ").replace('{', " { ").replace('}', " , } ").replace(',', " , ") + " ,";
    for token in spaced.split_whitespace() {
        let stem = branch_points.last().copied().unwrap_or(0);
        match token {
            "{" => branch_points.push(path.len()),
            "}" => {
                branch_points.pop();
                path.truncate(branch_points.last().copied().unwrap_or(0));
            }
            "," if path.len() > stem => {
                paths.push(path.clone());
                path.truncate(stem);
            }
            "," => {}
            word => path.push(word.to_owned()),
        }
    }
    paths
}

impl Crate {
    fn read(&mut self, folder: &Path, parent: &Module) {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let (path, mut module) = (entry.path(), parent.clone());
            let name = path.file_stem().unwrap().to_str().unwrap();
            if !["mod", "lib"].contains(&name) {
                module.push(name.to_owned());
            }
            if name == "tests" {
                continue;
            } else if path.is_dir() {
                self.read(&path, &module);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let text = fs::read_to_string(&path).unwrap();
                let items = |start: &str| {
                    let trees = text.split(start).skip(1).map(|rest| rest.split(';').next().unwrap());
                    trees.flat_map(paths_in).collect()
                };
                self.imports.insert(module.clone(), items("\nuse "));
                self.exports.insert(module, items("\npub use "));
            }
        }
    }

    /// The module that defines what `path` names in `from`, through any re-exports. `None` for another crate's.
    fn definer(&self, from: &Module, path: &[String]) -> Option<Module> {
        let mut module = from.clone();
        for (index, word) in path.iter().enumerate() {
            let child = [module.clone(), vec![word.clone()]].concat();
            let is_item = index + 1 == path.len();
            let export = self.exports[&module].iter().find(|export| is_item && export.last() == Some(word));
            match (word.as_str(), export) {
                ("crate", _) => module.clear(),
                ("super", _) => drop(module.pop()),
                (_, Some(export)) if index > 0 => return self.definer(&module, export),
                _ if self.imports.contains_key(&child) => module = child,
                _ if index == 0 => return None,
                _ => break,
            }
        }
        Some(module)
    }

    fn circle_through(&self, start: &Module) -> Option<Vec<Module>> {
        let (mut open, mut seen) = (vec![vec![start.clone()]], BTreeSet::new());
        while let Some(trail) = open.pop() {
            let last = trail.last().unwrap();
            for next in self.imports[last].iter().filter_map(|path| self.definer(last, path)) {
                if next == *start && next != *last {
                    return Some(trail);
                }
                if seen.insert(next.clone()) {
                    open.push([trail.clone(), vec![next]].concat());
                }
            }
        }
        None
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    const FOLDERS: [&str; 9] =
        ["calls", "correlate", "diagnose", "evidence", "history", "ingest", "report", "store", "timeline"];
    let mut source = Crate { imports: BTreeMap::new(), exports: BTreeMap::new() };
    source.read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &Vec::new());
    let finding = vec!["diagnose".to_owned(), "finding".to_owned()];
    assert_eq!(source.definer(&finding, &paths_in("crate::diagnose::{Finding}")[0]), Some(finding));
    let mut circles = Vec::new();
    for module in
        source.imports.keys().filter(|module| module.first().is_some_and(|top| FOLDERS.contains(&top.as_str())))
    {
        if let Some(circle) = source.circle_through(module) {
            circles.push(circle.iter().map(|module| module.join("::")).collect::<Vec<_>>().join(" -> "));
        }
    }
    assert!(circles.is_empty(), "{}", circles.join("\n"));
}
