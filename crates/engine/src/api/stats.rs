//! Tokens, cost and tool use, summed from the log.

use std::collections::HashMap;

use cairn_kernel::fact::ToolStatus;
use cairn_kernel::{Event, Fact, Info, Seq};
use cairn_protocol::{Millis, Object, Stats, StatsQuery, Tokens, ToolPart, ToolState, UsageStats};
use cairn_store::{SessionFilter, Store, StoreError};
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::{Engine, EngineError, Result};

impl Engine {
    /// Counts what was spent, so undone turns count too, and what a fork copied counts only in its origin.
    pub async fn stats(&self, query: StatsQuery) -> Result<Stats> {
        let zone = match &query.time_zone {
            None => TimeZone::UTC,
            Some(name) => DateTimeParser::new().parse_time_zone(name).map_err(|_| {
                EngineError::invalid(format!("`timeZone`: {name:?} is not a time zone."))
                    .with_hint("Give a name such as Europe/Paris, or an offset such as +02:00.".to_owned())
            })?,
        };
        let mut tally = Tally { stats: Stats::default(), zone, start: query.start.unwrap_or(0) };
        let filter = SessionFilter { project: query.project, since: query.start, ..SessionFilter::default() };
        let count = move |store: &Store| {
            for info in store.sessions(&filter)? {
                tally.session(store, &info)?;
            }
            Ok(tally.stats)
        };
        self.shared.with_store(count).await
    }
}

struct Tally {
    stats: Stats,
    zone: TimeZone,
    start: Millis,
}

/// What must be remembered from a session's earlier events in order to count later ones.
#[derive(Default)]
struct SessionScan {
    /// The model of the latest step. `None` if that step is the user's own command.
    model: Option<String>,
    calls: HashMap<Seq, String>,
    /// The time of the latest imported message.
    imported_at: Millis,
}

impl Tally {
    fn session(&mut self, store: &Store, info: &Info) -> Result<()> {
        let before = (self.stats.prompts, self.stats.total.requests);
        let (mut scan, mut copied_to) = (SessionScan::default(), 0);
        let visited = store.for_each_event(&info.id, .., |event| {
            if let Fact::BranchRestored { events, .. } = event.fact {
                copied_to = event.seq.saturating_add(events);
            }
            let is_copy = event.seq <= copied_to || (info.forked_from.is_some() && event.time <= info.created);
            if !is_copy {
                self.event(event, &mut scan);
            }
            Ok(())
        });
        self.stats.sessions += u64::from(before != (self.stats.prompts, self.stats.total.requests));
        match visited {
            // The session was deleted in the meantime.
            Err(StoreError::NoSession(_)) => Ok(()),
            other => Ok(other?),
        }
    }

    fn event(&mut self, event: Event, scan: &mut SessionScan) {
        match event.fact {
            Fact::PromptQueued(_) => self.prompt(event.time),
            Fact::StepStarted(step) => scan.model = step.purpose.asks_model().then(|| step.model.to_string()),
            Fact::Retried { fallback: Some(model), .. } => scan.model = Some(model.to_string()),
            Fact::Answered(answer) if let Some(model) = &scan.model => {
                self.request(event.time, model, answer.usage.into(), answer.cost)
            }
            Fact::SideRequestAnswered { model, answer } => {
                self.request(event.time, &model.to_string(), answer.usage.into(), answer.cost)
            }
            Fact::ToolCalled(call) => drop(scan.calls.insert(event.seq, call.tool.to_string())),
            Fact::ToolFinished(outcome) => {
                if let Some(tool) = event.parent.and_then(|call| scan.calls.remove(&call))
                    && outcome.status != ToolStatus::Skipped
                {
                    self.call(event.time, tool, outcome.status != ToolStatus::Completed, outcome.duration);
                }
            }
            Fact::MessageImported(imported) => scan.imported_at = self.imported_message(&imported.info),
            Fact::PartImported(part) => self.imported_part(scan.imported_at, part),
            _ => {}
        }
    }

    /// Returns the message's own time, which is earlier than that of the import.
    fn imported_message(&mut self, info: &Object) -> Millis {
        let text = |key: &str| info.get(key).and_then(Value::as_str).unwrap_or_default();
        let time = info.get("time").and_then(|time| time.get("created")?.as_u64()).unwrap_or(0);
        if text("role") == "user" {
            self.prompt(time);
        } else if let Some(tokens) = info.get("tokens").and_then(|tokens| serde_json::from_value(tokens.clone()).ok()) {
            let cost = info.get("cost").and_then(Value::as_f64).unwrap_or(0.0);
            self.request(time, &format!("{}/{}", text("providerID"), text("modelID")), tokens, cost);
        }
        time
    }

    fn imported_part(&mut self, at: Millis, part: Object) {
        let Ok(ToolPart { tool, state, .. }) = serde_json::from_value(Value::Object(part)) else { return };
        if let ToolState::Completed { time, .. } | ToolState::Error { time, .. } = state {
            let duration = time.end.unwrap_or(0).saturating_sub(time.start);
            self.call(at, tool, matches!(state, ToolState::Error { .. }), duration);
        }
    }

    fn prompt(&mut self, time: Millis) {
        self.stats.prompts += u64::from(time >= self.start);
    }

    fn request(&mut self, time: Millis, model: &str, tokens: Tokens, cost: f64) {
        if time < self.start {
            return;
        }
        let instant = i64::try_from(time).ok().and_then(|time| Timestamp::from_millisecond(time).ok());
        let day = self.zone.to_datetime(instant.unwrap_or_default()).date().to_string();
        add(&mut self.stats.total, tokens, cost);
        add(self.stats.models.entry(model.to_owned()).or_default(), tokens, cost);
        add(self.stats.days.entry(day).or_default(), tokens, cost);
    }

    fn call(&mut self, time: Millis, tool: String, has_failed: bool, duration: Millis) {
        if time >= self.start {
            let sum = self.stats.tools.entry(tool).or_default();
            sum.calls += 1;
            sum.failed += u64::from(has_failed);
            sum.duration = sum.duration.saturating_add(duration);
        }
    }
}

fn add(sum: &mut UsageStats, more: Tokens, cost: f64) {
    let tokens = &mut sum.tokens;
    for (total, count) in [
        (&mut tokens.input, more.input),
        (&mut tokens.output, more.output),
        (&mut tokens.reasoning, more.reasoning),
        (&mut tokens.cache.read, more.cache.read),
        (&mut tokens.cache.write, more.cache.write),
    ] {
        *total = total.saturating_add(count);
    }
    let prompt = tokens.input as f64 + tokens.cache.read as f64 + tokens.cache.write as f64;
    sum.cache_hit_rate = tokens.cache.read as f64 / prompt.max(1.0);
    sum.requests += 1;
    sum.cost += cost;
}
