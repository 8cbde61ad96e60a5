//! Limits on money, which can be read only once the option `currency` is known.

use crate::context::Context;
use crate::error::{Error, Result};
use crate::language::words;
use metrics_store::config::values::money_in;

/// In USD.
#[derive(Clone, Copy)]
pub struct Budget {
    pub billed: Option<f64>,
    pub cost: Option<f64>,
    pub findings: Option<f64>,
}

/// The USD of what was given for `flag`.
pub fn read(flag: &str, given: Option<&str>, context: &Context) -> Result<Option<f64>> {
    let usd = |text: &str| {
        money_in(text.trim(), context.config.currency).map_err(|_| {
            Error(words!(
                "invalid value '{text}' for --{flag}: expected an amount of USD, 0 or more, such as 2.5, or one marked with the currency that the option `currency` sets",
                "--{flag} 的值“{text}”无效：应为不小于 0 的美元金额（如 2.5），或先设置选项 `currency`，再用该货币的金额"
            ))
        })
    };
    given.map(usd).transpose()
}
