//! Reading a request strictly. Whatever does not fit is a 400 that names the field.

mod directory;
mod json;
mod params;

pub(crate) use directory::{Directory, Here};
pub(crate) use json::{Json, parse};
pub(crate) use params::{Path, Query, query_value};
