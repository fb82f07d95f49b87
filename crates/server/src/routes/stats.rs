//! Tokens, cost and tool use.

use cairn_protocol::{Stats, StatsQuery};

use super::prelude::*;

pub(super) fn routes(api: &mut Api) {
    add!(api, stats);
}

/// Sum tokens, cost and tool use over the sessions of all directories
#[utoipa::path(get, path = "/stats", operation_id = "stats.get", params(StatsQuery),
    responses((status = OK, body = Stats)))]
async fn stats(State(engine): State<Engine>, Query(query): Query<StatsQuery>) -> Result<Json<Stats>> {
    Ok(Json(engine.stats(query).await?))
}
