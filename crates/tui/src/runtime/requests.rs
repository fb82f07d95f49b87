//! Performs each request by calling the client.

use std::time::Duration;

use cairn_client::{Client, Result};
use cairn_protocol::*;
use cairn_render::undo::Direction;
use futures_util::future::join_all;
use serde_json::json;

use super::folders::Clients;
use super::mentions;
use crate::editor::Draft;
use crate::effect::{ApiReply, DiffSource, ProviderChoice, Request, Resource, SignInMethod};

const PAGE: u32 = 100;
const MOST_SESSIONS: u32 = 500;
const MOST_FILES: u32 = 30;
/// Another process that does not answer must not keep the user from quitting.
const ACTIVE_SESSIONS_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) async fn perform(clients: &Clients, request: Request) -> Result<ApiReply> {
    let client = &clients.current;
    let done = |()| ApiReply::Done;
    let one = |session| ApiReply::Sessions(vec![session]);
    Ok(match request {
        Request::Load(resource) => load(clients, resource).await?,
        Request::Open(id) => ApiReply::Open(client.session(&id).await?),
        Request::Session(id) => one(client.session(&id).await?),
        Request::Messages { session, before, all } => {
            let range = ListMessages { limit: Some(if all { 20 * PAGE } else { PAGE }), before: before.clone() };
            ApiReply::Messages { page: client.messages(&session, &range).await?, session, before }
        }
        Request::Todos(id) => ApiReply::Todos(id.clone(), client.todos(&id).await?),
        Request::Children(id) => ApiReply::Sessions(client.children(&id).await?),
        Request::Changes(id) => ApiReply::Changes(id.clone(), diff(client, &DiffSource::Session(id)).await?),
        Request::Diff(DiffSource::Session(id)) => ApiReply::Review(id.clone(), client.review(&id).await?),
        Request::Diff(source) => ApiReply::Diff(source.clone(), diff(client, &source).await?),
        Request::Tree(session, message) => ApiReply::Tree(message.clone(), tree(client, &session, &message).await?),
        Request::Context(id) => ApiReply::Context(client.context_usage(&id).await?),
        Request::Document { session, to_file } => {
            let text =
                client.export(&session, &ExportQuery { format: ExportFormat::Markdown, sanitize: false }).await?;
            let name = to_file.then(|| format!("session-{}", session.as_str().chars().take(8).collect::<String>()));
            ApiReply::Document { name, text }
        }
        Request::Share(id) => ApiReply::Shared(Box::new(client.share(&id).await?)),
        Request::Unshare(id) => ApiReply::Unshared(client.unshare(&id).await?),
        Request::Search(query) => {
            let search = SearchSessions { query: query.clone(), here: Some(true), limit: None };
            ApiReply::Found(query, client.search_sessions(&search).await?)
        }
        Request::FindFiles(query) => {
            let find = FindFiles { query: query.clone(), dirs: None, kind: None, limit: Some(MOST_FILES) };
            ApiReply::Files { paths: client.find_files(&find).await?, query }
        }
        Request::CreateSession(input) => {
            client.parse_input(&input).await?;
            ApiReply::Created(client.create_session(&CreateSession::default()).await?)
        }
        Request::Send { session, mut input, draft } => {
            if !draft.shell {
                mentions::attach(client, &draft, &mut input.parts).await?;
            }
            match client.submit(&session, &input).await? {
                Submitted::Race { race } => ApiReply::RaceStarted(race),
                _ => ApiReply::Sent,
            }
        }
        Request::SideQuestion { session, input, .. } => match client.submit(&session, &input).await? {
            Submitted::Btw { question, answer } => ApiReply::SideAnswer { question, answer },
            _ => ApiReply::Done,
        },
        Request::Withdraw { session, message, edit } => {
            client.withdraw(&session, &message).await?;
            ApiReply::Withdrawn(edit)
        }
        Request::Stop(id, _) => ApiReply::Withdrawn(Some(Draft::from_prompts(&client.stop(&id).await?))),
        Request::Resume(id) => {
            client.resume(&id, &ResumeSession { wait: Some(false), budget: None }).await.map(drop).map(done)?
        }
        Request::Compact(id, ModelRef { provider_id, model_id, .. }) => {
            client.summarize(&id, &SummarizeSession { provider_id, model_id, auto: false }).await.map(done)?
        }
        Request::Undo(id, undo) => ApiReply::Reverted(Direction::Undo, Box::new(client.revert(&id, &undo).await?)),
        Request::Redo(id) => {
            ApiReply::Reverted(Direction::Redo, Box::new(client.unrevert(&id, &UnrevertSession::ONE_TURN).await?))
        }
        Request::Fork { session, before, draft, worktree } => {
            let fork = client.fork(&session, &ForkSession { message_id: before, after: None, worktree }).await?;
            ApiReply::Forked { fork: Box::new(fork), draft, worktree }
        }
        Request::Branches(id) => ApiReply::Branches(id.clone(), client.branches(&id).await?),
        Request::Replay(id, to) => ApiReply::Replay(id.clone(), to, client.messages_at(&id, to).await?),
        Request::RestoreBranch(id, number) => {
            ApiReply::BranchRestored(number, Box::new(client.restore_branch(&id, number).await?))
        }
        Request::Merge(id, asked) => ApiReply::Merge(id.clone(), Box::new(client.merge(&id, &asked).await?)),
        Request::Decide(id, decision) => {
            client.decide_review(&id, &decision).await?;
            ApiReply::Decided(id, decision)
        }
        Request::SendComments { session, input, comments } => {
            client.send_comments(&session, &input).await?;
            ApiReply::CommentsSent(comments)
        }
        Request::Why { file, line, code } => {
            let why = client.why(&WhyQuery { path: file.clone(), line: Some(line), root: Some(true) }).await?;
            ApiReply::Why { file, code, why }
        }
        Request::FindRace(session) => {
            let races = client.races().await?;
            let own = races.iter().find(|race| session.as_ref().is_some_and(|id| race.sessions.contains(id)));
            match own.or(races.first()) {
                Some(found) => ApiReply::RaceFound(Some(Box::new(client.race(&found.id).await?))),
                None => ApiReply::RaceFound(None),
            }
        }
        Request::Race(id) => ApiReply::Race(Box::new(client.race(&id).await?)),
        Request::StopRace(id) => ApiReply::Race(Box::new(client.stop_race(&id).await?)),
        Request::ResumeRace(id) => ApiReply::Race(Box::new(client.resume_race(&id).await?)),
        Request::Rename(id, title) => {
            one(client.update_session(&id, &UpdateSession { title: Some(title), ..UpdateSession::default() }).await?)
        }
        Request::Delete(id) => client.delete_session(&id).await.map(done)?,
        Request::Permit(id, reply) => client.reply_permission(&id, &reply).await.map(done)?,
        Request::Reply(id, Some(reply)) => client.reply_question(&id, &reply).await.map(done)?,
        Request::Reply(id, None) => client.reject_question(&id).await.map(done)?,
        Request::SetKey { provider, auth } => {
            client.set_auth(&provider, &auth).await?;
            ApiReply::Connected(provider, client.connected_providers().await?)
        }
        Request::BeginSignIn(method) => {
            let page = client.begin_sign_in(&method.provider, &BeginSignIn { method: method.index }).await?;
            ApiReply::SignInBegun(method, page)
        }
        Request::FinishSignIn { provider, page, finish } => {
            client.finish_sign_in(&provider, &finish).await?;
            ApiReply::SignedIn(page, client.connected_providers().await?)
        }
        Request::CancelSignIn(provider) => client.cancel_sign_in(&provider).await.map(done)?,
        Request::AddLocalServer { provider, address } => {
            let patch = Object::from_iter([("provider".into(), json!({&provider: {"options": {"baseURL": address}}}))]);
            client.update_global_config(&patch).await?;
            ApiReply::Connected(provider, client.connected_providers().await?)
        }
        Request::DecideTrust(decision) => ApiReply::Trust(client.decide_trust(&decision).await?),
        Request::StopJob(id) => client.stop_job(&id).await.map(done)?,
        Request::WatchJob { job, after, viewer } => ApiReply::JobView(viewer, client.watch_job(&job, after).await?),
        Request::TypeIntoJob(job, input) => client.type_into_job(&job, &input).await.map(|()| ApiReply::Typed)?,
        Request::SendToBackground(id) => ApiReply::SentToBackground(client.send_to_background(&id).await?),
        Request::ActiveSessions => {
            let answer = tokio::time::timeout(ACTIVE_SESSIONS_TIMEOUT, client.active_sessions()).await;
            ApiReply::ActiveSessions(answer.ok().and_then(Result::ok))
        }
        Request::Revoke(wanted) => {
            client.revoke_permissions(&wanted).await?;
            ApiReply::SavedPermissions(client.saved_permissions().await?)
        }
        Request::SwitchMcp { name, on } => {
            if on {
                client.connect_mcp(&name).await?
            } else {
                client.disconnect_mcp(&name).await?
            }
            ApiReply::Mcp(client.mcp_status().await?)
        }
    })
}

async fn load(clients: &Clients, resource: Resource) -> Result<ApiReply> {
    let client = &clients.current;
    Ok(match resource {
        Resource::Paths => ApiReply::Paths(client.paths().await?),
        Resource::Config => ApiReply::Config(client.config().await?),
        Resource::Agents => ApiReply::Agents(client.agents().await?),
        Resource::Providers => ApiReply::Providers(client.connected_providers().await?),
        Resource::AllProviders => ApiReply::AllProviders(provider_choices(client).await?),
        Resource::Commands => ApiReply::Commands(client.commands().await?),
        Resource::Vcs => ApiReply::Vcs(client.vcs().await?),
        Resource::Status => ApiReply::Status(of_all_folders(clients, Client::session_status).await?),
        Resource::Permissions => ApiReply::Permissions(of_all_folders(clients, Client::permissions).await?),
        Resource::Questions => ApiReply::Questions(of_all_folders(clients, Client::questions).await?),
        Resource::Sessions => {
            let filter = ListSessions { roots: Some(true), limit: Some(MOST_SESSIONS), ..ListSessions::default() };
            ApiReply::SessionList(client.sessions(&filter).await?)
        }
        Resource::SavedPermissions => ApiReply::SavedPermissions(client.saved_permissions().await?),
        Resource::Trust => ApiReply::Trust(client.trust().await?),
        Resource::Jobs => ApiReply::Jobs(client.jobs().await?),
        Resource::Mcp => ApiReply::Mcp(client.mcp_status().await?),
        Resource::McpResources => ApiReply::McpResources(client.mcp_resources().await?.into_values().collect()),
        Resource::Lsp => ApiReply::Lsp(client.lsp_status().await?),
        Resource::Formatters => ApiReply::Formatters(client.formatter_status().await?),
    })
}

/// Joins the lists of the folders that are followed. Only the current one must answer, since a worktree can be removed.
async fn of_all_folders<'a, List, Answer>(clients: &'a Clients, get: fn(&'a Client) -> Answer) -> Result<List>
where
    Answer: Future<Output = Result<List>>,
    List: IntoIterator + Extend<List::Item>,
{
    let mut list = get(&clients.current).await?;
    for answer in join_all(Vec::from_iter(clients.others.iter().map(get))).await {
        match answer {
            Ok(more) => list.extend(more),
            Err(error) => tracing::debug!(%error, "a list leaves out a folder"),
        }
    }
    Ok(list)
}

async fn diff(client: &Client, source: &DiffSource) -> Result<Vec<FileDiff>> {
    let query = |mode| VcsDiffQuery { mode, context: Some(3) };
    match source {
        DiffSource::Turn(session, prompt) => {
            client.session_diff(session, &SessionDiffQuery::turn(prompt.clone())).await
        }
        DiffSource::Step(session, message) | DiffSource::UpTo(session, message) => {
            let Some(node) = tree(client, session, message).await?.pop() else { return Ok(Vec::new()) };
            let from = matches!(source, DiffSource::Step(..)).then_some(node.seq);
            client.session_diff(session, &SessionDiffQuery { from, to: Some(node.last), ..Default::default() }).await
        }
        DiffSource::Session(session) => client.session_diff(session, &SessionDiffQuery::all()).await,
        DiffSource::Since(session, from) => {
            client.session_diff(session, &SessionDiffQuery { from: Some(*from), ..Default::default() }).await
        }
        DiffSource::WorkingTree => client.vcs_diff(&query(VcsDiffMode::Git)).await,
        DiffSource::Branch => client.vcs_diff(&query(VcsDiffMode::Branch)).await,
    }
}

async fn tree(client: &Client, session: &SessionId, message: &MessageId) -> Result<Vec<Node>> {
    client.execution_tree(session, &TreeQuery { message_id: Some(message.clone()) }).await
}

async fn provider_choices(client: &Client) -> Result<Vec<ProviderChoice>> {
    let (list, mut methods) = (client.providers().await?, client.auth_methods().await?);
    let choice = |Provider { id, name, .. }| {
        let methods = methods.remove(&id).unwrap_or_default();
        let sign_ins = (methods.iter().enumerate().filter(|(_, method)| method.kind == AuthMethodKind::Oauth))
            .map(|(index, method)| SignInMethod { provider: id.clone(), index, label: method.label.clone() })
            .collect();
        let by_key = methods.into_iter().find(|method| method.kind == AuthMethodKind::Api);
        let prompts = by_key.into_iter().flat_map(|method| method.prompts);
        let questions = prompts.map(|AuthPrompt::Text { key, message, .. }| (key, message)).collect();
        ProviderChoice { is_connected: list.connected.contains(&id), id, name, questions, sign_ins }
    };
    Ok(list.all.into_iter().map(choice).collect())
}
