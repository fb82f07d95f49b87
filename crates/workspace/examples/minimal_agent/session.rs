//! Runs turns, and appends their messages to a file.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::model::{Answer, Model};
use crate::{Result, Settings};

pub(crate) struct Session<'a> {
    settings: &'a Settings,
    model: Model,
    messages: String,
    log: File,
}

impl<'a> Session<'a> {
    /// `name` is that of its file in the home folder. Unless it `is_new`, the session goes on from that file.
    pub(crate) fn open(settings: &'a Settings, name: &str, is_new: bool) -> Result<Self> {
        let path = settings.environment.home().join(name);
        let mut log = File::options().read(true).write(true).create(true).truncate(is_new).open(path)?;
        let mut messages = String::new();
        log.read_to_string(&mut messages)?;
        Ok(Self { settings, model: Model::connect(&settings.model)?, messages, log })
    }

    /// Returns the last answer. `run` runs a shell command, and returns its output.
    pub(crate) fn turn(&mut self, prompt: &str, run: impl Fn(&str) -> Result<String>) -> Result<String> {
        self.add(&json!({"role": "user", "content": prompt}))?;
        self.flush()?;
        loop {
            let Answer { text, id, tool, arguments } = self.model.ask(&self.messages)?;
            if id.is_empty() {
                self.add(&json!({"role": "assistant", "content": text}))?;
                return self.flush().map(|()| text);
            }
            let call = json!({"id": id, "type": "function", "function": {"name": tool, "arguments": arguments}});
            self.add(&json!({"role": "assistant", "content": text, "tool_calls": [call]}))?;
            let output = self.call(&tool, &serde_json::from_str(&arguments)?, &run)?;
            self.add(&json!({"role": "tool", "tool_call_id": id, "content": output}))?;
        }
    }

    fn call(&self, tool: &str, arguments: &Value, run: impl Fn(&str) -> Result<String>) -> Result<String> {
        let text = |name: &str| arguments[name].as_str().ok_or_else(|| format!("the call has no {name}"));
        match tool {
            "read" => {
                let lines = BufReader::new(File::open(text("filePath")?)?).lines();
                let limit = arguments["limit"].as_u64().ok_or("the call has no limit")?;
                Ok(lines.take(limit as usize).collect::<std::io::Result<Vec<_>>>()?.join("\n"))
            }
            "edit" => {
                let path = Path::new(text("filePath")?);
                let content = fs::read_to_string(path)?.replacen(text("oldString")?, text("newString")?, 1);
                self.flush()?;
                match self.settings.is_guarded {
                    true => cairn_workspace::file::replace(path, content.as_bytes())?,
                    false => fs::write(path, content)?,
                }
                Ok("Edited.".to_owned())
            }
            _ => {
                let command = text("command")?;
                if command.contains('>') {
                    self.flush()?;
                }
                run(command)
            }
        }
    }

    fn add(&mut self, message: &Value) -> Result<()> {
        let added = format!(",{message}");
        self.messages += &added;
        Ok(self.log.write_all(added.as_bytes())?)
    }

    fn flush(&self) -> Result<()> {
        if self.settings.is_guarded { Ok(self.log.sync_data()?) } else { Ok(()) }
    }
}
