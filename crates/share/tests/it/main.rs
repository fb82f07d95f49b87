#![cfg(test)]

mod record;
