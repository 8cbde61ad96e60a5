//! One module per wire format, each turning what a host says into Facts. Nothing outside knows a host's quirks.

mod fields;
pub mod opencode;
pub mod printed;
pub mod transcript;
