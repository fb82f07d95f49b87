//! Typed client for Cairn's API, in process or over HTTP.
