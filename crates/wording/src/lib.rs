//! The words for how a run stands, in English and Chinese. The commands, the sidebar and the plugin's notices share them.

pub mod clock;
pub mod doubts;
pub mod names;
pub mod reason;
pub mod text;
pub mod units;
