//! What a refusal means, and whether and when to try again.

use std::time::Duration;

use cairn_provider::ErrorKind::{self, *};
use cairn_provider::{ProviderError, retry_delay};
use cairn_testkit::{ScriptedModel, Step};
use serde_json::json;

use crate::providers::{named, wires};
use crate::support::{ask, hello};

async fn error_of(step: Step) -> ProviderError {
    let server = ScriptedModel::start([step]);
    ask(&named("openai_chat").target(&server), hello()).await.unwrap_err()
}

#[tokio::test]
async fn every_protocol_tells_its_errors_in_the_providers_words() {
    let cases = [(401, Auth), (429, RateLimited), (500, Unavailable), (529, Unavailable), (400, Refused)];
    for provider in wires() {
        let steps = cases.map(|(status, _)| Step::error(status, "Own words"));
        let server =
            ScriptedModel::start(steps.into_iter().chain([Step::says("Hi").overloaded(), Step::says("Hi").cut()]));
        let target = provider.target(&server);
        for (status, kind) in cases {
            let error = ask(&target, hello()).await.unwrap_err();
            assert_eq!((error.kind, error.status), (kind, Some(status)), "{}", provider.name);
            assert_eq!(error.message, format!("{} answered {status}: Own words", target.model.provider));
        }
        for kind in [Unavailable, Cut] {
            assert_eq!(ask(&target, hello()).await.unwrap_err().kind, kind, "{}", provider.name);
        }
    }
}

#[tokio::test]
async fn the_body_says_more_than_the_status() {
    let words = |message: &str| json!({"message": message});
    let cases: &[(u16, _, ErrorKind)] = &[
        (429, json!({"code": "insufficient_quota"}), Quota),
        (429, json!({"details": {"error_code": "enforced_spend_limit_reached"}}), Quota),
        (400, words("Your credit balance is too low"), Quota),
        (402, words("Pay"), Quota),
        (400, words("API key not valid. Please pass a valid API key."), Auth),
        (403, words("The request signature we calculated does not match"), Auth),
        (429, words("Too many tokens: the prompt is too long for this minute"), RateLimited),
        (400, json!({"code": "context_length_exceeded"}), ContextOverflow),
        (400, words("prompt is too long: 210000 tokens > 200000 maximum"), ContextOverflow),
        (400, words("Input is too long for requested model."), ContextOverflow),
        (400, words("The input token count (9) exceeds the maximum"), ContextOverflow),
        (400, words("This model's maximum context length is 4096 tokens"), ContextOverflow),
        (400, words("This model's maximum prompt length is 131072"), ContextOverflow),
        (400, json!({"code": 400, "type": "exceed_context_size_error"}), ContextOverflow),
        (400, words("Prompt exceeds max length"), ContextOverflow),
        (500, words("Context size has been exceeded."), ContextOverflow),
        (400, words("However, the model is loaded with context length of only 4096"), ContextOverflow),
        (400, words("The prompt (length 9000) is longer than the maximum model length of 8192"), ContextOverflow),
        (400, words("Prompt too long"), ContextOverflow),
        (400, json!({"code": "1261", "message": "Prompt 超长"}), ContextOverflow),
        (400, words("Range of input length should be [1, 129024]"), ContextOverflow),
        (400, words("The input (9 tokens) is longer than the model's context length (8 tokens)."), ContextOverflow),
        (400, words("litellm.ContextWindowExceededError: the call is too large"), ContextOverflow),
        (400, words("Input length 9 exceeds the maximum allowed input length of 8 tokens."), ContextOverflow),
        (400, json!("the input length exceeds the context length"), ContextOverflow),
        (400, json!("prompt too long; exceeded max context length by 9 tokens"), ContextOverflow),
        (429, json!({"code": "1308", "message": "已达到 5 小时的使用上限"}), Quota),
        (429, words("[1308][Usage limit reached for 5 hour. Your limit will reset at 12:00]"), Quota),
        (429, json!({"code": "1302", "message": "High concurrency usage of this API"}), RateLimited),
        (429, json!({"type": "GoUsageLimitError"}), Quota),
        (400, words("Budget has been exceeded! Current cost: 2, Max budget: 1"), Quota),
        (500, json!("model requires more system memory (9 GiB) than is available (8 GiB)"), Refused),
        (500, json!("error parsing tool call: raw='{'"), Cut),
        (413, json!({"code": "rate_limit_exceeded"}), Quota),
        (400, json!({"code": "invalid_encrypted_content"}), ReasoningRefused),
        (404, words("Item with id 'rs_1' not found."), ReasoningRefused),
        (400, json!({"code": "tool_use_failed"}), Cut),
        (400, json!({"code": "content_filter"}), Filtered),
    ];
    for (status, report, kind) in cases {
        assert_eq!(error_of(Step::http(*status, json!({"error": report}))).await.kind, *kind, "{report}");
    }
}

#[tokio::test]
async fn a_bad_key_a_spent_quota_and_an_unknown_refusal_are_said_at_once() {
    for (status, hint, falls_back) in [(401, "cairn auth login", false), (402, "credit", true), (400, "undo", false)] {
        let error = error_of(Step::error(status, "No")).await;
        assert_eq!((retry_delay(&error, 1, 0.0), error.calls_for_fallback()), (None, falls_back));
        assert!(error.hint().unwrap().contains(hint));
    }
}

#[tokio::test]
async fn waits_as_long_as_asked() {
    let limited = || Step::error(429, "Wait");
    for (step, milliseconds) in [
        (limited().header("retry-after", "2"), 2000),
        (limited().header("retry-after", "2").header("retry-after-ms", "250"), 250),
        (limited().header("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"), 0),
        (limited().header("retry-after", "200"), 60_000),
        (Step::error(429, "Please try again in 1.5s."), 1500),
        (Step::http(429, json!({"error": {"details": [{"retryDelay": "34s"}]}})), 34_000),
    ] {
        assert_eq!(retry_delay(&error_of(step).await, 1, 0.5), Some(Duration::from_millis(milliseconds)));
    }
    let too_long = error_of(limited().header("retry-after", "3600")).await;
    assert_eq!(retry_delay(&too_long, 1, 0.0), None);
    assert!(too_long.hint().unwrap().contains("wait 60 minutes"));
    assert!(!error_of(Step::error(500, "No").header("x-should-retry", "false")).await.is_retryable());
}

#[test]
fn retries_back_off_and_end() {
    let waits = |kind| -> Vec<u64> {
        let error = ProviderError::new(kind, "");
        (1..100).map_while(|attempt| retry_delay(&error, attempt, 0.0)).map(|wait| wait.as_secs()).collect()
    };
    assert_eq!(waits(Unavailable), [1, 2, 4, 8, 16, 32]);
    assert_eq!(waits(RateLimited), [2, 4, 8, 16, 32, 60, 60, 60]);
    assert_eq!(waits(Unreachable), [0, 0]);
}

#[tokio::test]
async fn a_servers_text_is_cut_short_and_cannot_drive_the_terminal() {
    let page = error_of(Step::http(502, "<html><title>Bad gateway</title><body>...</body></html>")).await;
    assert_eq!(page.message, "openai answered 502: Bad gateway");
    let long = error_of(Step::error(400, format!("\u{1b}[2J{}", "x".repeat(5000)))).await;
    assert!(!long.message.contains('\u{1b}') && long.message.len() < 1100);
}

#[tokio::test]
async fn a_refusal_blames_an_attachment_only_if_it_speaks_of_one() {
    for (status, words, is_blamed) in [
        (400, "A maximum of 100 PDF pages may be provided.", true),
        (400, "image_url is only supported by certain models.", true),
        (400, "At most 0 image(s) may be provided in one request.", true),
        (404, "No endpoints found that support image input", true),
        (500, "image input is not supported", true),
        (503, "The image service is down", false),
        (404, "model 'llama3.2-vision' not found", false),
        (400, "Invalid schema for function 'draw_image'", false),
        (400, "Provisioned throughput is needed; see the documentation", false),
    ] {
        assert_eq!(error_of(Step::error(status, words)).await.blames_attachment(), is_blamed, "{words}");
    }
}
