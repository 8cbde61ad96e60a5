//! The state machine on a made-up clock and disk.

mod disk;
mod host;
mod scenes;
mod soak;
mod world;
