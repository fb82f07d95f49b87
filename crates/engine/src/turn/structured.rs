//! Structured output: answers that match a JSON Schema. The model gives them by a tool call, which all providers have.

use cairn_kernel::fact::{Format, Note, ToolOutcome, ToolStatus, TurnOutcome};
use cairn_kernel::model::ToolDefinition;
use cairn_kernel::{Fact, Failure, FailureKind, Seq};
use cairn_protocol::Object;
use serde_json::Value;

use crate::session::SessionLog;
use crate::{EngineError, Result};

pub(super) const TOOL: &str = "StructuredOutput";
const TOPIC: &str = "format";
const LONGEST_COMPLAINT: usize = 2000;

pub(super) fn definition(format: &Format) -> ToolDefinition {
    let description =
        "Gives your final answer, in the format that the user needs. Call it once, when all else is done.";
    ToolDefinition {
        name: TOOL.to_owned(),
        description: description.to_owned(),
        parameters: serde_json::Value::from(format.schema.clone()).into(),
    }
}

pub(crate) fn check_schema(schema: &Object) -> Result<()> {
    compile(schema).map(drop).map_err(|cause| EngineError::invalid(format!("`format.schema` is not valid: {cause}")))
}

/// Logs the result of a call to the tool.
pub(super) fn take(log: &mut SessionLog, call: Seq, format: &Format, arguments: &str) -> Result<()> {
    let is_last_try = misses(log) >= format.retries as usize;
    let step = log.state().turn.as_ref().and_then(|turn| turn.last_step);
    log.commit(|batch| {
        let outcome = match validated(&format.schema, arguments) {
            Ok(value) => {
                batch.push(Some(call), Fact::Structured { value });
                ToolOutcome::new(ToolStatus::Completed, "The answer was taken.")
            }
            Err(cause) => {
                if is_last_try {
                    batch.push(step, Fact::StepFailed(failure(&cause)));
                }
                ToolOutcome::new(ToolStatus::Failed, format!("This does not fit the schema: {cause}"))
            }
        };
        batch.push(Some(call), Fact::ToolFinished(Box::new(outcome)));
    })
}

/// Called when the model has finished. Returns the turn's outcome, or `None` after reminding the model to answer.
pub(super) fn finish(log: &mut SessionLog) -> Result<Option<TurnOutcome>> {
    let Some(turn) = &log.state().turn else { return Ok(Some(TurnOutcome::Finished)) };
    let last = turn.last_step.and_then(|seq| log.transcript().get(seq)?.step());
    let Some(format) = turn.prompt.format.as_ref().filter(|_| last.is_none_or(|step| step.structured.is_none())) else {
        return Ok(Some(TurnOutcome::Finished));
    };
    let (step, has_steps_left) = (turn.last_step, turn.limits.steps.is_none_or(|most| turn.answers < most));
    if last.is_none() || !has_steps_left || misses(log) >= format.retries as usize {
        return Ok(Some(TurnOutcome::Failed(failure("the model did not call the tool for it"))));
    }
    let reminder =
        Note { topic: TOPIC.to_owned(), text: format!("Give your answer by calling {TOOL}.").into(), reply: true };
    log.push(step, Fact::Noted(reminder)).map(|_| None)
}

/// How often in this turn the model has ended without the answer, or given one that does not fit.
fn misses(log: &SessionLog) -> usize {
    let Some(turn) = &log.state().turn else { return 0 };
    let steps = log
        .transcript()
        .ordered()
        .into_iter()
        .filter(|entry| entry.step().is_some_and(|it| it.start.prompt == turn.prompt.message));
    let misses = |entry: &cairn_kernel::MessageRecord| {
        let reminders = entry.notes.iter().filter(|note| note.topic == TOPIC).count();
        reminders + entry.calls().filter(|call| *call.made.tool == *TOOL && call.finished.is_some()).count()
    };
    steps.map(misses).sum()
}

fn failure(cause: &str) -> Failure {
    Failure::new(FailureKind::Format, format!("There is no answer in the format asked for: {cause}."))
        .with_hint("Try again, simplify the schema, or choose a stronger model.")
}

fn validated(schema: &Object, arguments: &str) -> Result<Value, String> {
    let value: Value = serde_json::from_str(arguments).map_err(|error| error.to_string())?;
    let (schemas, root) = compile(schema)?;
    schemas
        .validate(&value, root)
        .map_err(|error| error.to_string().chars().take(LONGEST_COMPLAINT).collect::<String>())?;
    Ok(value)
}

fn compile(schema: &Object) -> Result<(boon::Schemas, boon::SchemaIndex), String> {
    const NAME: &str = "urn:format";
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    // With no loader, a `$ref` cannot read a file.
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    compiler.add_resource(NAME, schema.clone().into()).map_err(|error| format!("{error:#}"))?;
    let root = compiler.compile(NAME, &mut schemas).map_err(|error| format!("{error:#}"))?;
    Ok((schemas, root))
}
