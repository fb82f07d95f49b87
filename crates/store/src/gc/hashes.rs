//! Keeps the line hashes of the file contents that are about to expire, so that `why` can still trace their lines.

use cairn_protocol::SessionId;
use cairn_workspace::blob::BlobId;

use crate::blob::ContentId;
use crate::{Result, Store, StoreError};

const MOST_WAITING_BYTES: usize = 64 << 20;

/// Line hashes that stay in memory until the collection has made room for them on a full disk.
#[derive(Default)]
pub(super) struct WaitingHashes {
    hashes: Vec<(BlobId, Vec<u8>)>,
    bytes: usize,
}

impl Store {
    /// Stores the hashes now or, if `is_full`, adds them to `waiting`.
    pub(super) fn keep_line_hashes(
        &self,
        id: &SessionId,
        contents: &[ContentId],
        is_full: bool,
        waiting: &mut WaitingHashes,
    ) -> Result<()> {
        if !is_full {
            self.index_earlier_writes()?;
        }
        let versions = self.versions_without_hashes(id, &contents.iter().copied().collect())?;
        let hash = |version| Ok(self.line_hashes(version)?.map(|hashes| (version, hashes.to_bytes())));
        let all = versions.into_iter().map(hash).filter_map(Result::transpose);
        if !is_full {
            return self.put_line_hashes(all);
        }
        for hashes in all {
            let (version, bytes) = hashes?;
            waiting.bytes += bytes.len();
            if waiting.bytes > MOST_WAITING_BYTES {
                tracing::warn!(session = %id, "the disk is full, so not all hashes of lines are kept");
                break;
            }
            waiting.hashes.push((version, bytes));
        }
        Ok(())
    }

    /// Stores as many as there is room for. The reserve comes first, since nothing can be freed without it.
    pub(super) fn store_waiting_hashes(&self, waiting: WaitingHashes) -> Result<()> {
        if waiting.hashes.is_empty() {
            return Ok(());
        }
        if let Err(error) = self.renew_reserve() {
            tracing::warn!(%error, "there is no room for the hashes of lines");
            return Ok(());
        }
        match self.put_line_hashes(waiting.hashes.into_iter().map(Ok)) {
            Err(error @ StoreError::DiskFull { .. }) => tracing::warn!(%error, "not all hashes of lines are kept"),
            stored => stored?,
        }
        Ok(())
    }
}
