//! What the encoders share.

use cairn_kernel::Attachment;
use cairn_kernel::model::Opaque;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use url::Url;

use crate::Target;
use crate::options::merge;
use crate::repair::Prompt;

/// Fields that hold the conversation, which options cannot replace.
const CONTENT_FIELDS: &[&str] =
    &["messages", "input", "contents", "system", "instructions", "systemInstruction", "tools", "toolConfig"];

/// Writes the small settings, with the target's options over them, and then the borrowed conversation.
///
/// A setting that is `null` is left out.
pub(super) fn write(
    target: &Target,
    prompt: &Prompt<'_>,
    settings: Value,
    content: &impl Serialize,
) -> serde_json::Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Body<'a, T> {
        #[serde(flatten)]
        settings: Map<String, Value>,
        #[serde(flatten)]
        content: &'a T,
    }

    let mut settings = match settings {
        Value::Object(settings) => settings,
        _ => Map::new(),
    };
    prune(&mut settings);
    merge(&mut settings, &target.extra_body);
    settings.retain(|name, value| !value.is_null() && !CONTENT_FIELDS.contains(&name.as_str()));

    let mut bytes = Vec::with_capacity(prompt.estimated_tokens as usize * 5 + 1024);
    serde_json::to_writer(&mut bytes, &Body { settings, content })?;
    Ok(bytes)
}

fn prune(settings: &mut Map<String, Value>) {
    settings.retain(|_, value| match value {
        Value::Object(inner) => {
            prune(inner);
            !inner.is_empty()
        }
        other => !other.is_null(),
    });
}

/// Each segment is escaped, so a model's id may hold a slash.
pub(super) fn extend_path<'a>(url: &mut Url, segments: impl IntoIterator<Item = &'a str>) {
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
}

pub(super) fn opaque_field<'a>(opaque: &'a Option<Opaque>, key: &str) -> Option<&'a Value> {
    opaque.as_ref()?.data.get(key)
}

pub(super) fn opaque_text<'a>(opaque: &'a Option<Opaque>, key: &str) -> Option<&'a str> {
    opaque_field(opaque, key)?.as_str().filter(|text| !text.is_empty())
}

pub(super) fn is_image(attachment: &Attachment) -> bool {
    attachment.mime.starts_with("image/")
}

pub(super) fn document_name(attachment: &Attachment) -> &str {
    attachment.filename.as_deref().unwrap_or("document.pdf")
}

/// Serialises as a `data:` URL, without a copy.
pub(super) struct DataUrl<'a>(pub(super) &'a Attachment);

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("data:{};base64,{}", self.0.mime, self.0.base64))
    }
}
