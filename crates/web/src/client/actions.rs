//! What buttons and forms do.

use std::fmt;

use axum::Json;
use axum::extract::State;
use cairn_client::Client;
use cairn_protocol::{
    CreateSession, ForkSession, MessageId, MessageWithParts, ModelRef, PartBody, PartInput, PermissionId,
    PermissionReply, Prompt, QuestionId, QuestionReply, Reply, RestoredSession, RevertScope, RevertSession,
    RevokePermissions, RunCommand, SessionId, ShellCommand, SummarizeSession, TrustDecision, UnrevertSession,
};
use cairn_render::figures::counted;
use cairn_render::undo::{summary, undo_headline};
use serde::{Deserialize, Serialize};

use super::meaning::{Meaning, Own, meaning};
use super::scene::client_for;
use super::undo::{self, Answer, Progress};
use super::{HOME, Refusal, Result, SESSION_LINK, Shared, asks, queue};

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
    /// Shows the question of trust again.
    ReviewTrust,
    /// Lists what was allowed with "always".
    ReviewPermissions,
    Revoke {
        permission: String,
        pattern: String,
    },
    /// Back to before this prompt, or the last.
    Undo {
        message: Option<MessageId>,
    },
    /// Answers the question that an undo asked.
    ConfirmUndo {
        request: RevertSession,
        answer: Answer,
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
    /// HTML that asks the user something before the action can go on.
    question: Option<String>,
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
        Action::Undo { message } => {
            return undo(&client, id()?, RevertSession { message_id: message, ..Default::default() }, None)
                .await
                .map(Json);
        }
        Action::ConfirmUndo { request, answer } => return undo(&client, id()?, request, Some(answer)).await.map(Json),
        Action::Redo => return redo(&client, id()?).await.map(Json),
        Action::Fork { message } => return fork(&client, id()?, message).await.map(Json),
        Action::Share => return share(&client, id()?).await.map(Json),
        Action::Unshare => return unshare(&client, id()?).await.map(Json),
        Action::Abort => return stop(&client, id()?).await.map(Json),
        Action::Withdraw { message } => {
            let withdrawn = Some(words(&queue::withdraw(&client, id()?, &message).await?));
            return Ok(Json(Outcome { withdrawn, ..Outcome::default() }));
        }
        Action::ReviewTrust => {
            let question = asks::trust(&client.trust().await?, &client.paths().await?.directory).into_string();
            return Ok(Json(Outcome { question: Some(question), ..Outcome::default() }));
        }
        Action::ReviewPermissions => return saved_permissions(&client).await.map(Json),
        Action::Revoke { permission, pattern } => {
            client
                .revoke_permissions(&RevokePermissions { permission: Some(permission), pattern: Some(pattern) })
                .await?;
            return saved_permissions(&client).await.map(Json);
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

async fn saved_permissions(client: &Client) -> Result<Outcome> {
    Ok(Outcome { question: Some(asks::saved(&client.saved_permissions().await?).into_string()), ..Outcome::default() })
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
                Own::Undo => undo(client, id, RevertSession::default(), None).await,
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
        0 => "Nothing was masked. Check it for secrets before you pass it on.".to_owned(),
        count => format!("{} masked.", counted(count as usize, "likely secret")),
    };
    let lines: Vec<_> = link.into_iter().chain([masked]).chain(shared.notice).collect();
    Ok(Outcome { notice: Some(lines.join("\n")), ..Outcome::default() })
}

async fn unshare(client: &Client, id: &SessionId) -> Result<Outcome> {
    client.unshare(id).await?;
    Ok(Outcome { notice: Some("The session is not shared any more.".into()), ..Outcome::default() })
}

async fn undo(client: &Client, id: &SessionId, request: RevertSession, answer: Option<Answer>) -> Result<Outcome> {
    let RestoredSession { restored, target, .. } = match undo::attempt(client, id, request, answer).await? {
        Progress::Done(done) => *done,
        Progress::Asks(question) => {
            let confirm = |request, answer| Action::ConfirmUndo { request, answer };
            return Ok(Outcome { question: Some(question.draw(confirm).into_string()), ..Outcome::default() });
        }
    };
    let (mut lines, mut draft) = (summary(&restored), None);
    match target {
        // The conversation does not show an undo of files alone.
        Some(target) if target.scope == RevertScope::Files => lines.insert(0, undo_headline(&target, &restored, false)),
        Some(target) => draft = Some(words(&client.message(id, &target.message_id).await?)),
        None => {}
    }
    Ok(Outcome { draft, notice: given(&lines.join("\n")), ..Outcome::default() })
}

async fn redo(client: &Client, id: &SessionId) -> Result<Outcome> {
    let restored = client.unrevert(id, &UnrevertSession::default()).await?.restored;
    Ok(Outcome { notice: given(&summary(&restored).join("\n")), ..Outcome::default() })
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

fn words(prompt: &MessageWithParts) -> String {
    let texts = prompt.parts.iter().filter_map(|part| match &part.body {
        PartBody::Text(text) if !text.synthetic => Some(&*text.text),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n\n")
}
