//! Reading a chunk from a request, within bounds on time and memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use bytes::Bytes;
use cairn_kernel::line::Line;
use cairn_share::wire::{LARGEST_CHUNK, Reason};
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use super::answer::Refused;

/// For all the chunks that are on their way to storage.
pub(super) const MEMORY: usize = 8 * LARGEST_CHUNK;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_UPLOAD: Duration = Duration::from_secs(5 * 60);
const DISCARD_TIME: Duration = Duration::from_secs(5);

pub(super) struct Upload {
    stream: BodyDataStream,
}

pub(super) struct Chunk {
    pub(super) lines: Bytes,
    _memory: OwnedSemaphorePermit,
}

impl Upload {
    pub(super) fn new(body: Body) -> Self {
        Self { stream: body.into_data_stream() }
    }

    pub(super) async fn read(&mut self, memory: Arc<Semaphore>) -> Result<Chunk, Refused> {
        let too_large = || Refused::share_too_large(format!("A chunk holds at most {} MiB.", LARGEST_CHUNK >> 20));
        let announced = HttpBody::size_hint(&self.stream).exact().unwrap_or(LARGEST_CHUNK as u64);
        let size =
            u32::try_from(announced).ok().filter(|size| *size as usize <= LARGEST_CHUNK).ok_or_else(too_large)?;
        let memory = memory
            .try_acquire_many_owned(size)
            .map_err(|_| Refused::too_fast(format!("The hub takes in at most {} MiB at a time.", MEMORY >> 20), 1))?;

        // A broken or slow line may mend, so these refusals ask for another try.
        let unread = |cause| Refused::new(Reason::Unavailable, cause).hint("Send it again.");
        let deadline = Instant::now() + LONGEST_UPLOAD;
        let mut lines = Vec::with_capacity(size as usize);
        while let Some(piece) = timeout_at(deadline.min(Instant::now() + LONGEST_PAUSE), self.stream.next())
            .await
            .map_err(|_| unread("The chunk came too slowly."))?
        {
            let piece = piece.map_err(|_| unread("The chunk was cut off."))?;
            if lines.len() + piece.len() > LARGEST_CHUNK {
                return Err(too_large());
            }
            lines.extend_from_slice(&piece);
        }
        check(&lines).map_err(|cause| Refused::new(Reason::Invalid, cause))?;
        Ok(Chunk { lines: lines.into(), _memory: memory })
    }

    /// Closing on a client that is still sending resets the connection, and it would never see why it was refused.
    pub(super) fn discard_rest(mut self) {
        tokio::spawn(timeout(DISCARD_TIME, async move { while let Some(Ok(_)) = self.stream.next().await {} }));
    }
}

/// A stored chunk never changes, so a torn one would spoil its share for good.
fn check(lines: &[u8]) -> Result<(), String> {
    if !lines.ends_with(b"\n") {
        return Err("A chunk must end with a line break.".into());
    }
    lines.split(|byte| *byte == b'\n').zip(1..).try_for_each(|(line, number)| match Line::read(&mut line.to_vec()) {
        Ok(_) => Ok(()),
        Err(unreadable) => Err(format!("Line {number} of the chunk is unreadable: {}.", unreadable.cause)),
    })
}
