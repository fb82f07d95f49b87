//! Performs the page's actions through the API.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use cairn_client::Client;
use cairn_protocol::{
    CreateSession, ForkSession, MergeSession, MessageWithParts, ModelRef, ParsedInput, PartBody, PermissionReply,
    QuestionReply, RestoredSession, ResumeSession, RevertSession, ReviewComments, RevokePermissions, SessionAction,
    SessionId, Submission, Submitted, TrustDecision, UnrevertSession, UpdateSession,
};
use cairn_render::figures::counted;
use cairn_render::job::NOTHING_TO_SEND_BACK;
use cairn_render::session::{UNSHARED, shared};
use cairn_render::undo::{Direction, notice};
use serde::Deserialize;

use super::action::{Action, given};
use super::outcomes::ActionOutcome;
use super::state::client_for;
use super::{AppState, HOME, LARGEST_ACTION, PageError, RACE_LINK, Result, SESSION_LINK, asks, attempts};

#[derive(Deserialize)]
pub(super) struct ActionRequest {
    /// A random key from the page, with which it can ask for the outcome again.
    #[serde(default)]
    key: String,
    session: Option<SessionId>,
    #[serde(flatten)]
    action: Action,
}

pub(super) async fn act(State(app): AppState, Json(request): Json<ActionRequest>) -> Result<Json<ActionOutcome>> {
    let action = Box::pin(perform(app.client.clone(), request.session, request.action));
    app.outcomes.start(request.key, action).await.map(Json)
}

pub(super) async fn outcome(State(app): AppState, Path(key): Path<String>) -> Result<Json<ActionOutcome>> {
    app.outcomes.find(&key)?.await.map(Json)
}

async fn perform(client: Client, session: Option<SessionId>, action: Action) -> Result<ActionOutcome> {
    let client = client_for(&client, session.as_ref()).await?;
    let (id, ask) = (|| session.as_ref().ok_or_else(no_session), ActionOutcome::ask);
    match action {
        Action::Send(typed) if session.is_none() => return start_session(&client, typed.into()).await,
        Action::Send(typed) => return send(&client, id()?, typed.into()).await,
        Action::Undo(request) => return undo(&client, id()?, request).await,
        Action::Redo => return redo(&client, id()?).await,
        Action::AskToFork(point) => return Ok(ask(asks::fork(point))),
        Action::Fork(request) => return fork(&client, id()?, request).await,
        Action::AskToMerge { source } => return attempts::merge(&client, source, MergeSession::DRY_RUN).await,
        Action::Merge { source, previewed } => {
            return attempts::merge(&client, source, MergeSession { dry_run: false, previewed }).await;
        }
        Action::RestoreBranch { number } => return attempts::restore_branch(&client, id()?, number).await,
        Action::Decide(decision) => return attempts::decide(&client, id()?, decision).await,
        Action::Why { file, line } => return attempts::why(&client, file, line).await,
        Action::SendComments { comments, agent, model } => {
            let comments = ReviewComments { comments, agent: given(&agent), model: ModelRef::parse(&model) };
            client.send_comments(id()?, &comments).await?;
        }
        Action::StopRace { race } => drop(client.stop_race(&race).await?),
        Action::ResumeRace { race } => drop(client.resume_race(&race).await?),
        Action::Share => return share(&client, id()?).await,
        Action::Unshare => return unshare(&client, id()?).await,
        Action::Stop => return Ok(withdrawn(&client.stop(id()?).await?)),
        Action::Withdraw { message } => return Ok(withdrawn(&[client.withdraw(id()?, &message).await?])),
        Action::ReviewTrust => return Ok(ask(asks::trust(&client.trust().await?, &client.paths().await?.directory))),
        Action::ReviewPermissions => return saved_permissions(&client).await,
        Action::Revoke { permission, pattern } => {
            let rule = RevokePermissions { permission: Some(permission), pattern: Some(pattern) };
            client.revoke_permissions(&rule).await?;
            return saved_permissions(&client).await;
        }
        Action::AskForTitle => return Ok(ask(asks::title(&client.session(id()?).await?))),
        Action::Rename { title } => {
            let title = given(&title).ok_or_else(|| PageError::new(StatusCode::BAD_REQUEST, "Type a title first."))?;
            client.update_session(id()?, &UpdateSession { title: Some(title), ..UpdateSession::default() }).await?;
        }
        Action::AskToDelete => return Ok(ask(asks::deletion(&client.session(id()?).await?))),
        Action::Delete => {
            client.delete_session(id()?).await?;
            return Ok(ActionOutcome::go(HOME));
        }
        Action::Resume => drop(client.resume(id()?, &ResumeSession { wait: Some(false), budget: None }).await?),
        Action::SendToBackground => {
            let notice = (!client.send_to_background(id()?).await?).then(|| NOTHING_TO_SEND_BACK.to_owned());
            return Ok(ActionOutcome { notice, ..ActionOutcome::default() });
        }
        Action::StopJob { job } => client.stop_job(&job).await?,
        Action::Permit { request, reply, reason } => {
            client.reply_permission(&request, &PermissionReply { reply, message: given(&reason) }).await?;
        }
        Action::Answer { request, answers } => client.reply_question(&request, &QuestionReply { answers }).await?,
        Action::Dismiss { request } => client.reject_question(&request).await?,
        Action::Trust { trusted, fingerprint } => {
            drop(client.decide_trust(&TrustDecision { trusted, fingerprint }).await?)
        }
    }
    Ok(ActionOutcome::default())
}

async fn saved_permissions(client: &Client) -> Result<ActionOutcome> {
    Ok(ActionOutcome::ask(asks::saved(&client.saved_permissions().await?)))
}

fn no_session() -> PageError {
    PageError::new(StatusCode::BAD_REQUEST, "There is no session yet. Send a prompt first.")
}

/// Input that is refused leaves no empty session behind. Nor does a race, whose attempts have sessions of their own.
async fn start_session(client: &Client, input: Submission) -> Result<ActionOutcome> {
    let parsed = parse(client, &input).await?;
    if let ParsedInput::Action { .. } | ParsedInput::Btw { .. } | ParsedInput::Approve { .. } = parsed {
        return Err(no_session());
    }
    let id = client.create_session(&CreateSession::default()).await?.id;
    let submitted = submit(client, &id, &input).await;
    let is_used = submitted.is_ok() && !matches!(parsed, ParsedInput::Race { .. });
    if !is_used {
        client.delete_session(&id).await?;
    }
    Ok(ActionOutcome { created: is_used.then(|| id.to_string()), ignores_files: ignores_files(&parsed), ..submitted? })
}

async fn send(client: &Client, id: &SessionId, input: Submission) -> Result<ActionOutcome> {
    let parsed = parse(client, &input).await?;
    let outcome = match parsed {
        ParsedInput::Btw { .. } => ActionOutcome { side_question: Some(input.text), ..ActionOutcome::default() },
        _ => submit(client, id, &input).await?,
    };
    let resets_choices = matches!(parsed, ParsedInput::Approve { .. });
    Ok(ActionOutcome { resets_choices, ignores_files: ignores_files(&parsed), ..outcome })
}

/// Attachments do not change what a text means, and are too large to send twice.
async fn parse(client: &Client, input: &Submission) -> Result<ParsedInput> {
    if input.text.trim().is_empty() {
        return Ok(ParsedInput::Prompt);
    }
    Ok(client.parse_input(&Submission { text: input.text.clone(), ..Submission::default() }).await?)
}

fn ignores_files(parsed: &ParsedInput) -> bool {
    !matches!(parsed, ParsedInput::Prompt | ParsedInput::Command { .. } | ParsedInput::Approve { .. })
}

async fn submit(client: &Client, id: &SessionId, input: &Submission) -> Result<ActionOutcome> {
    let action = match client.submit(id, input).await? {
        Submitted::Action { action } => action,
        Submitted::Race { race } => return Ok(ActionOutcome::go(format!("{RACE_LINK}{}", race.id))),
        _ => return Ok(ActionOutcome::default()),
    };
    match action {
        SessionAction::New => Ok(ActionOutcome::go(HOME)),
        SessionAction::Undo => undo(client, id, RevertSession::default()).await,
        SessionAction::Redo => redo(client, id).await,
        SessionAction::Fork => fork(client, id, ForkSession::default()).await,
        SessionAction::Share => share(client, id).await,
        SessionAction::Unshare => unshare(client, id).await,
        // The engine has already started the compaction.
        SessionAction::Compact => Ok(ActionOutcome::default()),
    }
}

/// A prompt's text for the input box. A space keeps one that begins with `!` from being sent again as a shell command.
fn editable(prompt: &MessageWithParts) -> String {
    let text = prompt.typed_text();
    if text.starts_with('!') { format!(" {text}") } else { text }
}

fn withdrawn(prompts: &[MessageWithParts]) -> ActionOutcome {
    let texts: Vec<_> = prompts.iter().map(editable).filter(|text| !text.is_empty()).collect();
    let (mut files, mut size, mut dropped) = (Vec::new(), 0, 0);
    for prompt in prompts {
        for part in &prompt.parts {
            let PartBody::File(file) = &part.body else { continue };
            // A file that a command's template names is attached again when the command is sent again.
            if prompt.info.command().is_some() && !file.url.starts_with("data:") {
                continue;
            }
            size += file.url.len();
            if size <= LARGEST_ACTION { files.push(file.clone()) } else { dropped += 1 }
        }
    }
    let notice =
        (dropped > 0).then(|| format!("Dropped {}.\nOne prompt cannot hold so much.", counted(dropped, "file")));
    ActionOutcome { withdrawn: Some(texts.join("\n\n")), files, notice, ..ActionOutcome::default() }
}

async fn share(client: &Client, id: &SessionId) -> Result<ActionOutcome> {
    let done = client.share(id).await?;
    let lines: Vec<_> = [shared(&done)].into_iter().chain(done.notice).collect();
    Ok(ActionOutcome { notice: Some(lines.join("\n")), ..ActionOutcome::default() })
}

async fn unshare(client: &Client, id: &SessionId) -> Result<ActionOutcome> {
    client.unshare(id).await?;
    Ok(ActionOutcome { notice: Some(UNSHARED.into()), ..ActionOutcome::default() })
}

async fn undo(client: &Client, id: &SessionId, request: RevertSession) -> Result<ActionOutcome> {
    let done = client.revert(id, &RevertSession { interactive: true, ..request }).await?;
    Ok(match done.question {
        Some(question) => ActionOutcome::ask(asks::undo(question)),
        None => restored(Direction::Undo, &done),
    })
}

async fn redo(client: &Client, id: &SessionId) -> Result<ActionOutcome> {
    Ok(restored(Direction::Redo, &client.unrevert(id, &UnrevertSession::ONE_TURN).await?))
}

fn restored(direction: Direction, done: &RestoredSession) -> ActionOutcome {
    let draft = Some(done.prompt.as_ref().map(editable).unwrap_or_default());
    let outcome = withdrawn(&done.withdrawn);
    let lines: Vec<_> = [notice(direction, done)].into_iter().chain(outcome.notice).collect();
    ActionOutcome { draft, notice: Some(lines.join("\n")), ..outcome }
}

async fn fork(client: &Client, id: &SessionId, request: ForkSession) -> Result<ActionOutcome> {
    let draft = match &request.message_id {
        Some(message) => Some(editable(&client.message(id, message).await?)),
        None => None,
    };
    let copy = client.fork(id, &request).await?;
    Ok(ActionOutcome { draft, notice: copy.notice, ..ActionOutcome::go(format!("{SESSION_LINK}{}", copy.session.id)) })
}
