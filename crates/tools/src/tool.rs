//! How a tool is declared, and the stages of a call: parsed, prepared, run.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use cairn_workspace::record;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::permission::Need;
use crate::schema::UnknownArguments;
use crate::{Context, Footprint, ToolFailure, ToolResult, output, schema};

/// A tool. One that is defined at run time takes an [`Object`](cairn_protocol::Object) and gives its own `parameters`.
pub trait Tool: Send + Sync + 'static {
    /// The doc comments of its fields go to the model.
    type Args: DeserializeOwned + JsonSchema + Send + Sync + 'static;

    /// Names that models know from other agents, each with the parameter that it stands for. Never give one for a path
    /// or a command: plugins and shares look for those under their own names.
    const ALIASES: &[(&str, &str)] = &[];

    fn name(&self) -> &str;

    fn description(&self) -> &str;

    /// The permission that, when wholly denied, hides the tool from the model.
    fn permission(&self) -> &str {
        self.name()
    }

    /// The JSON Schema of the arguments.
    fn parameters(&self) -> Value {
        schema::of::<Self::Args>()
    }

    /// Corrects mistakes in the arguments that the tool's own schema does not reveal.
    fn correct(&self, _arguments: &mut Value) {}

    fn footprint(&self, _args: &Self::Args, _context: &Context) -> Footprint {
        Footprint::Anything
    }

    /// For a call that goes to an MCP server.
    fn mcp_name(&self, _args: &Self::Args) -> Option<McpName> {
        None
    }

    /// Works out what the call needs and will do. It may look, but must change nothing.
    fn prepare(
        &self,
        args: Self::Args,
        context: &Context,
    ) -> impl Future<Output = Result<Prepared, ToolFailure>> + Send;
}

/// The names by which an MCP server and its tool are known to the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct McpName {
    pub server: String,
    pub tool: String,
}

/// A tool together with its parsed arguments.
#[derive(derive_more::Debug)]
#[debug("Call({:?})", self.name())]
pub struct ParsedCall {
    bound: Box<dyn Bound>,
    unknown: Option<UnknownArguments>,
}

trait Bound: Send + Sync {
    fn name(&self) -> &str;
    fn mcp_name(&self) -> Option<McpName>;
    fn footprint(&self, context: &Context) -> Footprint;
    fn prepare(self: Box<Self>, context: &Context) -> BoxFuture<'_, Result<Prepared, ToolFailure>>;
}

impl<T: Tool> Bound for (Arc<T>, T::Args) {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn mcp_name(&self) -> Option<McpName> {
        self.0.mcp_name(&self.1)
    }

    fn footprint(&self, context: &Context) -> Footprint {
        self.0.footprint(&self.1, context)
    }

    fn prepare(self: Box<Self>, context: &Context) -> BoxFuture<'_, Result<Prepared, ToolFailure>> {
        let (tool, args) = *self;
        Box::pin(async move { tool.prepare(args, context).await })
    }
}

impl ParsedCall {
    pub(crate) fn new<T: Tool>(tool: Arc<T>, args: T::Args, unknown: Option<UnknownArguments>) -> Self {
        Self { bound: Box::new((tool, args)), unknown }
    }

    /// The tool's own spelling of its name.
    pub fn name(&self) -> &str {
        self.bound.name()
    }

    pub fn mcp_name(&self) -> Option<McpName> {
        self.bound.mcp_name()
    }

    pub fn footprint(&self, context: &Context) -> Footprint {
        self.bound.footprint(context)
    }

    /// For a call that a hook has made from `original`. Arguments that the hook added are its own, and the model is
    /// not blamed for them.
    #[must_use]
    pub fn rewritten_from(self, original: Self) -> Self {
        Self { unknown: self.unknown.and(original.unknown), ..self }
    }

    /// Works out the permissions that the call needs, without changing anything.
    ///
    /// An unknown argument may be meant to restrict the call, as `dryRun` or `cwd` would. So a call that can change
    /// things is refused. Any other call runs, and its result names the argument.
    pub async fn prepare(self, context: &Context) -> Result<Prepared, ToolFailure> {
        context.check_cancelled()?;
        let Some(unknown) = self.unknown else { return self.bound.prepare(context).await };
        if self.bound.footprint(context).may_write() {
            return Err(unknown.refusal(self.bound.name()));
        }
        let note = unknown.note(self.bound.name());
        Ok(Prepared { note: Some(note), ..self.bound.prepare(context).await? })
    }
}

type Run = Box<dyn FnOnce(Context) -> BoxFuture<'static, Result<ToolResult, ToolFailure>> + Send + Sync>;

/// A call that may run once all its needs are granted.
#[derive(derive_more::Debug)]
#[debug("Prepared {{ writes: {writes:?}, .. }}")]
pub struct Prepared {
    /// In the order in which to ask.
    pub needs: Vec<Need>,
    /// The real paths of the files that it will write or delete, where these are known.
    pub writes: Vec<PathBuf>,
    /// Set for a shell command that is known to change nothing.
    pub is_read_only: bool,
    /// Set for a call that waits for work in progress, so that making it again and again is no sign of a loop.
    pub is_waiting: bool,
    /// For a call that types into a job, the recording of that job.
    pub types_into: Option<std::sync::Arc<record::Recording>>,
    /// How the call's changes are to be recorded, if `writes` is empty and the call can change any file.
    pub work: record::CallKind,
    /// Added to the end of the result.
    note: Option<String>,
    run: Run,
}

impl Prepared {
    /// `work` must end soon after its context is cancelled.
    pub fn new<F>(needs: Vec<Need>, work: impl FnOnce(Context) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<ToolResult, ToolFailure>> + Send + 'static,
    {
        Self {
            needs,
            writes: Vec::new(),
            is_read_only: false,
            is_waiting: false,
            types_into: None,
            work: record::CallKind::Elsewhere,
            note: None,
            run: Box::new(|context| Box::pin(work(context))),
        }
    }

    /// To stop the call, cancel the context and keep waiting. The result then says what was done.
    pub async fn run(self, context: &Context) -> ToolResult {
        let start = Instant::now();
        let ended = match context.check_cancelled() {
            Ok(()) => (self.run)(context.clone()).await,
            Err(cancelled) => Err(cancelled),
        };
        let result = ended.unwrap_or_else(ToolResult::from);
        let mut result = output::bound(result, context.limits, context.truncation, &context.saved_outputs).await;
        self.note.iter().for_each(|note| result.add_note(note));
        ToolResult { duration: start.elapsed(), ..result }
    }
}
