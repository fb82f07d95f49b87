//! Preparing images and documents, and sending them in requests.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use cairn_kernel::Attachment;
use cairn_kernel::model::{Content, Message};
use cairn_provider::{ImageLimits, MediaError, Protocol, prepare_attachment};
use cairn_testkit::{ScriptedModel, Step};
use image::{GenericImageView, GrayImage, ImageFormat, Luma};
use serde_json::json;

use crate::providers::{named, wires};
use crate::support::{ask, request, step, user};

const PDF: &[u8] = b"%PDF-1.4\n%%EOF\n";

fn noise(width: u32, height: u32) -> Vec<u8> {
    let (mut rng, mut bytes) = (fastrand::Rng::with_seed(1), Cursor::new(Vec::new()));
    GrayImage::from_fn(width, height, |_, _| Luma([rng.u8(..)])).write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}

fn prepared(bytes: &[u8]) -> Attachment {
    prepare_attachment(bytes, None, &ImageLimits::default()).unwrap()
}

fn shows(attachment: Attachment) -> Message {
    Message::User { content: vec![Content::Media(attachment)] }
}

#[test]
fn an_image_is_scaled_to_the_limits() {
    let wide = BASE64_STANDARD.decode(&*prepared(&noise(3000, 30)).base64).unwrap();
    assert_eq!(image::load_from_memory(&wide).unwrap().dimensions(), (2000, 20));

    let limits = ImageLimits { max_base64_bytes: 8000, ..ImageLimits::default() };
    let heavy = prepare_attachment(&noise(150, 150), None, &limits).unwrap();
    assert!(heavy.base64.len() <= 8000 && heavy.mime == "image/jpeg");

    let refused = prepare_attachment(&noise(150, 150), None, &ImageLimits { auto_resize: false, ..limits });
    assert!(matches!(refused, Err(MediaError::ImageTooLarge { width: 150, .. })));
}

#[test]
fn what_cannot_be_shown_is_refused_on_entry() {
    let prepare = |bytes: &[u8]| prepare_attachment(bytes, None, &ImageLimits::default());
    assert!(matches!(prepare(b"<svg/>"), Err(MediaError::UnknownFormat)));
    assert!(matches!(prepare(&noise(50, 50)[..200]), Err(MediaError::Unreadable(_))));
}

#[tokio::test]
async fn images_and_documents_arrive_from_the_user_and_from_tools() {
    let files = [prepared(&noise(4, 4)), prepared(PDF)];
    for (provider, is_error) in [false, true].into_iter().flat_map(|is_error| wires().map(move |it| (it, is_error))) {
        let server = ScriptedModel::with(|_| Step::calls("read", json!({})));
        let target = provider.target(&server);
        let mut history = files.clone().map(shows).to_vec();
        history.extend(step(&target, ask(&target, request(&history)).await.unwrap().blocks));
        let Some(Message::Tool { results }) = history.last_mut() else { unreachable!() };
        (results[0].attachments, results[0].is_error) = (files.to_vec(), is_error);
        ask(&target, request(&history)).await.unwrap();

        let arrived: Vec<_> = server.request(1).media().iter().map(|file| file.base64.clone()).collect();
        // Ollama's API has no place for a document.
        let sent: &[usize] = if provider.protocol == Protocol::Ollama { &[0, 0] } else { &[0, 1, 0, 1] };
        let sent: Vec<_> = sent.iter().map(|index| &*files[*index].base64).collect();
        assert_eq!(arrived, sent, "{}", provider.name);
    }
}

#[tokio::test]
async fn the_user_is_told_once_of_attachments_that_the_model_never_gets() {
    let server = ScriptedModel::with(|_| Step::says("Seen"));
    let target = named("responses").target(&server);
    let mut history = Vec::from_iter((1..=21).map(|width| shows(prepared(&noise(width, 1)))));
    let first = ask(&target, request(&history)).await.unwrap();
    assert_eq!(server.request(0).media().len(), 16);
    assert!(matches!(&first.warnings[..], [only] if only.contains("did not get 5 of")), "{:?}", first.warnings);

    history.extend(step(&target, first.blocks));
    history.push(shows(prepared(&noise(22, 1))));
    assert_eq!(ask(&target, request(&history)).await.unwrap().warnings, Vec::<String>::new());
}

#[tokio::test]
async fn the_oldest_of_too_many_become_notes_and_signed_reasoning_stays_valid() {
    for (name, is_document, count, kept) in
        [("messages", false, 52, 17), ("converse_claude", true, 8, 5), ("responses", false, 22, 17)]
    {
        let server = ScriptedModel::with(|request| Step::says("Seen").reasoning(format!("thought {}.", request.index)));
        let target = named(name).target(&server);
        let mut history = Vec::new();
        for width in 1..=count {
            history.push(shows(if is_document { prepared(PDF) } else { prepared(&noise(width, 1)) }));
            history.extend(step(&target, ask(&target, request(&history)).await.unwrap().blocks));
        }
        history.push(user("And now?"));
        ask(&target, request(&history)).await.unwrap();

        let last = server.requests().pop().unwrap();
        assert_eq!(last.media().len(), kept, "{name}");
        assert!(last.mentions("is left out") && last.mentions(&format!("thought {}.", count - 1)), "{name}");
    }
}

#[tokio::test]
async fn a_model_without_eyes_gets_a_note() {
    let server = ScriptedModel::start([Step::says("Hi")]);
    ask(&named("deepseek").target(&server), request(&[shows(prepared(&noise(4, 4)))])).await.unwrap();
    assert!(server.request(0).media().is_empty() && server.request(0).mentions("cannot read that kind of file"));
}
