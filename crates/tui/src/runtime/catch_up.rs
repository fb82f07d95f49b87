//! Compares the session on screen with the one that is stored.

use cairn_client::{Client, Result};
use cairn_protocol::{ListMessages, Session};

use super::requests::perform;
use crate::effect::{Answer, Progress, Request, Seen};

pub(super) async fn perform_if_current(client: &Client, seen: &Seen, request: Request) -> Result<Answer> {
    let session = client.session(&seen.session.id).await?;
    match has_moved(client, seen, &session).await? {
        true => Ok(Answer::Moved(session, Some(Box::new(request)))),
        false => perform(client, request).await,
    }
}

pub(super) async fn look_again(client: &Client, seen: &Seen) -> Result<Answer> {
    let session = client.session(&seen.session.id).await?;
    // Work under way also changes messages that are known.
    let has_gone_on = session.busy_elsewhere && session.time.updated != seen.session.time.updated;
    Ok(if has_gone_on || has_moved(client, seen, &session).await? {
        Answer::Moved(session, None)
    } else if session != seen.session {
        Answer::Sessions(vec![session])
    } else {
        Answer::Unchanged
    })
}

/// The time of the last change would not tell, since the worker's own events move it too.
async fn has_moved(client: &Client, seen: &Seen, now: &Session) -> Result<bool> {
    let before = &seen.session;
    if (&now.revert, now.interrupted, now.busy_elsewhere) != (&before.revert, before.interrupted, before.busy_elsewhere)
    {
        return Ok(true);
    }
    let end = client.messages(&now.id, &ListMessages { limit: Some(1), before: None }).await?.messages;
    Ok(end.last().is_some_and(|last| Some(Progress::at(&last.info)) != seen.last))
}
