//! The stream that keeps a page of the client up to date.

use std::collections::{BTreeMap, HashSet};
use std::convert::Infallible;
use std::mem::take;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use cairn_client::{Events, Update};
use cairn_protocol::Command;
use futures_util::future::{BoxFuture, Fuse};
use futures_util::{FutureExt, stream};
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::scene::{Scene, View};
use super::{Result, Shared, draw, drawn};

/// Events that come within this time make one update.
const GATHERING: Duration = Duration::from_millis(60);

/// The first update has every block, so a page that comes back after a break has missed nothing.
pub(super) async fn follow(State(app): Shared, Query(view): Query<View>) -> Result<Response> {
    let mut scene = Scene::open(&app.client, view).await?;
    let events = scene.client.events().await?;
    scene.refresh().await?;
    let commands = scene.commands().boxed().fuse();
    let follower = Follower { scene, events, commands, sent: BTreeMap::new() };
    let updates = stream::unfold(follower, |follower| async {
        let (update, follower) = follower.next().await?;
        Some((Ok::<_, Infallible>(Event::default().data(update)), follower))
    });
    Ok(Sse::new(updates).into_response())
}

struct Follower {
    scene: Scene,
    events: Events,
    commands: Fuse<BoxFuture<'static, Vec<Command>>>,
    /// The stamps of each region's blocks.
    sent: BTreeMap<&'static str, Vec<u64>>,
}

impl Follower {
    /// Absent after any failure. The page then connects again, and is told the cause if it lasts.
    async fn next(mut self) -> Option<(String, Self)> {
        if !self.sent.is_empty() {
            self.gather().await?;
            if self.scene.is_setup_stale() {
                self.commands = self.scene.commands().boxed().fuse();
            }
            self.scene.refresh().await.ok()?;
        }
        drawn(move || (self.update(), self)).await.ok()
    }

    async fn gather(&mut self) -> Option<()> {
        while !self.scene.is_stale() {
            tokio::select! {
                update = self.events.recv() => self.note(update)?,
                commands = &mut self.commands => {
                    self.scene.setup.commands = commands;
                    break;
                }
            }
        }
        let end = Instant::now() + GATHERING;
        while Instant::now() < end
            && let Ok(update) = timeout_at(end, self.events.recv()).await
        {
            self.note(update)?;
        }
        Some(())
    }

    fn note(&mut self, update: Update<cairn_protocol::Event>) -> Option<()> {
        let Update::Event(event) = update else { return None };
        self.scene.note(event.kind);
        Some(())
    }

    fn update(&mut self) -> String {
        let notices = take(&mut self.scene.notices);
        let window = self.scene.window();
        let mut regions = draw::regions(&self.scene, &window);
        let known: HashSet<_> =
            self.sent.iter().flat_map(|(region, stamps)| stamps.iter().map(|stamp| (*region, *stamp))).collect();
        regions.0.retain(|region, blocks| {
            let stamps: Vec<u64> = blocks.iter().map(|block| block.stamp).collect();
            self.sent.insert(region, stamps.clone()) != Some(stamps)
        });
        let regions = regions.patch(|region, block| known.contains(&(region, block.stamp)));
        let (last, is_busy) = (self.scene.last(), self.scene.is_busy());
        json!({ "regions": regions, "last": last, "notices": notices, "isBusy": is_busy }).to_string()
    }
}
