//! Carries out the decisions of Cairn's kernel.
