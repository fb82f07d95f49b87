#![cfg(test)]

mod corpus;
mod mask;
mod record;
