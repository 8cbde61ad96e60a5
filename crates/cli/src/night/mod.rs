//! Many runs at once, as plain data that a terminal, JSON and a page each show in their own way.

pub mod build_errors;
pub mod compare;
pub mod hours;
pub mod merit;
pub mod providers;
pub mod resume;
pub mod studied;
pub mod summary;
pub mod timing;
