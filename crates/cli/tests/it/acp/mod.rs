//! `cairn acp`, driven over its pipes as an editor drives it.

mod asking;
mod sessions;
mod turns;

use std::process::Stdio;

use cairn_testkit::World;
use serde_json::{Value, json};

use crate::support::{Cairn, Running, eventually};

struct Editor {
    running: Running,
    /// How many of the program's messages have been looked at.
    seen: usize,
    last_id: u64,
    session: Value,
    /// The updates since they were last taken.
    updates: Vec<Value>,
}

impl Editor {
    fn start(world: &World) -> Self {
        Self::start_with(world.program(&["acp"]))
    }

    fn start_with(mut command: std::process::Command) -> Self {
        let running = Running::start(command.stdin(Stdio::piped()));
        let mut editor = Self { running, seen: 0, last_id: 0, session: Value::Null, updates: Vec::new() };
        assert_eq!(editor.call("initialize", json!({"protocolVersion": 1}))["protocolVersion"], 1);
        editor
    }

    fn in_session(world: &World) -> Self {
        let mut editor = Self::start(world);
        editor.open("session/new", json!({"cwd": world.project(), "mcpServers": []}));
        editor
    }

    #[track_caller]
    fn open(&mut self, method: &str, params: Value) -> Value {
        let opened = self.call(method, params);
        self.session = opened["sessionId"].clone();
        opened
    }

    fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.running.send(&format!("{message}\n"));
    }

    /// Adds the session, unless `params` names one.
    fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if params.get("sessionId").is_none() && !self.session.is_null() {
            params["sessionId"] = self.session.clone();
        }
        self.last_id += 1;
        self.write(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// Reads up to the next message that is `wanted`. Every line must be a message.
    #[track_caller]
    fn next(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        let mut found = None;
        eventually("a message", || {
            let has_ended = self.running.has_closed_output();
            let printed = self.running.printed();
            for line in printed.split_inclusive('\n').skip(self.seen).filter(|line| line.ends_with('\n')) {
                self.seen += 1;
                let message: Value = serde_json::from_str(line).unwrap();
                assert_eq!(message["jsonrpc"], "2.0");
                if message["method"] == "session/update" {
                    self.updates.push(message["params"]["update"].clone());
                }
                if wanted(&message) {
                    found = Some(message);
                    return true;
                }
                assert_ne!(message["method"], "session/request_permission", "{message}");
            }
            assert!(!has_ended, "it ended: {printed}");
            false
        });
        found.unwrap()
    }

    #[track_caller]
    fn response(&mut self, id: u64) -> Value {
        self.next(|message| message["id"] == id && message.get("method").is_none())
    }

    #[track_caller]
    fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let response = self.response(id);
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    /// The error's code and message.
    #[track_caller]
    fn refused(&mut self, method: &str, params: Value) -> (i64, String) {
        let id = self.send(method, params);
        let response = self.response(id);
        let error = response.get("error").unwrap_or_else(|| panic!("{response}"));
        (error["code"].as_i64().unwrap(), error["message"].as_str().unwrap().to_owned())
    }

    fn begin(&mut self, text: &str) -> u64 {
        self.send("session/prompt", prompt(text))
    }

    #[track_caller]
    fn ends(&mut self, id: u64, reason: &str) {
        let response = self.response(id);
        assert_eq!(response["result"]["stopReason"], reason, "{response}");
    }

    #[track_caller]
    fn ask(&mut self, text: &str) {
        let id = self.begin(text);
        self.ends(id, "end_turn");
    }

    fn cancel(&mut self) {
        self.write(json!({"method": "session/cancel", "params": {"sessionId": self.session}}));
    }

    #[track_caller]
    fn permission(&mut self) -> Value {
        self.next(|message| message["method"] == "session/request_permission")
    }

    fn choose(&mut self, request: &Value, option: &str) {
        self.write(json!({"id": request["id"], "result": {"outcome": {"outcome": "selected", "optionId": option}}}));
    }

    fn take(&mut self, kind: &str) -> Vec<Value> {
        self.updates.extract_if(.., |update| update["sessionUpdate"] == kind).collect()
    }

    fn text(&mut self, kind: &str) -> String {
        self.take(kind).iter().filter_map(|chunk| chunk["content"]["text"].as_str()).collect()
    }

    /// Each tool call, with its updates applied.
    fn calls(&mut self) -> Vec<Value> {
        let mut calls = self.take("tool_call");
        for update in self.take("tool_call_update") {
            let call = calls.iter_mut().find(|call| call["toolCallId"] == update["toolCallId"]).unwrap();
            call.as_object_mut().unwrap().extend(update.as_object().unwrap().clone());
        }
        calls
    }
}

fn prompt(text: &str) -> Value {
    json!({"prompt": [{"type": "text", "text": text}]})
}
