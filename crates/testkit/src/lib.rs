//! A scripted model for Cairn's tests.
