//! Merges a session's worktree into the project, after showing what that would do.

use cairn_protocol::{MergeReport, MergeSession, SessionId, ToastVariant};
use cairn_render::race::merge_summary;

use super::App;
use crate::dialog::{Report, Topic};
use crate::effect::Request;
use crate::state::Comment;

pub(super) const COMPARING: &str = "Comparing the worktree with the project…";

impl App {
    pub(super) fn merge(&mut self, session: SessionId, asked: MergeSession) {
        self.inform(COMPARING);
        self.request(Request::Merge(session, asked));
    }

    pub(super) fn take_merge(&mut self, session: SessionId, report: MergeReport) {
        self.withdraw_toast(COMPARING);
        let what = match self.ui.races.attempt(&session) {
            Some((_, attempt)) => format!("attempt {}", attempt.number),
            None => "this worktree".to_owned(),
        };
        match &report.session {
            Some(merged) => {
                let message =
                    format!("{} You are now in the project. /undo takes the merge back.", merge_summary(&report));
                self.toast(ToastVariant::Success, message);
                self.whereabouts.iter_mut().for_each(|it| it.home.clone_from(&merged.directory));
                // The worktree's session keeps its comments too, since work can go on in either.
                let moved = |comment: &Comment| Comment { session: merged.id.clone(), ..comment.clone() };
                let unsent: Vec<_> = self.ui.comments.of(&session).map(moved).collect();
                self.change_comments(|comments| comments.extend(unsent));
                self.open(merged.clone());
            }
            None if report.conflicts.is_empty() && !report.files.is_empty() => {
                let agreed = MergeSession { dry_run: false, previewed: report.fingerprint.clone() };
                let report = Report::of_merge(format!("Merge {what} into the project?"), &report);
                self.dialog = Some(Topic::Merge(session, agreed, report, true).into());
            }
            None => self.dialog = Some(Topic::Report(Report::of_merge(format!("Merge {what}"), &report)).into()),
        }
    }
}
