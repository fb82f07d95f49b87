#![cfg(test)]

mod mask;
mod record;
