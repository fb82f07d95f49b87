//! Model providers for Cairn: codecs, catalogue and credentials.
