//! What buttons and forms do.

use std::fmt;

use axum::Json;
use axum::extract::State;
use cairn_client::Client;
use cairn_protocol::{
    CreateSession, ForkSession, ListMessages, Message, MessageId, MessageWithParts, ModelRef, PartBody, PartInput,
    PermissionId, PermissionReply, Prompt, QuestionId, QuestionReply, Reply, RestoreOutcome, RestoreReport,
    RevertSession, RunCommand, SessionId, ShellCommand, SummarizeSession, TrustDecision,
};
use cairn_render::figures::counted;
use serde::{Deserialize, Serialize};

use super::meaning::{Meaning, Own, meaning};
use super::scene::client_for;
use super::{HOME, Refusal, Result, SESSION_LINK, Shared, queue};

const PAGE: u32 = 100;
const MOST_NAMED_FILES: usize = 10;

/// A button carries one as JSON. A form adds its fields to it.
#[derive(Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub(super) enum Action {
    /// Comes before the first `Send`, which may last as long as its turn, so that the page can follow that.
    Create {
        text: Option<String>,
    },
    Send(Typed),
    Abort,
    Withdraw {
        message: MessageId,
    },
    Resume,
    Permit {
        request: PermissionId,
        reply: Reply,
        reason: String,
    },
    Answer {
        request: QuestionId,
        answers: Vec<Vec<String>>,
    },
    Dismiss {
        request: QuestionId,
    },
    Trust {
        trusted: bool,
        fingerprint: String,
    },
    /// Back to before this prompt, or the last.
    Undo {
        message: Option<MessageId>,
    },
    Redo,
    Share,
    Unshare,
    Fork {
        message: Option<MessageId>,
    },
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// An empty choice leaves it to the worker.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Typed {
    text: String,
    agent: String,
    model: String,
    variant: String,
}

#[derive(Deserialize)]
pub(super) struct Request {
    session: Option<SessionId>,
    #[serde(flatten)]
    action: Action,
}

/// What the page is to do next.
#[derive(Default, Serialize)]
pub(super) struct Outcome {
    created: Option<SessionId>,
    go: Option<String>,
    /// Text for the prompt.
    draft: Option<String>,
    /// Text that is stored nowhere any more, and so joins whatever is in the prompt.
    withdrawn: Option<String>,
    notice: Option<String>,
}

pub(super) async fn act(State(app): Shared, Json(Request { session, action }): Json<Request>) -> Result<Json<Outcome>> {
    let client = client_for(&app.client, session.as_ref()).await?;
    let id = || session.as_ref().ok_or_else(|| Refusal::invalid("There is no session yet."));
    match action {
        Action::Create { text } => {
            if let Some(text) = text
                && let Meaning::Own(_) = meaning(&client, &text).await?
            {
                return Err(Refusal::invalid("There is no session yet. Send a prompt first."));
            }
            let created = Some(client.create_session(&CreateSession::default()).await?.id);
            return Ok(Json(Outcome { created, ..Outcome::default() }));
        }
        Action::Send(typed) => return send(&client, id()?, typed).await.map(Json),
        Action::Undo { message } => return undo(&client, id()?, message).await.map(Json),
        Action::Redo => return redo(&client, id()?).await.map(Json),
        Action::Fork { message } => return fork(&client, id()?, message).await.map(Json),
        Action::Share => return share(&client, id()?).await.map(Json),
        Action::Unshare => return unshare(&client, id()?).await.map(Json),
        Action::Abort => return stop(&client, id()?).await.map(Json),
        Action::Withdraw { message } => {
            let withdrawn = Some(words(&queue::withdraw(&client, id()?, &message).await?));
            return Ok(Json(Outcome { withdrawn, ..Outcome::default() }));
        }
        Action::Resume => drop(client.resume(id()?).await?),
        Action::Permit { request, reply, reason } => {
            client.reply_permission(&request, &PermissionReply { reply, message: given(&reason) }).await?;
        }
        Action::Answer { request, answers } => client.reply_question(&request, &QuestionReply { answers }).await?,
        Action::Dismiss { request } => client.reject_question(&request).await?,
        Action::Trust { trusted, fingerprint } => {
            drop(client.decide_trust(&TrustDecision { trusted, fingerprint }).await?)
        }
    }
    Ok(Json(Outcome::default()))
}

fn given(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

async fn send(client: &Client, id: &SessionId, typed: Typed) -> Result<Outcome> {
    let (agent, model, variant) = (given(&typed.agent), ModelRef::parse(&typed.model), given(&typed.variant));
    match meaning(client, &typed.text).await? {
        Meaning::Prompt(text) => {
            let parts = vec![PartInput::text(text)];
            client.prompt_async(id, &Prompt { agent, model, variant, parts, ..Default::default() }).await?;
        }
        Meaning::Shell(command) => {
            client.shell(id, &ShellCommand { message_id: None, agent, model, command }).await?;
        }
        Meaning::Command { command, arguments } => {
            let model = given(&typed.model);
            client.command(id, &RunCommand { agent, model, variant, command, arguments, ..Default::default() }).await?;
        }
        Meaning::Own(own) => {
            return match own {
                Own::New => Ok(Outcome { go: Some(HOME.to_owned()), ..Outcome::default() }),
                Own::Undo => undo(client, id, None).await,
                Own::Redo => redo(client, id).await,
                Own::Fork => fork(client, id, None).await,
                Own::Compact => compact(client, id, model).await,
                Own::Share => share(client, id).await,
                Own::Unshare => unshare(client, id).await,
            };
        }
    }
    Ok(Outcome::default())
}

async fn stop(client: &Client, id: &SessionId) -> Result<Outcome> {
    let mut prompts = Vec::new();
    let notice = match queue::stop(client, id, &mut prompts).await {
        Err(refusal) if prompts.is_empty() => return Err(refusal),
        stopped => stopped.err().map(|refusal| refusal.message),
    };
    let withdrawn = given(&prompts.iter().map(words).collect::<Vec<_>>().join("\n\n"));
    Ok(Outcome { withdrawn, notice, ..Outcome::default() })
}

async fn compact(client: &Client, id: &SessionId, model: Option<ModelRef>) -> Result<Outcome> {
    let ModelRef { provider_id, model_id, .. } = model.ok_or_else(|| Refusal::invalid("Choose a model first."))?;
    client.summarize(id, &SummarizeSession { provider_id, model_id, auto: false }).await?;
    Ok(Outcome::default())
}

async fn share(client: &Client, id: &SessionId) -> Result<Outcome> {
    let shared = client.share(id).await?;
    let link = shared.session.share.map(|share| format!("Shared at {}", share.url));
    let masked = match shared.masked {
        0 => "No secret was found in it.".to_owned(),
        count => format!("{} masked.", counted(count as usize, "likely secret")),
    };
    let lines: Vec<_> = link.into_iter().chain([masked]).chain(shared.notice).collect();
    Ok(Outcome { notice: Some(lines.join("\n")), ..Outcome::default() })
}

async fn unshare(client: &Client, id: &SessionId) -> Result<Outcome> {
    client.unshare(id).await?;
    Ok(Outcome { notice: Some("The session is not shared any more.".into()), ..Outcome::default() })
}

async fn undo(client: &Client, id: &SessionId, message: Option<MessageId>) -> Result<Outcome> {
    let prompt = match message {
        Some(message) => client.message(id, &message).await?,
        None => last_prompt(client, id).await?,
    };
    let restored = client.revert(id, &RevertSession::to(prompt.info.id().clone())).await?.restored;
    Ok(Outcome { draft: Some(words(&prompt)), notice: report(&restored), ..Outcome::default() })
}

async fn redo(client: &Client, id: &SessionId) -> Result<Outcome> {
    Ok(Outcome { notice: report(&client.unrevert(id).await?.restored), ..Outcome::default() })
}

/// Without a message, the copy takes all that is not undone.
async fn fork(client: &Client, id: &SessionId, message: Option<MessageId>) -> Result<Outcome> {
    let (draft, message_id) = match message {
        Some(message) => (Some(words(&client.message(id, &message).await?)), Some(message)),
        None => (None, client.session(id).await?.revert.map(|revert| revert.message_id)),
    };
    let copy = client.fork(id, &ForkSession { message_id }).await?;
    Ok(Outcome { go: Some(format!("{SESSION_LINK}{}", copy.id)), draft, ..Outcome::default() })
}

/// The last one that is not undone. A summary that the user asked for counts as one.
async fn last_prompt(client: &Client, id: &SessionId) -> Result<MessageWithParts> {
    let mut undone = client.session(id).await?.revert.map(|revert| revert.message_id);
    let mut before = None;
    loop {
        let page = client.messages(id, &ListMessages { limit: Some(PAGE), before }).await?;
        for message in page.messages.into_iter().rev() {
            let is_automatic =
                message.parts.iter().any(|part| matches!(part.body, PartBody::Compaction { auto: true, .. }));
            if undone.is_none() && matches!(message.info, Message::User(_)) && !is_automatic {
                return Ok(message);
            }
            undone.take_if(|undone| undone == message.info.id());
        }
        before = Some(page.older.ok_or_else(|| Refusal::invalid("There is nothing to undo."))?);
    }
}

fn words(prompt: &MessageWithParts) -> String {
    let texts = prompt.parts.iter().filter_map(|part| match &part.body {
        PartBody::Text(text) if !text.synthetic => Some(&*text.text),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n\n")
}

/// Names the files whose fate the user may not expect.
fn report(report: &RestoreReport) -> Option<String> {
    let count = |outcome| report.files.iter().filter(|file| file.outcome == outcome).count();
    let removed = count(RestoreOutcome::Removed);
    let totals = [("Restored", report.files.len() - removed - count(RestoreOutcome::Left)), ("Removed", removed)];
    let totals = totals.into_iter().filter(|(_, files)| *files > 0);
    let totals: Vec<_> = totals.map(|(verb, files)| format!("{verb} {}.", counted(files, "file"))).collect();
    let mut lines = vec![totals.join(" ")];
    let remarks = report.files.iter().filter_map(|file| {
        let remark = match file.outcome {
            RestoreOutcome::Left => format!("left as it is ({})", file.reason.as_deref().unwrap_or("no reason given")),
            RestoreOutcome::Merged => "your own edits were kept".to_owned(),
            _ if file.inferred => "it changed while a command ran".to_owned(),
            _ => return None,
        };
        Some(format!("{}: {remark}", file.file))
    });
    let remarks: Vec<_> = remarks.collect();
    let more = remarks.len().saturating_sub(MOST_NAMED_FILES);
    lines.extend(remarks.into_iter().take(MOST_NAMED_FILES));
    lines.extend((more > 0).then(|| format!("and {}", counted(more, "more file"))));
    lines.extend(report.warnings.iter().cloned());
    given(&lines.join("\n"))
}
