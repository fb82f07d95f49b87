//! The share of a run. Trouble with it costs a warning, never the turn.

use cairn_client::Client;
use cairn_engine::ShareReport;
use cairn_protocol::{SessionId, with_hint};
use cairn_server::Worker;

use crate::commands::share::masked;
use crate::output;

/// With a server elsewhere this is the last word, since that goes on publishing after the run. Says whether it is
/// worth trying again.
pub(super) async fn begin(client: &Client, id: &SessionId, is_last_word: bool) -> bool {
    match client.share(id).await {
        Ok(shared) => {
            let url = shared.session.share.map(|share| share.url);
            match url {
                Some(url) if !is_last_word => output::remark(&format!("Sharing at {url}\n")),
                url => tell(ShareReport { url, masked: shared.masked, notice: shared.notice }),
            }
            false
        }
        Err(error) => {
            output::warn(with_hint(&format!("The session is not shared. {error}"), error.hint()));
            error.status().is_some_and(|status| status.is_server_error())
        }
    }
}

pub(super) async fn finish(client: &Client, worker: Option<&Worker>, id: SessionId, try_again: bool) {
    if try_again {
        begin(client, &id, true).await;
        return;
    }
    let Some(worker) = worker else { return };
    match worker.flush_share(id).await {
        Ok(report) => report.into_iter().for_each(tell),
        Err(error) => output::warn(with_hint(&format!("The share may not be up to date. {error}"), error.hint())),
    }
}

fn tell(report: ShareReport) {
    if let Some(url) = report.url {
        output::remark(&format!("Shared at {url} {}.\n", masked(report.masked)));
    }
    report.notice.iter().for_each(output::warn);
}
