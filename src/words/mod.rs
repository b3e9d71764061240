//! The sentences of every answer, as `Text`. They are made last, from typed data, and no code reads them.
//!
//! `story.rs` tells a finding, with `statements.rs` for its summary, `moments.rs` for its timeline and `advice.rs` for what
//! to do. `changes.rs` and `history.rs` tell what a state and its evidence show, and `coverage.rs` what they cannot.

mod accidents;
mod advice;
mod applies;
mod changes;
mod coverage;
mod evidence;
mod history;
mod moments;
mod news;
mod notation;
mod phrases;
mod risks;
mod statements;
mod story;
mod values;
mod verdict;

pub use advice::how_to_send_again;
pub use applies::{applies_in_sum, approval_in_words, limits_of_approvals, outside_changes_in_sum, removal_in_words};
pub use changes::{
    call_behind, causes_in_words, causes_of_changes, diff_in_sum, end_note, origin_of_value, schema_change,
    traits_in_words, unrecorded_in_words, unrecorded_title, what_is_real, what_was_read,
};
pub use coverage::{
    coverage_in_brief, coverage_in_full, coverage_remarks, coverage_warnings, number_of_spots, remedy_for_gap,
    staleness, what_is_missing,
};
pub use evidence::{pieces_in_sum, reason_for_place};
pub use history::{
    error_of, invocation_in_words, last_apply, sighting_in_words, span_of_finding, sum_of_versions, trace_in_sum,
    troubles_of_state, values_of_event, what_happened, who_made,
};
pub use moments::label_word;
pub use news::{Bulletin, news_in_sum};
pub use notation::{Line, Sign, alteration_lines, arrow, edit_lines, heading, short};
pub use phrases::{ago, author_in_words, by, caller_in_words, runner_in_words, when, wiped, writer_in_words};
pub use risks::{limits_of_check, risk_in_words, values_of_risk, verdict_on_check};
pub use story::{Story, Voice, agreement, object_name, subject, title, with_ids};
pub use verdict::{Completeness, Verdict, hidden_dangers, limits_of_status, verdict_on_findings, verdict_on_status};
