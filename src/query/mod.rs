//! One file for each question. A typed question goes in, and an answer of plain data comes out. Nothing here prints.
//!
//! An answer joins what the state recorded, from `history/`, with what was diagnosed of it. So no command can show a value,
//! an author or "no changes" that a finding contradicts.

mod applies;
mod blame;
mod check;
mod comparison;
mod diff;
mod evidence;
mod findings;
mod inquiry;
mod log;
mod news;
mod reality;
mod report;
mod search;
mod show;
mod status;
mod strip;
mod trace;
mod trace_rows;

pub use applies::{Apply, Approval, Exception};
pub use blame::{BlameAnswer, BlameLine, BlameQuestion, BlamedInstance};
pub use check::CheckAnswer;
pub use comparison::{ChangeFilter, Comparison, Depth, ExplainedChange, InstanceChanges, traits_at};
pub use diff::{DiffAnswer, DiffQuestion, EndNote, StateDiff};
pub use evidence::{EvidenceEntry, PieceHome, PieceStatus, PieceSum};
pub use findings::{FindingsAnswer, FindingsQuestion};
pub use inquiry::{Cut, Freshness, Inquiry, Secrets, TeamRules};
pub use log::{LogAnswer, LogEntry, LogQuestion};
pub use news::{Channel, News, NewsItem, NewsKind, Receiver};
pub use reality::Diverged;
pub use report::{AuditReport, ReportQuestion};
pub use search::{RunField, RunMatch, SearchAnswer, SearchQuestion, StateMatch};
pub use show::{ShowAnswer, ShowQuestion};
pub use status::{StateStatus, StatusAnswer};
pub use strip::Strip;
pub use trace::{InstanceWrite, TraceAnswer, TraceEntry, TraceQuestion, TraceTally, Traced, Transfer};
pub use trace_rows::{Happening, TraceRow};
