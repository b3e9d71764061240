//! The incidents in `fixtures/incidents`, whose README explains `truth.json`.

use std::fs;

use serde_json::Value;

use super::{Bucket, Sandbox, fixture};

pub struct Recording {
    pub name: String,
    pub truth: Value,
    pub bucket: Bucket,
}

impl Recording {
    pub fn named(name: &str) -> Self {
        let folder = fixture("incidents").join(name);
        let truth = serde_json::from_slice(&fs::read(folder.join("truth.json")).unwrap()).unwrap();
        Self { name: name.to_owned(), truth, bucket: Bucket::from_export(&folder.join("bucket")) }
    }

    pub fn all() -> Vec<Self> {
        let folders =
            fs::read_dir(fixture("incidents")).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir());
        let mut all: Vec<_> = folders.map(|entry| Self::named(entry.file_name().to_str().unwrap())).collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        assert!(!all.is_empty());
        all
    }

    pub fn in_whole_seconds(self) -> Self {
        Self { bucket: self.bucket.in_whole_seconds(), ..self }
    }

    /// A sandbox with the folders `bucket` and `evidence`, the passphrase if there is one, and no database yet.
    pub fn laid_out(&self) -> Sandbox {
        let mut sandbox = Sandbox::new();
        self.bucket.export(&sandbox.path("bucket"));
        for file in fs::read_dir(fixture("incidents").join(&self.name).join("evidence")).unwrap().map(Result::unwrap) {
            sandbox.write(&format!("evidence/{}", file.file_name().display()), fs::read(file.path()).unwrap());
        }
        if let Some(passphrase) = self.truth["passphrase"].as_str() {
            sandbox.set("TFHIST_PASSPHRASE", passphrase);
        }
        sandbox
    }

    /// With its versions and locks in the database, but no evidence.
    #[track_caller]
    pub fn ingested(&self) -> Sandbox {
        let sandbox = self.laid_out();
        sandbox.ok("ingest bucket");
        sandbox
    }

    #[track_caller]
    pub fn with_evidence(&self) -> Sandbox {
        let sandbox = self.ingested();
        sandbox.ok("evidence add evidence");
        sandbox
    }
}
