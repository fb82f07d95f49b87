//! Applies the worker's replies to requests, and handles failed requests.

use cairn_client::{Error, MessagePage};
use cairn_protocol::{FileDiff, SessionId, SharedSession, ToastVariant, with_hint};
use cairn_render::figures::counted;
use cairn_render::job::NOTHING_TO_SEND_BACK;
use cairn_render::session::{self, UNSHARED};

use super::App;
use super::folders::Whereabouts;
use crate::ask::Ask;
use crate::dialog::Topic;
use crate::editor::Draft;
use crate::effect::{ApiReply, DiffSource, Effect, Request, Resource};
use crate::state::Conversation;

impl App {
    pub(super) fn take_reply(&mut self, answer: ApiReply) {
        if let Some(outdated) = self.live_lists.take_outdated(&answer) {
            return self.load(&[outdated]);
        }
        match answer {
            ApiReply::Done | ApiReply::SentToBackground(true) => {}
            ApiReply::SentToBackground(false) => self.inform(NOTHING_TO_SEND_BACK),
            ApiReply::Jobs(jobs) => self.ui.jobs.replace(jobs),
            ApiReply::JobView(viewer, view) => self.take_job_view(viewer, Ok(view)),
            ApiReply::Typed => self.finish_typing(true),
            ApiReply::ActiveSessions(active) => self.quit_or_ask(active),
            ApiReply::SideAnswer { question, answer } => self.take_side_answer(&question, answer),
            ApiReply::Status(status) => self.ui.sessions.status = status,
            ApiReply::Permissions(requests) => self.replace_asks(true, requests.into_iter().map(Ask::Permission)),
            ApiReply::Questions(requests) => self.replace_asks(false, requests.into_iter().map(Ask::Question)),
            ApiReply::Sessions(sessions) => sessions.into_iter().for_each(|session| self.ui.sessions.merge(session)),
            ApiReply::SessionList(sessions) => self.ui.sessions.merge_list(sessions),
            ApiReply::AllProviders(providers) => self.providers = providers,
            ApiReply::Messages { session, before, page } => self.take_page(&session, before, page),
            ApiReply::Todos(session, todos) if let Some(shown) = self.shown(&session) => shown.todos = todos,
            ApiReply::Changes(session, files) if let Some(shown) = self.shown(&session) => {
                shown.changes = files.into_iter().map(|file| FileDiff { patch: String::new(), ..file }).collect();
            }
            ApiReply::Todos(..) | ApiReply::Changes(..) => {}
            ApiReply::Diff(source, files) => self.take_diff(&source, Ok(files)),
            ApiReply::Review(session, review) => {
                if let Some(first) = review.left.first() {
                    let (count, file, reason) = (counted(review.left.len(), "file"), &first.file, &first.reason);
                    self.toast(ToastVariant::Warning, format!("Changes to {count} cannot be shown. {file}: {reason}."));
                }
                self.take_diff(&DiffSource::Session(session), Ok(review.files));
            }
            ApiReply::Decided(session, decision) => self.finish_decision(&session, &decision, true),
            ApiReply::CommentsSent(comments) => self.take_sent_comments(comments),
            ApiReply::Why { file, code, why } => self.take_why(&file, &code, why),
            ApiReply::Open(session) => self.open(session),
            ApiReply::Files { query, paths } => self.take_files(&query, paths),
            ApiReply::Created(session) => {
                self.outbox.is_sending = false;
                self.go_home();
                self.conversation = Some(Conversation::new(session.id.clone()));
                self.ui.sessions.merge(session);
            }
            ApiReply::Trust(trust) => self.take_trust(trust),
            ApiReply::Tree(message, nodes) => self.take_tree(&message, Ok(nodes)),
            ApiReply::Context(usage) => self.dialog = Some(Topic::Context(usage).into()),
            ApiReply::Found(query, hits) => self.take_hits(query, hits),
            ApiReply::Document { name: Some(name), text } => self.effects.push(Effect::Export { name, text }),
            ApiReply::Document { name: None, text } => self.effects.push(Effect::Copy(text)),
            ApiReply::Shared(shared) => self.take_share(*shared),
            ApiReply::Unshared(session) => {
                self.toast(ToastVariant::Success, UNSHARED);
                self.ui.sessions.merge(session);
            }
            ApiReply::Sent => self.outbox.is_sending = false,
            ApiReply::Withdrawn(draft) => self.offer(draft),
            ApiReply::Reverted(direction, done) => self.take_restored(direction, *done),
            ApiReply::Forked { fork, draft, worktree } => self.take_fork(*fork, draft, worktree),
            ApiReply::Branches(session, branches) => {
                if let Some(timeline) = self.timeline_of(&session) {
                    timeline.set_branches(branches);
                }
            }
            ApiReply::Replay(session, to, messages) => self.take_replay(session, to, Ok(messages)),
            ApiReply::BranchRestored(number, done) => self.take_restored_branch(number, *done),
            ApiReply::Merge(session, report) => self.take_merge(session, *report),
            ApiReply::RaceStarted(race) => {
                self.outbox.is_sending = false;
                self.take_started_race(*race);
            }
            ApiReply::RaceFound(race) => self.take_found_race(race.map(|race| *race)),
            ApiReply::Race(race) => self.ui.races.take_reply(*race),
            ApiReply::Connected(provider, connected) => self.take_connection(&provider, connected),
            ApiReply::SignInBegun(method, page) => self.take_sign_in_page(method, page),
            ApiReply::SignedIn(page, connected) => self.take_signed_in(&page, connected),
            setup => self.take_setup(setup),
        }
        self.refill_dialog();
    }

    fn take_share(&mut self, shared: SharedSession) {
        self.toast(ToastVariant::Success, session::shared(&shared));
        self.effects.extend(shared.session.share.as_ref().map(|share| Effect::Copy(share.url.clone())));
        if let Some(notice) = shared.notice {
            self.toast(ToastVariant::Warning, notice);
        }
        self.ui.sessions.merge(shared.session);
    }

    fn take_setup(&mut self, answer: ApiReply) {
        let setup = &mut self.ui.setup;
        let mut arrived = None;
        match answer {
            ApiReply::Paths(paths) => {
                self.whereabouts.get_or_insert_with(|| Whereabouts::new(&paths.directory));
                (setup.paths, arrived) = (Some(paths), Some(Resource::Paths));
            }
            ApiReply::Config(config) => (setup.config, arrived) = (config, Some(Resource::Config)),
            ApiReply::Agents(agents) => (setup.agents, arrived) = (agents, Some(Resource::Agents)),
            ApiReply::Providers(providers) => (setup.providers, arrived) = (Some(providers), Some(Resource::Providers)),
            ApiReply::Commands(commands) => (setup.commands, arrived) = (commands, Some(Resource::Commands)),
            ApiReply::Vcs(vcs) => setup.vcs = Some(vcs),
            ApiReply::SavedPermissions(rules) => setup.saved_permissions = rules,
            ApiReply::Mcp(mcp) => {
                setup.mcp = mcp;
                // The user may have started typing a mention while the servers were starting.
                if !setup.mcp.is_empty() && self.completion.is_some() {
                    self.load(&[Resource::McpResources]);
                }
            }
            ApiReply::McpResources(resources) => setup.resources = resources,
            ApiReply::Lsp(lsp) => setup.lsp = lsp,
            ApiReply::Formatters(formatters) => setup.formatters = formatters,
            _ => {}
        }
        if let Some(resource) = arrived {
            self.awaited.retain(|awaited| *awaited != resource);
            self.ui.revision += 1;
        }
        if arrived == Some(Resource::Agents)
            && let Some(name) = self.agent.take_if(|name| self.ui.setup.agent(name).is_none())
        {
            self.toast(ToastVariant::Warning, format!("There is no agent `{name}`. Using `{}`.", self.agent_name()));
        }
        self.refill_completion();
    }

    pub(super) fn take_failure(&mut self, request: Request, error: &Error) {
        let message = with_hint(&error.to_string(), error.hint());
        match request {
            Request::Load(resource) => {
                if self.live_lists.finish(resource) {
                    return self.load(&[resource]);
                }
                self.awaited.retain(|awaited| *awaited != resource);
                // A server need not offer everything that the sidebar can show.
                if error.is_not_found() {
                    return;
                }
            }
            Request::Changes(_) | Request::Todos(_) | Request::Branches(_) if error.is_not_found() => return,
            Request::Session(id) if error.is_not_found() && self.session_id() == Some(&id) => self.go_home(),
            Request::Messages { session, before, .. } if let Some(shown) = self.shown(&session) => {
                // Stops asking until the session is opened again, or the connection comes back.
                let page = MessagePage { messages: Vec::new(), older: None };
                if before.is_some() { shown.prepend(page) } else { _ = shown.load(page) }
            }
            Request::BeginSignIn(_) | Request::FinishSignIn { .. } => {
                return self.take_sign_in_failure(&request, message);
            }
            Request::DecideTrust(_) => {
                self.ui.setup.trust = None;
                self.load(&[Resource::Trust]);
            }
            Request::Tree(_, id) => return self.take_tree(&id, Err(message)),
            Request::Search(query) => self.take_hits(query, Vec::new()),
            Request::WatchJob { viewer, .. } => return self.take_job_view(viewer, Err(message)),
            Request::TypeIntoJob(_, input) => {
                self.finish_typing(false);
                // A job that has just ended cannot be resized, and its view says that it has ended.
                if input.text.is_empty() {
                    return;
                }
            }
            Request::SideQuestion { draft, .. } => self.return_side_question(draft),
            Request::CreateSession(_) => self.return_unsent(None),
            Request::Send { draft, .. } => self.return_unsent(Some(draft)),
            // The worker may have withdrawn them, and only its answer was lost.
            Request::Stop(_, draft) | Request::Withdraw { edit: Some(draft), .. } if error.status().is_none() => {
                self.offer(Some(draft));
            }
            Request::Diff(source) => return self.take_diff(&source, Err::<Vec<FileDiff>, _>(message)),
            Request::Replay(session, to) => return self.take_replay(session, to, Err(message)),
            Request::Decide(session, decision) => self.finish_decision(&session, &decision, false),
            Request::Merge(..) => self.withdraw_toast(super::merge::COMPARING),
            Request::Fork { .. } => self.withdraw_toast(super::session::COPYING),
            Request::SendComments { .. } => self.is_sending_comments = false,
            // Another client has already answered the request.
            Request::Permit(..) | Request::Reply(..) if error.is_not_found() => return,
            Request::Permit(..) | Request::Reply(..) => self.load(&[Resource::Permissions, Resource::Questions]),
            _ => {}
        }
        self.toast(ToastVariant::Error, message);
    }

    pub(super) fn shown(&mut self, session: &SessionId) -> Option<&mut Conversation> {
        self.conversation.as_mut().filter(|conversation| conversation.id == *session)
    }

    fn take_page(&mut self, session: &SessionId, before: Option<String>, page: MessagePage) {
        let Some(shown) = self.shown(session) else { return };
        match before {
            None => {
                if !shown.load(page) {
                    self.fetch_session();
                }
            }
            Some(_) if before == shown.older => shown.prepend(page),
            Some(_) => {}
        }
        if let Some(search) = self.search.as_mut().filter(|search| !search.has_match()) {
            search.restart();
        }
        if self.search.is_some() || self.timeline().is_some() {
            self.fetch_older(true);
        }
    }

    fn replace_asks(&mut self, are_permissions: bool, asks: impl Iterator<Item = Ask>) {
        let asks: Vec<Ask> = asks.collect();
        self.asks.retain(|known| matches!(known, Ask::Permission(_)) != are_permissions || asks.contains(known));
        asks.into_iter().for_each(|ask| self.add_ask(ask));
    }

    /// Puts a prompt that was taken back into the editor.
    pub(super) fn offer(&mut self, draft: Option<Draft>) {
        if let Some(draft) = draft.filter(|draft| !draft.text.is_empty()) {
            self.prompt.restore(&draft);
            self.dismiss_completion();
        }
    }
}
