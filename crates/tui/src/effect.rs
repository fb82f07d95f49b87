//! The inputs of the update step, which the runtime produces, and its effects, which the runtime carries out.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cairn_client::{MessagePage, Update};
use cairn_protocol::*;
use cairn_render::undo::Direction;

use crate::Outcome;
use crate::editor::{Chip, Draft};
use crate::keys::Key;
use crate::state::{Code, Comment, Comments, Prefs, Tokens};
use crate::theme::Mode;

pub(crate) enum Input {
    Key(Key),
    Paste(String),
    Mouse(crossterm::event::MouseEvent),
    Focus(bool),
    /// The terminal has reported its background colour.
    Background(Mode),
    /// The time has come that [`crate::app::App::next_wake`] asked for, or the screen needs drawing.
    Tick,
    Server(Box<Update<Event>>),
    Answer(Box<ApiReply>),
    Failed(Box<Request>, cairn_client::Error),
    Highlighted(Vec<(Code, Tokens)>),
    /// The prompt's text, back from the user's editor.
    Edited(String),
    Attached(Chip),
    /// Pasted text that is known not to name an image.
    PastedText(String),
    Theme(String, Object),
    /// The unsent comments, as they are saved now.
    Comments(Comments),
    Notice(ToastVariant, String),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    Request(Box<Request>),
    /// Applies to the requests that follow it.
    Follow(Folders),
    Highlight(Vec<Code>),
    Copy(String),
    /// Opens a page in the user's browser, if the machine has one.
    OpenPage(String),
    ReadClipboard,
    /// Attaches the image or document at `path`. If it is neither, pastes `text`.
    Attach {
        path: PathBuf,
        text: String,
    },
    EditPrompt(String),
    /// Writes a file into the working directory and opens it in the user's editor.
    Export {
        name: String,
        text: String,
    },
    LoadTheme(String),
    SavePrefs(Box<Prefs>),
    SaveDraft(Draft),
    /// Saves the changes to the unsent comments, and brings those of other interfaces as [`Input::Comments`].
    SyncComments,
    AddToHistory(Draft),
    Title(String),
    /// Rings the bell, or shows a notification.
    Alert(String),
    CaptureMouse(bool),
    Redraw,
    Suspend,
    End(Outcome),
}

/// The folders that the interface follows. A session in a worktree has another folder than its project.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Folders {
    /// The folder in which the interface was started.
    pub first: String,
    /// The folder that requests are about.
    pub current: String,
    /// The folders besides the first whose sessions are followed, oldest first.
    pub others: Vec<String>,
}

/// Data that can be requested from the worker without arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resource {
    Paths,
    Config,
    Agents,
    Providers,
    AllProviders,
    Commands,
    Vcs,
    Status,
    Permissions,
    Questions,
    Sessions,
    Jobs,
    Trust,
    SavedPermissions,
    Mcp,
    McpResources,
    Lsp,
    Formatters,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Request {
    Load(Resource),
    Session(SessionId),
    /// Gets the session in order to open it, with its own folder, agent and model.
    Open(SessionId),
    /// The newest page, or with `before` the one before it. `all` asks for everything that is left.
    Messages {
        session: SessionId,
        before: Option<String>,
        all: bool,
    },
    Todos(SessionId),
    Children(SessionId),
    Changes(SessionId),
    Diff(DiffSource),
    Tree(SessionId, MessageId),
    Context(SessionId),
    Search(String),
    /// The whole conversation as Markdown, for a file or for the clipboard.
    Document {
        session: SessionId,
        to_file: bool,
    },
    Share(SessionId),
    Unshare(SessionId),
    FindFiles(String),
    /// Makes a session for this first input, unless the worker would refuse the input.
    CreateSession(Submission),
    /// The draft goes back into the prompt if this fails.
    Send {
        session: SessionId,
        input: Submission,
        draft: Draft,
    },
    /// Sends `/btw`. Other prompts do not wait for its answer.
    SideQuestion {
        session: SessionId,
        input: Submission,
        draft: Draft,
    },
    /// Withdraws a queued prompt. If `edit` is set, that draft is then put into the input box.
    Withdraw {
        session: SessionId,
        message: MessageId,
        edit: Option<Draft>,
    },
    /// The draft holds the queued prompts as they are shown. It is used only if the answer is lost.
    Stop(SessionId, Draft),
    Resume(SessionId),
    Compact(SessionId, ModelRef),
    Undo(SessionId, RevertSession),
    Redo(SessionId),
    Fork {
        session: SessionId,
        before: Option<MessageId>,
        draft: Option<Draft>,
        /// The fork gets a worktree, with the files as they were at that point.
        worktree: bool,
    },
    Branches(SessionId),
    /// The messages as they were after this event.
    Replay(SessionId, u64),
    RestoreBranch(SessionId, usize),
    Merge(SessionId, MergeSession),
    Decide(SessionId, ReviewDecision),
    /// `comments` are forgotten once `input`, which is made from them, is stored.
    SendComments {
        session: SessionId,
        input: ReviewComments,
        comments: Vec<Comment>,
    },
    /// `code` is the line's text in the diff.
    Why {
        file: String,
        line: u32,
        code: String,
    },
    /// The race in which this session is an attempt, or else the project's latest.
    FindRace(Option<SessionId>),
    Race(SessionId),
    StopRace(SessionId),
    ResumeRace(SessionId),
    Rename(SessionId, String),
    Delete(SessionId),
    Permit(PermissionId, PermissionReply),
    /// `None` dismisses the question.
    Reply(QuestionId, Option<QuestionReply>),
    SetKey {
        provider: String,
        auth: Auth,
    },
    BeginSignIn(SignInMethod),
    /// Hands over a pasted address, or without one waits for the browser. `page` identifies the sign-in.
    FinishSignIn {
        provider: String,
        page: String,
        finish: FinishSignIn,
    },
    CancelSignIn(String),
    AddLocalServer {
        provider: String,
        address: String,
    },
    DecideTrust(TrustDecision),
    Revoke(cairn_protocol::RevokePermissions),
    StopJob(String),
    /// `viewer` is the number of the view that asks.
    WatchJob {
        job: String,
        after: Option<u64>,
        viewer: u64,
    },
    TypeIntoJob(String, JobInput),
    SendToBackground(SessionId),
    /// Finds out which work would end with this process.
    ActiveSessions,
    SwitchMcp {
        name: String,
        on: bool,
    },
}

pub(crate) enum ApiReply {
    Done,
    Paths(Paths),
    Config(Object),
    Agents(Vec<Agent>),
    Providers(ConnectedProviders),
    AllProviders(Vec<ProviderChoice>),
    Commands(Vec<Command>),
    Vcs(VcsInfo),
    Status(BTreeMap<SessionId, SessionStatus>),
    Permissions(Vec<PermissionRequest>),
    Questions(Vec<QuestionRequest>),
    Sessions(Vec<Session>),
    /// The user's own sessions, the latest activity first.
    SessionList(Vec<Session>),
    Jobs(Vec<Job>),
    JobView(u64, JobView),
    Typed,
    /// Whether any command was running.
    SentToBackground(bool),
    /// `None` if the worker could not tell in time.
    ActiveSessions(Option<Vec<ActiveSession>>),
    SideAnswer {
        question: String,
        answer: String,
    },
    Trust(Trust),
    SavedPermissions(Vec<cairn_protocol::PermissionRule>),
    Mcp(BTreeMap<String, McpStatus>),
    McpResources(Vec<McpResource>),
    Lsp(Vec<LspStatus>),
    Formatters(Vec<FormatterStatus>),
    Messages {
        session: SessionId,
        before: Option<String>,
        page: MessagePage,
    },
    Todos(SessionId, Vec<Todo>),
    Changes(SessionId, Vec<FileDiff>),
    Diff(DiffSource, Vec<FileDiff>),
    Files {
        query: String,
        paths: Vec<String>,
    },
    Tree(MessageId, Vec<Node>),
    Context(ContextUsage),
    /// With a name, the text is written to a file. Without one, it is copied to the clipboard.
    Document {
        name: Option<String>,
        text: String,
    },
    Shared(Box<SharedSession>),
    Unshared(Session),
    Found(String, Vec<SearchHit>),
    Created(Session),
    Open(Session),
    /// A prompt is stored.
    Sent,
    Withdrawn(Option<Draft>),
    Reverted(Direction, Box<RestoredSession>),
    Forked {
        fork: Box<ForkedSession>,
        draft: Option<Draft>,
        worktree: bool,
    },
    Branches(SessionId, Vec<Branch>),
    Replay(SessionId, u64, Vec<MessageWithParts>),
    BranchRestored(usize, Box<RestoredSession>),
    Merge(SessionId, Box<MergeReport>),
    /// The answer to a request for [`DiffSource::Session`].
    Review(SessionId, Review),
    Decided(SessionId, ReviewDecision),
    CommentsSent(Vec<Comment>),
    Why {
        file: String,
        code: String,
        why: Why,
    },
    /// A prompt has started this race.
    RaceStarted(Box<Race>),
    RaceFound(Option<Box<Race>>),
    Race(Box<Race>),
    /// A provider was set up. Holds its id and all providers that are now usable.
    Connected(String, ConnectedProviders),
    SignInBegun(SignInMethod, ProviderAuthorization),
    /// Holds the sign-in's page, and all providers that are now usable.
    SignedIn(String, ConnectedProviders),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum DiffSource {
    /// The turn of this prompt.
    Turn(SessionId, MessageId),
    /// This step alone.
    Step(SessionId, MessageId),
    /// From the start of the session to the end of this turn or step.
    UpTo(SessionId, MessageId),
    Session(SessionId),
    /// From this event of the session's log until now.
    Since(SessionId, u64),
    WorkingTree,
    Branch,
}

/// A provider that can be connected, without its many models.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ProviderChoice {
    pub id: String,
    pub name: String,
    pub is_connected: bool,
    /// The settings that it needs besides an API key, each as a name and a question.
    pub questions: Vec<(String, String)>,
    pub sign_ins: Vec<SignInMethod>,
}

/// A way to sign in to a provider through a browser.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SignInMethod {
    pub provider: String,
    /// Its place in the worker's list of the provider's methods.
    pub index: usize,
    pub label: String,
}

impl From<Request> for Effect {
    fn from(request: Request) -> Self {
        Self::Request(Box::new(request))
    }
}

impl From<ApiReply> for Input {
    fn from(answer: ApiReply) -> Self {
        Self::Answer(Box::new(answer))
    }
}
