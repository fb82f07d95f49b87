//! Masks a session's secrets, publishes it to a hub, and fetches it back.
