//! Taking back the prompts that wait behind a running turn.

use cairn_client::Client;
use cairn_protocol::{ListMessages, Message, MessageId, MessageWithParts, SessionId};

use super::{Refusal, Result};

/// Newest first. The first of a turn is among them until its answer begins, but the worker does not let that one go.
async fn unanswered(client: &Client, id: &SessionId) -> Result<Vec<MessageWithParts>> {
    // Queued prompts come along with any last page.
    let page = client.messages(id, &ListMessages { limit: Some(1), before: None }).await?;
    Ok(page.messages.into_iter().rev().take_while(|message| matches!(message.info, Message::User(_))).collect())
}

pub(super) async fn withdraw(client: &Client, id: &SessionId, message: &MessageId) -> Result<MessageWithParts> {
    // The page may be behind, and deleting an answered prompt would change the history.
    let prompt = unanswered(client, id).await?.into_iter().find(|prompt| prompt.info.id() == message);
    let prompt = prompt.ok_or_else(|| Refusal::invalid("That prompt is no longer queued."))?;
    client.delete_message(id, message).await?;
    Ok(prompt)
}

/// Empties the queue first, or its next prompt would set the agent going again. What was taken out is in `withdrawn`,
/// oldest first, also after a failure.
pub(super) async fn stop(client: &Client, id: &SessionId, withdrawn: &mut Vec<MessageWithParts>) -> Result<()> {
    if client.session_status().await?.contains_key(id) {
        for prompt in unanswered(client, id).await? {
            match client.delete_message(id, prompt.info.id()).await {
                Ok(()) => withdrawn.insert(0, prompt),
                // Its turn has begun, or another client has taken it.
                Err(error) if error.is_busy() || error.is_not_found() => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(client.abort(id).await?)
}
