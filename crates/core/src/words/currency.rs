//! The currency in which people read and write money. Every stored and computed amount stays in USD.
//!
//! Like the language, it is set for a thread, so money is in USD except inside [`Currency::apply`].

use std::cell::Cell;

const SIGNS: [(&str, &str); 7] =
    [("USD", "$"), ("CNY", "¥"), ("JPY", "¥"), ("EUR", "€"), ("GBP", "£"), ("INR", "₹"), ("KRW", "₩")];

#[derive(Clone, Copy, PartialEq)]
pub struct Currency {
    code: [u8; 3],
    pub per_usd: f64,
}

thread_local! {
    static CURRENT: Cell<Currency> = const { Cell::new(Currency::USD) };
}

impl Currency {
    pub const USD: Self = Self { code: *b"USD", per_usd: 1.0 };

    /// `None` unless the code is three letters and the rate is one that the currency can have.
    pub fn new(code: &str, per_usd: f64) -> Option<Self> {
        let code: [u8; 3] = code.to_ascii_uppercase().as_bytes().try_into().ok()?;
        let currency = Self { code, per_usd };
        let is_valid = code.iter().all(u8::is_ascii_uppercase) && (1e-9..1e9).contains(&per_usd);
        (is_valid && (code != Self::USD.code || currency == Self::USD)).then_some(currency)
    }

    pub fn current() -> Self {
        CURRENT.get()
    }

    /// What `compose` makes on this thread, with its money in this currency.
    pub fn apply<T>(self, compose: impl FnOnce() -> T) -> T {
        let before = CURRENT.replace(self);
        let composed = compose();
        CURRENT.set(before);
        composed
    }

    pub fn code(self) -> String {
        self.code.iter().copied().map(char::from).collect()
    }

    /// What stands before an amount, as in "¥" or "CHF ".
    pub fn sign(self) -> String {
        let code = self.code();
        SIGNS.iter().find(|(known, _)| *known == code).map_or_else(|| format!("{code} "), |(_, sign)| (*sign).into())
    }

    /// The number in a text that is marked as this currency, as in "¥30", "30元" or "30 CNY".
    pub fn unmarked(self, text: &str) -> Option<String> {
        let (text, code, sign) = (text.replace('￥', "¥"), self.code(), self.sign());
        let marks = [code.as_str(), sign.as_str()].into_iter().chain((code == "CNY").then_some("元"));
        let mut numbers = marks.filter_map(|mark| text.strip_prefix(mark).or_else(|| text.strip_suffix(mark)));
        numbers.next().map(|number| number.trim().into())
    }
}
