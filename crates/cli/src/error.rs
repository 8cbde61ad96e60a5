//! Why a command could not do its work.

use std::{fmt, io};

use metrics_store::runs::LoadError;

/// A usage or lookup error: what went wrong, and what to do.
#[derive(Debug)]
pub struct Error(pub String);

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self(format!("cannot write the output: {error}"))
    }
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        Self(error.0)
    }
}
