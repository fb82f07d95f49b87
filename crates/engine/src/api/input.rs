//! Converts a prompt's parts to logged inputs. Files are read now, so that a replay sees them as they were.

use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use cairn_kernel::fact::{DirectCall, Input};
use cairn_protocol::text::{BYTES_REPLACED, decode_for_model};
use cairn_protocol::{FilePart, PartId, PartInput, PartInputBody, SubtaskPart};
use cairn_tools::{Status, ToolResult};
use serde_json::json;
use url::Url;

use super::claimed::ClaimedSession;
use super::media::media;
use super::resource;
use crate::shared::blocking;
use crate::turn::tool_context;
use crate::{EngineError, Result};

const MOST_PARTS: usize = 256;
const LARGEST_MEDIA: u64 = 32 << 20;

#[derive(Default)]
pub(super) struct Inputs {
    pub(super) inputs: Vec<Input>,
    pub(super) part_ids: Vec<Option<PartId>>,
    pub(super) direct: Vec<DirectCall>,
}

impl Inputs {
    pub(super) async fn read(claimed: &ClaimedSession, parts: Vec<PartInput>) -> Result<Self> {
        if !(1..=MOST_PARTS).contains(&parts.len()) {
            let (count, hint) = (parts.len(), "Its text and each attached file count as a part.".to_owned());
            let cause = format!("The prompt has {count} `parts`, and must have from 1 to {MOST_PARTS}.");
            return Err(EngineError::invalid(cause).with_hint(hint));
        }
        let mut read = Self::default();
        for PartInput { id, body } in parts {
            if id.is_some() {
                read.part_ids.resize(read.inputs.len(), None);
                read.part_ids.push(id);
            }
            match body {
                PartInputBody::Text(it) => {
                    let (synthetic, ignored) = (it.synthetic, it.ignored);
                    read.inputs.push(Input::Text { text: it.text, synthetic, ignored, metadata: it.metadata });
                }
                PartInputBody::File(file) if resource::is_resource(&file) => {
                    read.inputs.extend(resource::attach(claimed, file).await?)
                }
                PartInputBody::File(file) => read.inputs.extend(attach(claimed, file).await?),
                PartInputBody::Agent(mention) => {
                    let name = &claimed.setup.agent(Some(&mention.name))?.agent.name;
                    read.inputs.push(Input::Agent { name: name.clone(), source: mention.source });
                    let wish = format!("The user wants the {name} subagent for this: hand it over with the task tool.");
                    read.inputs.push(Input::synthetic(wish));
                }
                PartInputBody::Subtask(subtask) => read.add_subtask(claimed, subtask)?,
            }
        }
        Ok(read)
    }

    fn add_subtask(&mut self, claimed: &ClaimedSession, subtask: SubtaskPart) -> Result<()> {
        let SubtaskPart { prompt, description, agent, model, command } = subtask;
        claimed.setup.agent(Some(&agent))?;
        let arguments = json!({ "description": description, "prompt": prompt, "subagent_type": agent });
        self.direct.push(DirectCall { tool: "task".into(), arguments: arguments.to_string().into() });
        self.inputs.push(Input::Subtask { prompt, description, agent, model: model.map(Into::into), command });
        self.inputs.push(Input::synthetic("The user hands the following task to a subagent. Report what came of it."));
        Ok(())
    }
}

async fn attach(claimed: &ClaimedSession, file: FilePart) -> Result<Vec<Input>> {
    let name = file.filename.clone().unwrap_or_else(|| "the file".to_owned());
    let refused = |cause: String| EngineError::invalid(format!("Cannot attach {name}: {cause}"));
    let is_media = file.mime == "application/pdf" || (file.mime.starts_with("image/") && file.mime != "image/svg+xml");

    let text = if let Some(data) = file.url.strip_prefix("data:") {
        let bytes = decode_data(data).ok_or_else(|| refused("its data: address is malformed.".to_owned()))?;
        if is_media {
            return Ok(vec![media(bytes, file, claimed.setup.image_limits()).await?]);
        }
        let text = decode_for_model(&bytes);
        if text.contains('\0') {
            return Err(refused("it is not text, an image or a PDF.".to_owned()));
        }
        format!("The user attached {name}:\n{text}")
    } else {
        let url = Url::parse(&file.url).ok().filter(|url| url.scheme() == "file");
        let path = url.as_ref().and_then(|url| url.to_file_path().ok());
        let (url, path) = url.zip(path).ok_or_else(|| refused("its address must be file: or data:.".to_owned()))?;
        if is_media {
            let bytes = read_bytes(path).await?.map_err(refused)?;
            return Ok(vec![media(bytes, file, claimed.setup.image_limits()).await?]);
        }
        let result = read_as_the_model_would(claimed, &path, &url).await;
        if result.status != Status::Completed {
            return Err(refused(result.output));
        }
        if let Some(attachment) = result.attachments.first() {
            let bytes = BASE64_STANDARD.decode(&*attachment.base64).map_err(|error| refused(error.to_string()))?;
            return Ok(vec![media(bytes, file, claimed.setup.image_limits()).await?]);
        }
        format!("The user attached {}:\n{}", path.display(), result.output)
    };
    if text.contains(BYTES_REPLACED) {
        let notice = format!("{name} is not UTF-8, so some of its characters cannot be read. Convert it with iconv.");
        claimed.instance.notify(Some(claimed.info.id.clone()), notice).await;
    }
    let FilePart { mime, filename, url, source } = file;
    Ok(vec![Input::File { mime, url, filename, source }, Input::synthetic(text)])
}

fn decode_data(data: &str) -> Option<Vec<u8>> {
    match data.split_once(',')? {
        (kind, content) if kind.ends_with(";base64") => BASE64_STANDARD.decode(content).ok(),
        (_, content) => Some(percent_encoding::percent_decode_str(content).collect()),
    }
}

async fn read_bytes(path: PathBuf) -> Result<Result<Vec<u8>, String>> {
    blocking(move || {
        Ok(match cairn_workspace::file::read(&path, LARGEST_MEDIA) {
            Ok(Some(bytes)) => Ok(bytes),
            Ok(None) => Err(format!("there is no file {}.", path.display())),
            Err(error) => Err(format!("{error}.")),
        })
    })
    .await
}

/// The user named the file, so no permission is asked. `?start=` and `?end=` choose lines.
async fn read_as_the_model_would(claimed: &ClaimedSession, path: &Path, url: &Url) -> ToolResult {
    let line = |key| url.query_pairs().find(|(name, _)| name == key).and_then(|(_, line)| line.parse::<u64>().ok());
    let offset = line("start").map(|start| start.max(1));
    let limit = line("end").map(|end| end.saturating_sub(offset.unwrap_or(1)).saturating_add(1));
    let arguments = json!({ "filePath": path.to_string_lossy(), "offset": offset, "limit": limit }).to_string();

    let context =
        tool_context(&claimed.instance, &claimed.setup, &claimed.info.id, std::sync::Arc::new(cairn_tools::Unattended));
    let read = async {
        let prepared = claimed.setup.builtin_tools.call("read", &arguments)?.prepare(&context).await?;
        Ok::<_, cairn_tools::ToolFailure>(prepared.run(&context).await)
    };
    read.await.unwrap_or_else(Into::into)
}
