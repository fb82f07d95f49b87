//! Answers the permission requests and questions of a turn, and remembers which permissions were refused.

use std::collections::HashMap;

use cairn_client::{Client, if_found};
use cairn_protocol::{
    MessageId, MessageWithParts, Part, PartBody, PermissionReply, PermissionRequest, QuestionRequest, Reply, Session,
    SessionId, ToolPart, ToolState,
};
use cairn_render::permission;

use super::Run;
use super::view::TurnPrinter;
use crate::failure::{Exit, ExitResult, Failure, Result};

pub(super) struct RequestHandler<'a> {
    client: &'a Client,
    id: SessionId,
    allows_all: bool,
    /// Whether another process was running the turn already.
    has_joined: bool,
    /// Whether someone can answer the turn's requests from another process.
    pub(super) is_attended: bool,
    /// Tells the user how to grant the permission that was refused last.
    last_refusal_hint: Option<String>,
    /// Whether the turn has asked for any permission.
    pub(super) has_been_asked: bool,
    /// A hint like `last_refusal_hint` for each command that was refused a permission while it ran. A call that was
    /// rejected before it ran is added too, and removed again when its result arrives.
    refusal_hints_by_call: HashMap<(MessageId, String), String>,
}

impl<'a> RequestHandler<'a> {
    pub(super) fn new(client: &'a Client, session: &Session, run: &Run) -> Self {
        Self {
            client,
            id: session.id.clone(),
            allows_all: run.auto,
            has_joined: session.busy_elsewhere,
            is_attended: run.detach || session.busy_elsewhere,
            last_refusal_hint: None,
            has_been_asked: false,
            refusal_hints_by_call: HashMap::new(),
        }
    }

    /// Whether `session` is this run's or that of one of its subagents. A server may also run other users' sessions.
    pub(super) async fn is_ours(&self, session: &SessionId) -> Result<bool> {
        Ok(*session == self.id || self.client.lineage(session).await?.contains(&self.id))
    }

    /// Warns of the requests that were already open when this process joined the turn. Even `--auto` leaves those to
    /// the user.
    pub(super) async fn warn_of_open_requests(&self, view: &mut TurnPrinter) -> Result<()> {
        for request in self.client.permissions().await? {
            if self.is_ours(&request.session_id).await? {
                self.warn_of_waiting(&request, view);
            }
        }
        for request in self.client.questions().await? {
            self.dismiss(request, view).await?;
        }
        view.flush().await;
        Ok(())
    }

    fn warn_of_waiting(&self, request: &PermissionRequest, view: &mut TurnPrinter) {
        let (asked, id) = (summary(request), &self.id);
        view.warn(&format!("The turn waits for permission for {asked}. `cairn -s {id}` opens it."));
    }

    pub(super) async fn answer(&mut self, request: PermissionRequest, view: &mut TurnPrinter) -> Result<()> {
        if !self.is_ours(&request.session_id).await? {
            return Ok(());
        }
        self.has_been_asked = true;
        let asked = summary(&request);
        if self.is_attended && !self.allows_all {
            self.warn_of_waiting(&request, view);
            return Ok(());
        }
        let reply = PermissionReply { reply: if self.allows_all { Reply::Once } else { Reply::Reject }, message: None };
        let was_open = if_found(self.client.reply_permission(&request.id, &reply).await)?.is_some();
        let reason = permission::reason(&request).map(|reason| format!(" {reason}"));
        if was_open && !self.allows_all {
            let reason = reason.unwrap_or_default();
            view.warn(&format!("Refused permission for {asked}, since nobody can be asked.{reason}"));
            let hint = how_to_allow(&request);
            let call = request.tool.map(|call| (call.message_id, call.call_id));
            self.refusal_hints_by_call.extend(call.map(|call| (call, hint.clone())));
            self.last_refusal_hint = Some(hint);
        } else if let Some(reason) = reason.filter(|_| was_open) {
            view.warn(&format!("--auto allowed {asked}.{reason}"));
        } else if !was_open && self.allows_all && self.has_joined {
            view.warn(&format!("--auto had no effect on {asked}, since another process answered first."));
        }
        Ok(())
    }

    pub(super) async fn dismiss(&self, request: QuestionRequest, view: &mut TurnPrinter) -> Result<()> {
        if !self.is_ours(&request.session_id).await? {
            return Ok(());
        }
        if self.is_attended {
            view.warn(&format!("The turn waits for an answer. `cairn -s {}` opens it.", self.id));
        } else if if_found(self.client.reject_question(&request.id).await)?.is_some() {
            view.warn("Dismissed a question, since nobody can be asked.");
        }
        Ok(())
    }

    /// A call that was rejected has not run at all, and the model knows that.
    pub(super) fn forget_refusal_if_rejected(&mut self, part: &Part) {
        if let PartBody::Tool(call) = &part.body
            && was_rejected(part)
        {
            self.refusal_hints_by_call.remove(&(part.message_id.clone(), call.call_id.clone()));
        }
    }

    /// Fails if a refusal has left the work incomplete. `last` is the turn's last message.
    pub(super) fn exit_status(&self, last: &MessageWithParts) -> ExitResult {
        let stopped = |cause: &str| Failure::new(cause).exit(Exit::Refused);
        // Only a rejection in the last message ended the turn. The model carried on after any earlier one.
        if !last.parts.iter().any(was_rejected) {
            let Some(hint) = self.refusal_hints_by_call.values().min() else { return Ok(Exit::Finished) };
            let cause = "The turn has ended, but a command was refused a permission, so its work may be incomplete.";
            return Err(stopped(cause).hint(hint));
        }
        Err(match &self.last_refusal_hint {
            Some(hint) => stopped("The task stopped at a permission that was refused.").hint(hint),
            None => stopped("The task stopped at a call that was refused.")
                .hint("Say how to go on with `cairn run --continue`."),
        })
    }
}

fn summary(request: &PermissionRequest) -> String {
    crate::text::one_line(&permission::summary(request), 240)
}

fn how_to_allow(request: &PermissionRequest) -> String {
    let first = match request.permission.as_str() {
        permission if !request.beyond_rules => format!("Allow it under `permission.{permission}` in the config"),
        "unsandboxed" => "Open what the command needs under `sandbox` in the config".to_owned(),
        "hook" => "No rule can allow what a hook asks about. Change the hook".to_owned(),
        _ => "Cairn asks about this whatever is allowed. Run the task in the terminal interface".to_owned(),
    };
    format!("{first}, or pass --auto to allow all that is not denied.")
}

pub(super) fn was_rejected(part: &Part) -> bool {
    let PartBody::Tool(ToolPart { state: ToolState::Error { metadata, .. }, .. }) = &part.body else { return false };
    metadata.get("rejected").is_some_and(|flag| flag == true)
}
