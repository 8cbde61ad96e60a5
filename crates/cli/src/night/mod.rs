//! Many runs at once, as plain data that a terminal, JSON and a page each show in their own way.

pub mod compare;
pub mod studied;
pub mod summary;
