//! The flags that limit the work of `run` and of `race`.

use std::time::Duration;

use cairn_protocol::{Budget, Millis};
use clap::Args;

#[derive(Args, Clone, Copy)]
pub(super) struct LimitFlags {
    /// Stop after so many answers from the model, those of subagents included
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_steps: Option<u32>,
    /// Make no further request once this many US dollars are spent
    #[arg(long, value_name = "DOLLARS", value_parser = parse_cost)]
    max_cost: Option<f64>,
    /// Stop after this time, such as 90s, 10m or 1h
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    max_time: Option<Millis>,
}

impl LimitFlags {
    pub(super) fn time(self) -> Option<Duration> {
        self.max_time.map(Duration::from_millis)
    }

    pub(super) fn budget(self) -> Option<Budget> {
        let budget = Budget { steps: self.max_steps, cost: self.max_cost, time: self.max_time };
        (budget != Budget::default()).then_some(budget)
    }
}

fn parse_cost(text: &str) -> Result<f64, &'static str> {
    let cost = text.trim_start_matches('$').parse().ok();
    cost.filter(|cost: &f64| cost.is_finite() && *cost > 0.0).ok_or("give an amount above zero, such as 0.50")
}

/// A number without a unit is seconds.
fn parse_time(text: &str) -> Result<Millis, &'static str> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => text.parse::<jiff::SignedDuration>().ok().and_then(|time| time.try_into().ok()),
    };
    let time = time.and_then(|time| time.as_millis().try_into().ok());
    time.filter(|time| *time > 0).ok_or("give a time above zero, such as 90s, 10m or 1h")
}
