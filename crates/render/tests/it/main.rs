#![cfg(test)]

mod diff;
mod highlight;
mod markdown;
mod text;
mod tool;
mod undo;
