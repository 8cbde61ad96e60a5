//! Many runs at once, as plain data that a terminal, JSON and a page each show in their own way.

mod cache;
pub mod compare;
mod listed;
pub mod studied;
pub mod summary;

pub use listed::{Listed, price_of_head};
