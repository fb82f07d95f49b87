//! Loads config with as much of the project's own files as the user trusts.

use cairn_config::{Loaded, Place, Trust, Withheld};
use cairn_protocol::{self as wire, EventKind, TrustDecision, TrustItem, TrustState};

use crate::commons::{Commons, blocking};
use crate::{EngineError, Instance, Result, TrustMode};

const YES: &str = "yes";
const NO: &str = "no";

impl Instance {
    pub async fn trust(&self) -> Result<wire::Trust> {
        let (commons, place) = (self.commons.clone(), self.config_place());
        blocking(move || {
            let withheld = cairn_config::load(&commons.environment, &place, Trust::Untrusted)?.withheld();
            let state = state(&commons, &place, &withheld)?;
            let item = |it: cairn_config::WithheldItem| TrustItem {
                source: it.source.to_string_lossy().into_owned(),
                key: it.key,
                value: it.value,
            };
            let items = withheld.items.into_iter().map(item).collect();
            Ok(wire::Trust { state, items, fingerprint: withheld.fingerprint })
        })
        .await
    }

    /// The decision holds for these very items, in this checkout.
    pub async fn decide_trust(&self, decision: TrustDecision) -> Result<wire::Trust> {
        match self.commons.trust {
            TrustMode::Ask => {}
            TrustMode::Always => return Err(EngineError::invalid("This process trusts every project without asking.")),
            TrustMode::Never => {
                let hint = "Start Cairn without --pure.".to_owned();
                return Err(EngineError::invalid("This process trusts no project.").with_hint(hint));
            }
        }
        if self.trust().await?.fingerprint != decision.fingerprint {
            let hint = "Look at what needs trust again.".to_owned();
            return Err(EngineError::invalid("The project's files have changed since they were shown.").with_hint(hint));
        }
        let (key, answer) = (key(&self.config_place(), &decision.fingerprint), if decision.trusted { YES } else { NO });
        self.commons.with_store(move |store| Ok(store.set_setting(&key, answer)?)).await?;
        self.commons.flush().await?;
        self.reload();
        let trust = self.trust().await?;
        self.publish(EventKind::TrustUpdated { state: trust.state }).await;
        Ok(trust)
    }

    pub(crate) fn config_place(&self) -> Place {
        let worktree = self.repository().map(|repository| repository.root().to_owned());
        Place { directory: self.directory().to_owned(), worktree }
    }
}

/// Blocks.
pub(crate) fn load_config(commons: &Commons, place: &Place) -> Result<Loaded> {
    let load = |trust| cairn_config::load(&commons.environment, place, trust);
    if commons.trust == TrustMode::Always {
        return Ok(load(Trust::Trusted)?);
    }
    let guarded = load(Trust::Untrusted)?;
    let withheld = guarded.withheld();
    if withheld.items.is_empty() || state(commons, place, &withheld)? != TrustState::Trusted {
        return Ok(guarded);
    }
    let whole = load(Trust::Trusted)?;
    // The files may have changed between the two readings.
    Ok(if whole.withheld().fingerprint == withheld.fingerprint { whole } else { guarded })
}

fn state(commons: &Commons, place: &Place, withheld: &Withheld) -> Result<TrustState> {
    Ok(match commons.trust {
        _ if withheld.items.is_empty() => TrustState::Trusted,
        TrustMode::Always => TrustState::Trusted,
        TrustMode::Never => TrustState::Untrusted,
        TrustMode::Ask => match commons.store()?.setting(&key(place, &withheld.fingerprint))?.as_deref() {
            Some(YES) => TrustState::Trusted,
            Some(_) => TrustState::Untrusted,
            None => TrustState::Undecided,
        },
    })
}

fn key(place: &Place, fingerprint: &str) -> String {
    format!("trust:{fingerprint}:{}", place.worktree.as_ref().unwrap_or(&place.directory).display())
}
