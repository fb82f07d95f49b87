//! Classifies a provider's error, from an HTTP response or from inside a stream, by its status and its wording.

use std::time::Duration;

use http::HeaderMap;
use jiff::Timestamp;
use serde_json::Value;

use crate::json_text::Surrogates;
use crate::{ErrorKind, ProviderError};

/// How error messages refer to the provider. A caller that knows its name or address replaces this text.
pub(crate) const UNNAMED_PROVIDER: &str = "the provider";
const MAX_QUOTED_CHARS: usize = 1000;

// The phrases in these lists must be in lower case.
const QUOTA: &[&str] = &[
    "insufficient_quota",
    "subscription_sharing_usage_limit_exceeded",
    "individual_usage_limit_exceeded",
    "enforced_spend_limit_reached",
    "billing_hard_limit",
    "billing_error",
    "usage_limit_reached",
    "specified api usage limits",
    "credit balance is too low",
    "insufficient balance",
    "insufficient credits",
    "exceeded_current_quota",
    "requestsperday",
    "usage limit reached",
    "reached your usage limit",
    "usagelimiterror",
    "limit exhausted",
    "out of budget",
    "budget has been exceeded",
    "budget_exceeded",
];
/// The codes with which Z.ai reports an empty balance, an expired plan, or a spent allowance for some hours or days.
/// They come with status 429, and the message may be in Chinese.
const QUOTA_CODES: &[u64] = &[1113, 1304, 1308, 1309, 1310, 1311];
/// Z.ai's code for a prompt that is too long.
const OVERFLOW_CODE: u64 = 1261;
const RATE_LIMIT: &[&str] = &["rate_limit", "rate limit", "throttling", "resource_exhausted", "too many requests"];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceeds the context window",
    "prompt is too long",
    "request_too_large",
    "input is too long",
    "exceeds the maximum number of tokens",
    "input token count",
    "maximum context length",
    "maximum prompt length",
    "reduce the length of the messages",
    "too large for model with",
    "greater than the context length",
    "exceed_context_size_error",
    "exceeds the available context size",
    "exceed context limit",
    "prompt token count of",
    "exceeded model token limit",
    "context window exceeds limit",
    "prompt exceeds max length",
    "context size has been exceeded",
    "model is loaded with context length",
    "longer than the maximum model length",
    "prompt too long",
    "range of input length",
    "longer than the model's context length",
    "context window exceeded",
    "contextwindowexceeded",
    "context_window_exceeded",
    "context length exceeded",
    "maximum allowed input length",
    "exceeds the context length",
    "configured context size",
    "decoded body exceeds",
    "too many tokens",
    "token limit exceeded",
];
/// Errors that local servers report with status 500, though a retry would fail in the same way.
const LASTING: &[&str] = &["input is not supported", OUT_OF_MEMORY];
const OUT_OF_MEMORY: &str = "requires more system memory";
const REASONING: &[&str] = &[
    "signature",
    "bound to a different conversation",
    "thinking block",
    "`thinking` block",
    "redacted_thinking",
    "reasoning content",
    "reasoningcontent",
    "encrypted_content",
    "encrypted content",
    "item with id 'rs_",
    "of type 'reasoning'",
    "required 'reasoning' item",
];
const AUTH: &[&str] = &[
    "authentication_error",
    "permission_error",
    "invalid_api_key",
    "api_key_invalid",
    "api key not valid",
    "incorrect api key",
    "unauthenticated",
    "accessdenied",
];
const FILTERED: &[&str] = &["content_filter", "content_policy_violation", "requires moderation"];
/// Errors caused by invalid output from the model, which a retry may not repeat.
const BAD_SAMPLE: &[&str] = &["tool_use_failed", "output_parse_failed", "error parsing tool call"];
const INVALID: &[&str] = &["invalid_request", "invalid_argument", "invalid_prompt", "validationexception", "not_found"];

/// Errors of a ChatGPT plan, to which the usual advice about keys and credit does not apply.
const PLAN_HINTS: &[(&[&str], &str)] = &[
    (
        &["subscription_sharing_usage_limit_exceeded", "individual_usage_limit_exceeded"],
        "The ChatGPT plan, or its limit for Cairn, is used up. See https://chatgpt.com/settings/usage, or choose a \
         model of another provider.",
    ),
    (
        &["subscription_sharing_user_not_eligible", "chatpass_v2_"],
        "This ChatGPT account cannot use its plan in other programs. Run `cairn auth logout openai`, and then sign in \
         to another account or save an API key.",
    ),
];

pub(crate) fn in_reply(status: u16, headers: &HeaderMap, body: &str, now: Timestamp) -> ProviderError {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let mut error = classify(Some(status), &Surrogates::default().repair(body));
    error.retry_after = (header("retry-after-ms").and_then(|ms| seconds(ms.parse::<f64>().ok()? / 1000.0)))
        .or_else(|| seconds(header("retry-after")?.parse().ok()?))
        .or_else(|| {
            let date = jiff::fmt::rfc2822::parse(header("retry-after")?).ok()?;
            seconds(date.timestamp().duration_since(now).as_secs_f64().max(0.0))
        })
        .or(error.retry_after);
    match header("x-should-retry") {
        Some("true") if error.kind == ErrorKind::Refused => error.kind = ErrorKind::Unavailable,
        Some("false") if error.is_retryable() => error.kind = ErrorKind::Refused,
        _ => {}
    }
    match (error.kind, status) {
        (ErrorKind::Refused, _) if body.contains(OUT_OF_MEMORY) => {
            error.with_hint("Lower the model's `limit.context` in the config, or choose a smaller model.")
        }
        (ErrorKind::Refused, 404 | 405) => {
            error.with_hint("Check the model's name, and the provider's `baseURL` option.")
        }
        (ErrorKind::Refused, 300..=399) => {
            // Only the origin is shown, because the path or query may hold a key.
            let other = header("location").and_then(|to| url::Url::parse(to).ok()).map(|to| to.origin());
            let other = other.map(|origin| format!(" It leads to {}.", origin.ascii_serialization()));
            error.with_hint(format!(
                "Cairn follows only a few redirects, and none to another server.{} Set the provider's `baseURL` option \
                 to the final address.",
                other.unwrap_or_default()
            ))
        }
        _ => error,
    }
}

pub(super) fn in_stream(event: &str) -> ProviderError {
    classify(None, event)
}

fn classify(status: Option<u16>, body: &str) -> ProviderError {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let report = ["/error", "/errors/0", "/0/error", "/response/error", "/choices/0/error"]
        .iter()
        .find_map(|path| json.pointer(path).filter(|error| !error.is_null()))
        .unwrap_or(&json);
    let words = words(report).unwrap_or_else(|| body.to_owned());
    // Search only the error itself, since the rest of an event may quote the conversation.
    let evidence = if report.is_null() { body.to_lowercase() } else { report.to_string().to_lowercase() };
    let code = report["code"].as_u64().or_else(|| report["code"].as_str()?.parse().ok());
    let stated = code.and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code));

    let lead = match status {
        Some(status) => format!("{UNNAMED_PROVIDER} answered {status}"),
        None => format!("{UNNAMED_PROVIDER} reported an error"),
    };
    let words = excerpt(&words);
    let message = if words.is_empty() { lead } else { format!("{lead}: {words}") };
    let mut error = ProviderError::new(kind(status.or(stated), code, &evidence), message);
    error.status = status.or(stated);
    error.retry_after = asked_wait(&evidence);
    match PLAN_HINTS.iter().find(|(signs, _)| signs.iter().any(|sign| evidence.contains(sign))) {
        Some((_, hint)) => error.with_hint(*hint),
        None => error,
    }
}

fn kind(status: Option<u16>, code: Option<u64>, evidence: &str) -> ErrorKind {
    let shows = |signs: &[&str]| signs.iter().any(|sign| evidence.contains(sign));
    match status {
        _ if shows(QUOTA) => ErrorKind::Quota,
        Some(402) => ErrorKind::Quota,
        None | Some(429) if code.is_some_and(|code| QUOTA_CODES.contains(&code)) => ErrorKind::Quota,
        None | Some(400) if code == Some(OVERFLOW_CODE) => ErrorKind::ContextOverflow,
        // Checked before context overflow, since rate limit messages also mention too many tokens.
        Some(429) => ErrorKind::RateLimited,
        None if shows(RATE_LIMIT) => ErrorKind::RateLimited,
        _ if shows(FILTERED) => ErrorKind::Filtered,
        Some(401 | 403) => ErrorKind::Auth,
        // One request is larger than the plan allows in a minute, so waiting would not help.
        Some(413) if shows(RATE_LIMIT) => ErrorKind::Quota,
        Some(413) => ErrorKind::ContextOverflow,
        _ if shows(OVERFLOW) => ErrorKind::ContextOverflow,
        _ if shows(AUTH) => ErrorKind::Auth,
        _ if shows(BAD_SAMPLE) => ErrorKind::Cut,
        None | Some(400 | 404 | 422) if shows(REASONING) => ErrorKind::ReasoningRefused,
        None if shows(INVALID) => ErrorKind::Refused,
        Some(501) => ErrorKind::Refused,
        _ if shows(LASTING) => ErrorKind::Refused,
        None | Some(408 | 409 | 424 | 500..) => ErrorKind::Unavailable,
        Some(_) => ErrorKind::Refused,
    }
}

/// The provider's error message, followed by that of the upstream server if the provider is a gateway.
fn words(report: &Value) -> Option<String> {
    let message = match report {
        Value::String(_) => report,
        _ => ["message", "Message", "detail", "error"].iter().find_map(|key| report.get(key))?,
    };
    let nested =
        |text: &str| serde_json::from_str(text).ok().and_then(|json: Value| words(json.get("error").unwrap_or(&json)));
    let unwrapped = |text: &str| nested(text).unwrap_or_else(|| text.to_owned());
    let message = message.as_str().map_or_else(|| message.to_string(), unwrapped);
    Some(match report.pointer("/metadata/raw").and_then(Value::as_str) {
        Some(raw) => format!("{message}: {}", unwrapped(raw)),
        None => message,
    })
}

/// Reads `"retryDelay":"34s"` and "try again in 250ms".
fn asked_wait(evidence: &str) -> Option<Duration> {
    let (_, rest) =
        ["\"retrydelay\":\"", "try again in ", "retry after "].iter().find_map(|lead| evidence.split_once(lead))?;
    let (number, unit) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
    let (_, scale) = units.iter().find(|(name, _)| unit.trim_start().starts_with(name))?;
    seconds(number.parse::<f64>().ok()? * scale)
}

fn seconds(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok()
}

/// The start of a server's text, on one line and without control characters. For a web page, this is its title.
pub(crate) fn excerpt(text: &str) -> String {
    let title = text.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    let text = title.map_or(text, |(title, _)| title).trim();
    let mut start: String = text.chars().take(MAX_QUOTED_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if text.chars().nth(MAX_QUOTED_CHARS).is_some() {
        start.push('…');
    }
    start
}
