//! Pages: the browser client, shared sessions and the hub.
