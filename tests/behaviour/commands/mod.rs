//! The commands, run in this process on a made-up machine.
//!
//! `goldens` compares whole screens and JSON with the files in `snapshots/`. After a change that is meant to alter
//! them, run `npm run test:update` and read the diff. `scenarios` asserts single facts.

mod goldens;
mod live;
mod machine;
mod morning;
mod nights;
mod options;
mod scenarios;
mod secrets;
mod spans;
mod tables;
mod words;
