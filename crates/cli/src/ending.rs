//! How a command ends.

#[derive(Clone, Copy)]
pub enum Ending {
    Exit(i32),
}

pub const SUCCESS: Ending = Ending::Exit(0);

impl Ending {
    /// Returns the exit code.
    pub fn carry_out(self) -> i32 {
        match self {
            Self::Exit(code) => code,
        }
    }
}
