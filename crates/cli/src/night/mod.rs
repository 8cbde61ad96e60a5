//! Many runs at once, as plain data that a terminal, JSON and a page each show in their own way.

mod listed;

pub use listed::Listed;
