//! Plays the engine's part in a generated session, and checks each request that it leads to.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use cairn_kernel::Attachment;
use cairn_kernel::model::{Block, CallResult, Content, Message, ToolDefinition};
use cairn_provider::{
    Chunk, ErrorKind, Protocol, ProviderError, ProviderRequest, RequestCache, Target, Transport, encode, encode_with,
};
use cairn_testkit::{Request as Received, ScriptedModel, Step};
use parking_lot::Mutex;
use serde_json::Value;

use super::inputs::{Inputs, Planned};
use crate::providers::{PROVIDERS, Provider};

/// What is known of the exchanges with one provider since the system prompt, tools or earlier history last changed.
#[derive(Default)]
struct Epoch {
    /// Messages that every later request must begin with.
    settled: Vec<String>,
    /// Reasoning that every later request must hold.
    thoughts: Vec<String>,
}

pub(super) struct Session<'a> {
    transport: &'a Transport,
    server: ScriptedModel,
    next: Arc<Mutex<Step>>,
    seed: u64,
    inputs: Inputs,
    home: &'static Provider,
    provider: &'static Provider,
    effort: Option<&'static str>,
    system: String,
    tools: Vec<ToolDefinition>,
    history: Vec<Message>,
    cache: RequestCache,
    /// What the user, the tools and the models said, none of which may get lost.
    said: Vec<String>,
    attachments: usize,
    documents: usize,
    epochs: HashMap<&'static str, Epoch>,
    last_requests: HashMap<&'static str, Arc<Received>>,
}

impl<'a> Session<'a> {
    pub(super) fn new(transport: &'a Transport, home: &'static Provider, seed: u64) -> Self {
        let next = Arc::new(Mutex::new(Step::default()));
        let script = |next: Arc<Mutex<Step>>| move |_: &Received| next.lock().clone();
        let mut inputs = Inputs::new(seed);
        Self {
            transport,
            server: ScriptedModel::with(script(next.clone())).asides_with(script(next.clone())),
            next,
            seed,
            home,
            provider: home,
            effort: inputs.pick(&[None, Some("none"), Some("low"), Some("high"), Some("max")]),
            system: inputs.phrase(),
            tools: inputs.tools(),
            inputs,
            history: Vec::new(),
            cache: RequestCache::default(),
            said: Vec::new(),
            attachments: 0,
            documents: 0,
            epochs: HashMap::new(),
            last_requests: HashMap::new(),
        }
    }

    pub(super) async fn step(&mut self) {
        match self.inputs.below(30) {
            0..3 => self.provider = &PROVIDERS[self.inputs.below(PROVIDERS.len())],
            3..12 => self.provider = self.home,
            12 => self.begin_epoch(),
            13 => self.replace_tools(),
            _ => {}
        }
        let prompts = match self.history.last() {
            Some(Message::Tool { .. }) => self.inputs.pick(&[0, 0, 0, 1]),
            _ => self.inputs.pick(&[0, 1, 1, 1, 1, 2]),
        };
        for _ in 0..prompts {
            let mut content = vec![Content::Text { text: self.phrase().into() }];
            content.extend(self.attach().into_iter().map(Content::Media));
            self.history.push(Message::User { content });
        }

        let mut target = self.provider.target(&self.server);
        target.effort = self.effort.map(String::from);
        let planned = self.inputs.answer();
        *self.next.lock() = planned.step.clone();
        let (mut blocks, outcome) = self.ask(&target).await;
        let messages = self.check_request(&target);
        match outcome {
            Ok(()) if planned.is_sound => self.check_answer(&planned, &blocks, messages),
            Ok(()) => {}
            Err(error) => {
                assert!(!planned.is_sound && error.kind != ErrorKind::Setup, "{}: {error}", self.place());
                blocks.truncate(self.inputs.below(4) + 1);
            }
        }
        self.store(&target, blocks);
    }

    fn place(&self) -> String {
        format!("seed {}, {}, {} messages", self.seed, self.provider.name, self.history.len())
    }

    fn phrase(&mut self) -> String {
        let phrase = self.inputs.phrase();
        self.said.push(phrase.trim().to_owned());
        phrase
    }

    fn attach(&mut self) -> Vec<Attachment> {
        let attachments = self.inputs.attachments();
        self.attachments += attachments.len();
        self.documents += attachments.iter().filter(|file| file.mime == "application/pdf").count();
        attachments
    }

    /// As after a compaction or a change of agent. The cut may fall between a call and its result.
    fn begin_epoch(&mut self) {
        self.history.drain(..self.inputs.below(self.history.len() / 2 + 1));
        self.replace_tools();
    }

    /// Begins an epoch that keeps every message.
    fn replace_tools(&mut self) {
        (self.system, self.tools) = (self.inputs.phrase(), self.inputs.tools());
        for message in &mut self.history {
            let Message::Assistant { blocks, .. } = message else { continue };
            for Block::Text { opaque, .. } | Block::Reasoning { opaque, .. } | Block::Call { opaque, .. } in blocks {
                *opaque = None;
            }
        }
        self.said.clear();
        self.epochs.clear();
    }

    /// The answer, or what a crash or an abort would have left of it: no opaque data, and arguments cut short.
    async fn ask(&self, target: &Target) -> (Vec<Block>, Result<(), ProviderError>) {
        let (system, tools) = (&self.system, &self.tools);
        let messages = self.history.iter().cloned().map(Arc::new).collect();
        let request = ProviderRequest { system, tools, messages, session_id: "ses_1", ..ProviderRequest::default() };
        let cached = encode_with(&self.cache, target, request.clone()).unwrap().body;
        assert_eq!(
            cached,
            encode(target, request.clone()).unwrap().body,
            "{}: the cache changed the request",
            self.place()
        );
        let mut partial = BTreeMap::new();
        let outcome = async {
            let mut stream = self.transport.stream(target, request).await?;
            loop {
                for chunk in stream.next().await?.expect("the last chunk is `Done`") {
                    let (index, block, delta) = match chunk {
                        Chunk::Done(answer) => return Ok(answer.blocks),
                        Chunk::Text { index, delta } => (index, Block::Text { text: "".into(), opaque: None }, delta),
                        Chunk::Reasoning { index, delta } => {
                            (index, Block::Reasoning { text: "".into(), opaque: None }, delta)
                        }
                        Chunk::CallStarted { index, id, name } => {
                            let call =
                                Block::Call { id: id.into(), name: name.into(), arguments: "".into(), opaque: None };
                            (index, call, "{\"pa".into())
                        }
                    };
                    let (Block::Text { text, .. }
                    | Block::Reasoning { text, .. }
                    | Block::Call { arguments: text, .. }) = partial.entry(index).or_insert(block);
                    *text = format!("{text}{delta}").into();
                }
            }
        };
        match outcome.await {
            Ok(blocks) => (blocks, Ok(())),
            Err(error) => (partial.into_values().collect(), Err(error)),
        }
    }

    /// Returns the request's messages.
    fn check_request(&mut self, target: &Target) -> Vec<String> {
        let place = self.place();
        if let Some((reason, request)) = self.server.refusals().pop() {
            panic!("{place}: {reason}\n{}", request.body);
        }
        let received = if self.tools.is_empty() { self.server.asides() } else { self.server.requests() };
        let request = received.last().unwrap_or_else(|| panic!("{place}: nothing was sent"));
        let messages = messages(&request.body);
        let epoch = self.epochs.entry(self.provider.name).or_default();
        // Past the cap the oldest attachments become notes, which is the one allowed change to the past.
        let too_many_documents = target.protocol == Protocol::Converse && self.documents > 5;
        if self.attachments > target.quirks.max_attachments || too_many_documents {
            *epoch = Epoch::default();
        }
        for (index, before) in epoch.settled.iter().enumerate() {
            assert_eq!(messages.get(index), Some(before), "{place}: message {index} has changed");
        }
        for text in self.said.iter().chain(&epoch.thoughts).filter(|text| !text.is_empty()) {
            assert!(request.mentions(text), "{place}: {text:?} is missing from {}", request.body);
        }
        self.last_requests.insert(self.provider.name, request.clone());
        messages
    }

    fn check_answer(&mut self, planned: &Planned, blocks: &[Block], messages: Vec<String>) {
        let text_of =
            |block: &Block| if let Block::Text { text, .. } = block { text.to_string() } else { String::new() };
        let text = planned.text.as_deref().unwrap_or_default().trim();
        assert_eq!(blocks.iter().map(text_of).collect::<String>().trim(), text, "{}", self.place());
        let calls = blocks.iter().filter(|block| matches!(block, Block::Call { .. })).count();
        assert_eq!(calls, planned.calls, "{}", self.place());

        // After an empty answer the next prompt may be merged with the last one, so the fixed prefix does not grow.
        if !text.is_empty() || calls > 0 {
            self.said.push(text.into());
            let epoch = self.epochs.entry(self.provider.name).or_default();
            epoch.settled = messages;
            let retold =
                self.tools.is_empty() && matches!(self.provider.protocol, Protocol::Messages | Protocol::Converse);
            if self.provider.replays_reasoning && !retold {
                epoch.thoughts.extend(planned.reasoning.iter().map(|thought| thought.trim().to_owned()));
            }
        }
    }

    /// After a crash some results, or all, are missing.
    fn store(&mut self, target: &Target, blocks: Vec<Block>) {
        let finished = if self.inputs.one_in(5) { self.inputs.below(3) } else { usize::MAX };
        let calls = blocks.iter().filter_map(|block| match block {
            Block::Call { id, name, .. } => Some((id.clone(), name.clone())),
            _ => None,
        });
        let mut results = Vec::new();
        for (id, name) in calls.take(finished) {
            let (output, is_error) = (self.phrase().into(), self.inputs.one_in(4));
            results.push(CallResult { id, name, output, is_error, attachments: self.attach() });
        }
        self.history.push(Message::Assistant { model: target.model.clone(), blocks });
        if !results.is_empty() {
            self.history.push(Message::Tool { results });
        }
    }

    pub(super) fn save_requests(&self, folder: &Path) {
        for (name, request) in &self.last_requests {
            std::fs::write(folder.join(format!("{name}.{}.json", self.seed)), request.body.to_string()).unwrap();
        }
    }
}

/// The system prompt, the tools and each message as they were written, cache markers aside.
fn messages(body: &Value) -> Vec<String> {
    fn unmark(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.shift_remove("cache_control");
                fields.values_mut().for_each(unmark);
            }
            Value::Array(items) => {
                items.retain(|item| item.get("cachePoint").is_none());
                items.iter_mut().for_each(unmark);
            }
            _ => {}
        }
    }
    let mut body = body.clone();
    unmark(&mut body);
    let head =
        ["system", "instructions", "systemInstruction", "tools", "toolConfig"].iter().filter_map(|key| body.get(key));
    let turns = ["messages", "input", "contents"].iter().find_map(|key| body[key].as_array()).unwrap();
    head.chain(turns).map(Value::to_string).collect()
}
