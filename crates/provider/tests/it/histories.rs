//! No history breaks a session: generated sessions are sent to servers that enforce each provider's rules.
//!
//! `HISTORY_SEEDS=N` runs more of them. `HISTORY_REQUESTS=DIR` saves each session's last request to each provider.

mod inputs;
mod session;

use self::session::Session;
use crate::providers::PROVIDERS;

/// Runs sessions that start on the provider of this name, and now and then visit another.
async fn accepts_every_history(name: &str) {
    let home = PROVIDERS.iter().position(|provider| provider.name == name).unwrap();
    let seeds = std::env::var("HISTORY_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    let transport = crate::support::transport().with_request_cache();
    for seed in 0..seeds {
        // For the ids that the transport gives to calls that have none.
        fastrand::seed(seed);
        let mut session = Session::new(&transport, &PROVIDERS[home], seed * 100 + home as u64);
        for _ in 0..24 {
            session.step().await;
        }
        if let Some(folder) = std::env::var_os("HISTORY_REQUESTS") {
            session.save_requests(folder.as_ref());
        }
    }
}

macro_rules! for_each_provider {
    ($($name:ident)+) => {
        mod accepts_every_history {
            $(
                #[tokio::test]
                async fn $name() {
                    super::accepts_every_history(stringify!($name)).await;
                }
            )+
        }
    };
}

for_each_provider! {
    openai_chat deepseek mistral groq local_template claude_on_litellm ollama
    responses responses_on_azure
    messages messages_by_budget messages_on_vertex messages_on_bedrock
    gemini gemini_2_on_vertex
    converse_claude converse_llama
}
