//! Looks for secrets where they must not be.

use std::io::Read;

use memchr::memmem;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

use super::{Json, Sandbox};

const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
const READINGS: [&str; 11] = [
    "states",
    "log",
    "show",
    "trace '*' --noise",
    "blame '*'",
    "search e",
    "evidence list",
    "diagnose --all",
    "verify",
    "sql 'SELECT * FROM v1_changes'",
    "sql 'SELECT attributes(content_id) FROM v1_resources'",
];

#[track_caller]
pub fn assert_hidden(place: &str, content: &[u8], secrets: &[impl AsRef<str>]) {
    for secret in secrets.iter().map(AsRef::as_ref) {
        if let Some(at) = memmem::find(content, secret.as_bytes()) {
            let around = &content[at.saturating_sub(100)..content.len().min(at + secret.len() + 40)];
            panic!("{secret:?} is in {place}: {}", String::from_utf8_lossy(around));
        }
    }
}

impl Sandbox {
    /// The database, its WAL, and everything compressed in them, whether or not a row still refers to it.
    pub fn database_content(&self) -> Vec<u8> {
        let files =
            ["tfhist.db", "tfhist.db-wal"].map(|name| std::fs::read(self.path(name)).unwrap_or_default()).concat();
        let mut content = files.clone();
        for frame in memmem::find_iter(&files, ZSTD_MAGIC) {
            // A frame that spans pages or needs a base fails here, and is read from its row below.
            decompress(&files[frame..], &[], &mut content).ok();
        }
        let database = Connection::open_with_flags(self.path("tfhist.db"), OpenFlags::SQLITE_OPEN_READ_WRITE).unwrap();
        let mut blobs = database
            .prepare(
                "SELECT b.data, base.data FROM bodies b LEFT JOIN bodies base ON base.id = b.base
                 UNION ALL SELECT exact, NULL FROM changes WHERE exact IS NOT NULL
                 UNION ALL SELECT data, NULL FROM evidence
                 UNION ALL SELECT data, NULL FROM event_packs",
            )
            .unwrap();
        let mut rows = blobs.query([]).unwrap();
        while let Some(row) = rows.next().unwrap() {
            let mut base = Vec::new();
            if let ValueRef::Blob(data) = row.get_ref_unwrap(1) {
                decompress(data, &[], &mut base).unwrap();
            }
            decompress(row.get_ref_unwrap(0).as_blob().unwrap(), &base, &mut content).unwrap();
        }
        content
    }

    #[track_caller]
    pub fn assert_database_hides(&self, secrets: &[impl AsRef<str>]) {
        assert_hidden("the database", &self.database_content(), secrets);
    }

    /// Searches the database, and what every reading command prints in every format. There must be one state.
    #[track_caller]
    pub fn assert_nothing_shows(&self, secrets: &[impl AsRef<str>]) {
        self.assert_database_hides(secrets);
        let mut lines = READINGS.map(str::to_owned).to_vec();
        for id in self.json("log").column("versions", "version_id").iter().filter_map(|id| id.as_str()) {
            lines.extend([
                format!("show '*' --at {id}"),
                format!("diff {id} --noise"),
                format!("export {id} --redacted"),
            ]);
        }
        for line in lines {
            for format in ["table", "json", "csv", "markdown"] {
                let output =
                    self.command(&format!("{line} --format {format}")).env("COLUMNS", "2000").output().unwrap();
                assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
                assert_hidden(&format!("{line} as {format}"), &[output.stdout, output.stderr].concat(), secrets);
            }
        }
        for report in ["report.html", "report.md", "report.csv", "report.json"] {
            self.ok(&format!("report -o {report}"));
            assert_hidden(report, &self.read(report), secrets);
        }
    }
}

fn decompress(frame: &[u8], base: &[u8], into: &mut Vec<u8>) -> std::io::Result<usize> {
    zstd::Decoder::with_ref_prefix(frame, base)?.single_frame().read_to_end(into)
}
