//! Reads the MCP servers in `.mcp.json`, the file that Claude Code and other programs use. A server of the same name in
//! the config takes the place of the whole entry, so that one file's headers never go to the other's address.

use std::path::Path;

use cairn_protocol::Object;
use serde_json::{Value, json};

use crate::document::JsonDocument;
use crate::fill::{Filled, PlaceholderInputs};
use crate::merge::merge;
use crate::{ConfigError, Loaded, Warning, check, sources};

pub(crate) const FILE_NAME: &str = ".mcp.json";
/// The files, in a project and in the home folder, in which Claude Code notes the servers that the user has refused.
const CLAUDE_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
/// A limit is needed because each warning parses the file again to find its line.
const MOST_SERVERS: usize = 200;

impl Loaded {
    /// Adds the servers of every `.mcp.json` of the project, the nearest file first. A broken file causes a warning.
    pub(crate) fn read_mcp_json(&mut self) {
        if !self.claude.agents_and_commands {
            return;
        }
        let folders: Vec<_> =
            sources::project_folders(&self.env, &self.place).into_iter().map(Path::to_owned).collect();
        for folder in folders {
            if let Err(error) = self.add_servers_in(&folder) {
                self.warnings.push(error.into());
            }
        }
    }

    fn add_servers_in(&mut self, folder: &Path) -> Result<(), ConfigError> {
        let Some(document) = JsonDocument::read(&folder.join(FILE_NAME))? else { return Ok(()) };
        let mut content = document.parse()?;
        check::drop_nulls(&mut content);
        self.files.push(document.source.clone());
        self.warnings.extend(document.warnings.iter().cloned());
        let Some(Value::Object(written)) = content.shift_remove("mcpServers") else {
            self.unused_keys.push(Warning::new(&document.source, "no server is read: there is no `mcpServers` object"));
            return Ok(());
        };
        if written.len() > MOST_SERVERS {
            let problem = format!("it has more than {MOST_SERVERS} servers");
            return Err(ConfigError::Syntax { origin: (&document.source).into(), problem });
        }

        let mut servers = Object::new();
        for (name, entry) in written {
            let warning = |message| Warning::new(document.origin_of(&["mcpServers".into(), name.clone()]), message);
            match translate(&name, entry) {
                Ok((server, unused)) => {
                    let note =
                        |key| warning(format!("`mcpServers.{name}.{key}` has no effect: Cairn has no such setting"));
                    self.unused_keys.extend(unused.iter().take(20).map(note));
                    servers.insert(name, server);
                }
                Err(problem) => self.warnings.push(warning(format!("the server `{name}` is skipped: {problem}"))),
            }
        }
        let in_project = folder != self.env.home();
        if in_project && !servers.is_empty() {
            self.sensitive.push((document.source.clone(), Object::from_iter([("mcp".to_owned(), json!(servers))])));
        }
        if !self.withholds(in_project) {
            let refused = self.refused_in_claude_code(folder);
            for (name, server) in servers {
                let is_refused = refused.iter().any(|it| *it == name);
                self.add_server(name, server, is_refused, &document.source);
            }
        }
        Ok(())
    }

    fn add_server(&mut self, name: String, mut server: Value, is_refused: bool, source: &Path) {
        let configured =
            self.merged.get("mcp").and_then(|all| all.get(&name)?.as_object()).cloned().unwrap_or_default();
        if configured.contains_key("type") {
            self.unused_keys
                .push(Warning::new(source, format!("the server `{name}` is not used: another file defines it")));
            return;
        }
        let (folder, mut unset) = (source.parent().unwrap_or(source), Vec::new());
        self.expand(&mut server, folder, &mut unset);
        let Value::Object(mut server) = server else { return };
        if server.contains_key("command") {
            let cwd = folder.join(server.get("cwd").and_then(Value::as_str).unwrap_or_default());
            server.insert("cwd".into(), cwd.components().as_path().to_string_lossy().into());
        }
        if is_refused {
            server.insert("enabled".into(), false.into());
        }
        // An entry without `type` in the config switches the server on or off, or changes its settings.
        merge(&mut server, configured);
        if let Some(variable) = unset.first().filter(|_| server.get("enabled") != Some(&Value::Bool(false))) {
            let message = format!("the server `{name}` is switched off: the variable {variable} is not set");
            self.warnings.push(Warning::new(source, message));
            server.insert("enabled".into(), false.into());
        }
        self.mcp_json_files.insert(name.clone(), source.to_owned());
        merge(&mut self.merged, Object::from_iter([("mcp".to_owned(), json!({ name: server }))]));
    }

    /// Replaces `${NAME}` and `${NAME:-default}` in every string. Adds the variables that have no value to `unset`.
    fn expand(&mut self, value: &mut Value, folder: &Path, unset: &mut Vec<String>) {
        let written = match value {
            Value::Array(items) => return items.iter_mut().for_each(|item| self.expand(item, folder, unset)),
            Value::Object(entries) => return entries.values_mut().for_each(|entry| self.expand(entry, folder, unset)),
            Value::String(written) if written.contains("${") => written.clone(),
            _ => return,
        };
        let (mut text, mut rest, mut sources) = (String::new(), written.as_str(), PlaceholderInputs::default());
        while let Some((before, after)) = rest.split_once("${")
            && let Some((inner, after)) = after.split_once('}')
        {
            let (variable, default) = inner.split_once(":-").map_or((inner, None), |(name, it)| (name, Some(it)));
            let known = if variable == "CLAUDE_PROJECT_DIR" { folder.to_str() } else { self.env.var(variable) };
            match known.or(default) {
                Some(found) => text.extend([before, found]),
                None => {
                    text.extend([before, "${", inner, "}"]);
                    // Anything other than a variable's name may be part of a shell script.
                    if variable.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                        unset.push(variable.to_owned());
                    }
                }
            }
            sources.variables.push(variable.to_owned());
            rest = after;
        }
        text.push_str(rest);
        *value = text.as_str().into();
        self.filled.push(Filled { written, value: text, path: vec!["mcp".into()], sources });
    }

    /// The servers of `.mcp.json` that the user has told Claude Code not to start.
    fn refused_in_claude_code(&self, folder: &Path) -> Vec<Value> {
        let files = [self.env.home(), folder].into_iter().flat_map(|base| CLAUDE_SETTINGS.map(|name| base.join(name)));
        let settings = files.filter_map(|path| JsonDocument::read(&path).ok()??.parse().ok());
        settings.filter_map(|it| it.get("disabledMcpjsonServers")?.as_array().cloned()).flatten().collect()
    }
}

/// Returns the server in the config's form, and the keys that have no equivalent.
fn translate(name: &str, entry: Value) -> Result<(Value, Vec<String>), String> {
    let Value::Object(mut entry) = entry else { return Err("expected an object".to_owned()) };
    let is_remote = match entry.shift_remove("type").as_ref().and_then(Value::as_str) {
        Some("stdio" | "local") => false,
        Some("http" | "streamable-http" | "sse" | "remote") => true,
        Some(_) => return Err("its `type` must be stdio, http or sse".to_owned()),
        None => !entry.contains_key("command") && entry.contains_key("url"),
    };
    let mut server = Object::from_iter([("type".to_owned(), json!(if is_remote { "remote" } else { "local" }))]);
    let kept: &[_] = match is_remote {
        true => &[("url", "url"), ("headers", "headers"), ("timeout", "timeout")],
        false => &[("env", "environment"), ("cwd", "cwd"), ("timeout", "timeout")],
    };
    if !is_remote && let Some(program) = entry.shift_remove("command") {
        let Value::Array(arguments) = entry.shift_remove("args").unwrap_or_else(|| json!([])) else {
            return Err("its `args` must be a list".to_owned());
        };
        server.insert("command".into(), [program].into_iter().chain(arguments).collect());
    }
    server.extend(kept.iter().filter_map(|(old, new)| Some(((*new).to_owned(), entry.shift_remove(*old)?))));
    if entry.shift_remove("disabled") == Some(Value::Bool(true)) {
        server.insert("enabled".into(), false.into());
    }
    let mut unused = Vec::new();
    if is_remote && let Some(Value::Object(mut written)) = entry.shift_remove("oauth") {
        let kept = [("clientId", "clientId"), ("callbackPort", "callbackPort"), ("scopes", "scope")];
        let oauth = kept.iter().filter_map(|(old, new)| Some(((*new).to_owned(), written.shift_remove(*old)?)));
        server.insert("oauth".into(), Value::Object(oauth.collect()));
        unused.extend(written.keys().map(|key| format!("oauth.{key}")));
    }
    unused.extend(entry.keys().cloned());
    match check::config(&Object::from_iter([("mcp".to_owned(), json!({ name: server }))])) {
        Ok(_) => Ok((server.into(), unused)),
        Err(problem) if problem.path.len() > 2 => Err(format!("`{}`: {}", problem.path[2..].join("."), problem.text)),
        Err(problem) => Err(problem.text),
    }
}
