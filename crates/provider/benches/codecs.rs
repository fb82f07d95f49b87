//! `cargo bench -p cairn-provider`: the cost of one step's request, and of a long answer.

#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use cairn_kernel::Model;
use cairn_kernel::model::{Block, CallResult, Content, Message, ToolDefinition};
use cairn_provider::{Decoder, Protocol, ProviderRequest, Target, Transport, encode};
use cairn_testkit::{ScriptedModel, Step};
use cairn_workspace::Environment;
use divan::Bencher;
use serde_json::json;

const PROTOCOLS: [Protocol; 5] =
    [Protocol::Chat, Protocol::Responses, Protocol::Messages, Protocol::Gemini, Protocol::Converse];

fn main() {
    divan::main();
}

fn target(protocol: Protocol, url: &str) -> Target {
    Target::new(Model { provider: "p".into(), id: "m".into(), variant: None }, "m", protocol, url)
}

/// 500 steps with a result of 2 KB each: about 1 MB, or a full window of 250,000 tokens.
#[divan::bench(args = PROTOCOLS, sample_count = 30)]
fn encode_500_steps(bencher: Bencher, protocol: Protocol) {
    let target = target(protocol, "http://127.0.0.1/v1");
    let parameters = json!({"type": "object", "properties": {"path": {"type": "string"}}});
    let tools =
        [ToolDefinition { name: "read".into(), description: "Reads a file.".into(), parameters: parameters.into() }];
    let mut history = vec![Message::User { content: vec![Content::Text { text: "Read it all.".into() }] }];
    for step in 0..500 {
        let (id, output) = (format!("call_{step}"), "    let name = format!(\"{first} {last}\");\n".repeat(48));
        let arguments = json!({"path": format!("src/file_{step}.rs")}).to_string().into();
        let blocks = vec![
            Block::Text { text: "On to the next file.".into(), opaque: None },
            Block::Call { id: id.as_str().into(), name: "read".into(), arguments, opaque: None },
        ];
        let result = CallResult {
            id: id.into(),
            name: "read".into(),
            output: output.into(),
            is_error: false,
            attachments: vec![],
        };
        history.push(Message::Assistant { model: target.model.clone(), blocks });
        history.push(Message::Tool { results: vec![result] });
    }
    let history: Vec<_> = history.into_iter().map(Arc::new).collect();
    bencher.bench_local(|| {
        let request = ProviderRequest { tools: &tools, messages: history.clone(), ..ProviderRequest::default() };
        encode(&target, request).unwrap().body
    });
}

#[divan::bench(args = PROTOCOLS, sample_count = 30)]
fn decode_50_000_deltas(bencher: Bencher, protocol: Protocol) {
    let stream = streamed(protocol, Step::says("word ".repeat(50_000)).chunk(5));
    bencher.bench_local(|| {
        let mut decoder = Decoder::new(protocol);
        for read in stream.chunks(16 << 10) {
            decoder.push(read).unwrap();
            divan::black_box(decoder.take_chunks());
        }
        decoder.end().unwrap();
    });
}

fn streamed(protocol: Protocol, step: Step) -> Vec<u8> {
    let server = ScriptedModel::start([]).asides_with(move |_| step.clone());
    let request = encode(&target(protocol, &server.url()), ProviderRequest::default()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let client = Transport::new(&Environment::new([("", ""); 0], "/", "/")).client().unwrap();
        let sent = client.post(request.url).headers(request.headers).body(request.body).send();
        sent.await.unwrap().bytes().await.unwrap().into()
    })
}
