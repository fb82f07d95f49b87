//! Awkward prompts, answers, results and tools.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use cairn_kernel::Attachment;
use cairn_kernel::model::ToolDefinition;
use cairn_testkit::{Finish, Step};
use fastrand::Rng;
use image::{GrayImage, ImageFormat};
use serde_json::json;

pub(super) struct Inputs {
    rng: Rng,
    phrases: usize,
}

/// A step, and what it says.
pub(super) struct Planned {
    pub(super) step: Step,
    pub(super) reasoning: Option<String>,
    pub(super) text: Option<String>,
    pub(super) calls: usize,
    /// Whether the step ends normally, with valid arguments.
    pub(super) is_sound: bool,
}

impl Inputs {
    pub(super) fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), phrases: 0 }
    }

    pub(super) fn one_in(&mut self, chances: usize) -> bool {
        self.rng.usize(..chances) == 0
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.rng.usize(..bound)
    }

    pub(super) fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// Blank, or unlike any other in the session.
    pub(super) fn phrase(&mut self) -> String {
        if self.one_in(5) {
            return self.pick(&["", " ", "\n\n"]).into();
        }
        self.phrases += 1;
        let rest = self.pick(&["plain", "naïve 🦀", "\"quoted\" \\ back", "two\nlines", "data: [DONE]"]);
        format!("({}) {rest}", self.phrases)
    }

    pub(super) fn attachments(&mut self) -> Vec<Attachment> {
        let count = match self.below(50) {
            0 => 23,
            1 => 7,
            2..10 => 1,
            _ => 0,
        };
        (0..count).map(|_| self.attachment()).collect()
    }

    fn attachment(&mut self) -> Attachment {
        let image = |width, format| {
            let mut bytes = Cursor::new(Vec::new());
            GrayImage::new(width, 1).write_to(&mut bytes, format).unwrap();
            bytes.into_inner()
        };
        let (mime, bytes) = match self.below(12) {
            0..4 => ("application/pdf", b"%PDF-1.4\n%%EOF\n".to_vec()),
            4 => ("image/png", image(8, ImageFormat::Jpeg)),
            5 => ("image/png", image(8, ImageFormat::Png)[..20].to_vec()),
            6 => ("image/png", image(8001, ImageFormat::Png)),
            7 => ("image/png", image(3000, ImageFormat::Png)),
            8 => ("image/svg+xml", b"<svg/>".to_vec()),
            _ => ("image/png", image(8, ImageFormat::Png)),
        };
        let filename = self.pick(&[None, Some("report_v1.2  (final).pdf"), Some("図.png"), Some("")]).map(String::from);
        Attachment { mime: mime.into(), base64: BASE64_STANDARD.encode(bytes).into(), filename }
    }

    pub(super) fn tools(&mut self) -> Vec<ToolDefinition> {
        let object = json!({ "type": "object", "properties": { "path": { "type": "string" } }, "required": ["path"] });
        let all = [
            ("read".into(), "Reads a file.", object.clone()),
            ("3d.render scene".into(), "", json!({})),
            ("long_".repeat(18), "Has a long name.", json!({ "anyOf": [object, { "type": "object" }] })),
            ("tag".into(), "Tags.", json!({ "type": "object", "properties": { "tags": { "type": "array" } } })),
        ];
        let offered = all.into_iter().take(self.pick(&[0, 1, 4, 4, 4]));
        offered
            .map(|(name, about, parameters)| ToolDefinition {
                name,
                description: about.into(),
                parameters: parameters.into(),
            })
            .collect()
    }

    pub(super) fn answer(&mut self) -> Planned {
        let reasoning = self.one_in(2).then(|| self.phrase());
        let text = (!self.one_in(3)).then(|| self.phrase());
        let calls = self.pick(&[0, 0, 1, 1, 2, 4]);
        let mut step = Step::default().chunk(self.pick(&[3, 16, 1000]));
        step = reasoning.iter().fold(step, Step::reasoning);
        step = text.iter().fold(step, Step::text);
        let mut is_sound = true;
        for _ in 0..calls {
            let name = self.pick(&["read", "read", "read", "tag", "no such.tool", "9", "ツール"]);
            let broken = self.one_in(8).then(|| self.pick(&["", "{\"path\":\"a", "[1]", "{\"path\":\"\\ud83e\"}"]));
            is_sound &= broken.is_none();
            step = step.raw_call(name, broken.unwrap_or("{\"path\":\"a.txt\"}"));
            if self.one_in(4) {
                let long = "a+/=".repeat(60);
                step = step.id(self.pick(&["call_0", "call_0", "functions.read:0", "null", "", &long]));
            }
        }
        let mishap = self.below(20);
        step = match mishap {
            0 | 1 => step.cut_after(self.below(30)),
            2 => step.overloaded(),
            3 => step.finish(Finish::Length),
            4 => step.finish(Finish::Filtered),
            _ => step,
        };
        Planned { step, reasoning, text, calls, is_sound: is_sound && mishap > 4 }
    }
}
