//! Chooses which figure or rates price one request.

use super::catalogue::Found;
use super::{Cost, UnitRates};
use crate::snapshot::{Millis, Rates, Speed, Step, Tokens, Usage};

/// Two prices of one request are the same if they differ by less than this share.
const SAME_PRICE: f64 = 1e-4;
/// opencode 1.x charges a model's first higher tier from this size on, wherever that tier really starts.
const ASSUMED_TIER: u64 = 200_000;

/// All that is known of one model's price.
#[derive(Clone, Copy, Default)]
pub struct Tariff<'a> {
    pub own: Option<&'a Rates>,
    pub recorded: Option<&'a Rates>,
    pub listed: Option<Found>,
}

/// All that a request's price depends on, but for its model.
#[derive(Clone, Copy, Default)]
pub struct Metered {
    pub usage: Usage,
    pub cache_write_1h: u64,
    /// The size that selects the tier.
    pub prompt: u64,
    pub at: Millis,
    pub speed: Option<Speed>,
}

/// The rates of one request, at its size, time and speed.
#[derive(Clone, Copy)]
pub struct Applied {
    pub rates: UnitRates,
    /// The rate of a read is known, rather than assumed.
    pub has_read_rate: bool,
}

#[derive(Clone, Copy)]
pub enum Basis {
    Billed(f64),
    Rated(Applied),
}

impl Metered {
    pub fn of(step: &Step) -> Self {
        Self {
            usage: step.usage,
            cache_write_1h: step.cache_write_1h.unwrap_or(0),
            prompt: step.usage.tokens.map_or(0, |tokens| tokens.prompt()),
            at: step.attempts.last().map_or(step.start_time, |attempt| attempt.sent_at),
            speed: step.speed,
        }
    }

    fn apply(self, rates: &Rates, factor: f64) -> Option<Applied> {
        let unit = UnitRates::of(rates, &self.usage.tokens?, self.cache_write_1h, self.prompt);
        Some(Applied { rates: unit.times(factor), has_read_rate: rates.cache_read.is_some() })
    }
}

impl Tariff<'_> {
    pub fn of_step(self, step: &Step) -> Cost {
        self.quote(Metered::of(step))
    }

    /// The step's tier, whether its agent or its model's name tells it.
    pub fn speed(self, step: &Step) -> Option<Speed> {
        self.speed_of(Metered::of(step))
    }

    /// What the step would have cost at the standard tier. It is unknown for a bill at a tier that has no list price.
    pub fn at_standard_speed(self, step: &Step) -> Cost {
        let metered = Metered::of(step);
        let cost = self.quote(metered);
        match (self.speed_of(metered), self.speed_factor(metered)) {
            (None | Some(Speed::Standard), _) => cost,
            (_, Some(factor)) => Cost { known: cost.known / factor, is_estimate: true, ..cost },
            (_, None) if matches!(self.basis(metered), Some(Basis::Billed(_))) => Cost::UNKNOWN,
            (_, None) => self.quote(Metered { speed: None, ..metered }),
        }
    }

    /// The list cost of a request. Without a price it is one unpriced step.
    pub fn quote(self, metered: Metered) -> Cost {
        match (self.basis(metered), metered.usage.tokens) {
            _ if metered.usage.is_nothing() => Cost::ZERO,
            (Some(Basis::Billed(usd)), _) => Cost::exact(usd),
            (Some(Basis::Rated(applied)), Some(tokens)) => {
                Cost { is_partial: self.lacks_surcharge(metered), ..Cost::estimate(applied.rates.price(&tokens)) }
            }
            _ => Cost { unpriced_steps: 1, ..Cost::UNKNOWN },
        }
    }

    /// What prices a request, in the order of `Origin`. `None` when nothing does.
    pub fn basis(self, metered: Metered) -> Option<Basis> {
        if let Some(own) = self.own.and_then(|own| metered.apply(own, self.factor_beyond_name(metered))) {
            return Some(Basis::Rated(own));
        }
        match metered.usage.cost.filter(|usd| *usd > 0.0) {
            Some(usd) if self.is_misbilled(metered, usd) => self.listed_rates(metered).map(Basis::Rated),
            Some(usd) => Some(Basis::Billed(usd)),
            None => self.recorded_rates(metered).or_else(|| self.listed_rates(metered)).map(Basis::Rated),
        }
    }

    /// The host's rates, unless the catalogue knows better.
    pub fn recorded_rates(self, metered: Metered) -> Option<Applied> {
        let recorded = self.recorded?;
        let factor = self.factor_beyond_name(metered);
        let Some(Found { listed, .. }) = self.listed else { return metered.apply(recorded, factor) };
        if listed.is_free() || listed.supersedes(recorded, metered.at) {
            return None;
        }
        let published = listed.rates_at(metered.at);
        match published.cache_read.filter(|_| recorded.cache_read.is_none()) {
            Some(read) => {
                let cache_read = Some(read * recorded.input / published.input);
                metered.apply(&Rates { cache_read, ..recorded.clone() }, factor)
            }
            None => metered.apply(recorded, factor),
        }
    }

    pub fn listed_rates(self, metered: Metered) -> Option<Applied> {
        let listed = self.listed?.listed;
        let factor = listed.peak_factor(metered.at) * self.speed_factor(metered).unwrap_or(1.0);
        metered.apply(listed.rates_at(metered.at), factor)
    }

    /// Hosts work their figure out from a price list of their own. It is known to be wrong when the maker served the
    /// request, and the figure is just what one of the maker's other prices gives: an outdated one, that of another
    /// hour, speed or size, or one with free cached tokens. Any other figure may be a price that we don't know.
    fn is_misbilled(self, metered: Metered, usd: f64) -> bool {
        let (Some(found), Some(tokens)) = (self.listed.filter(|found| found.is_from_maker), metered.usage.tokens)
        else {
            return false;
        };
        let gives = |rates: UnitRates, tokens: &Tokens| (rates.price(tokens) - usd).abs() <= usd * SAME_PRICE;
        if self.listed_rates(metered).is_none_or(|right| gives(right.rates, &tokens)) {
            return false;
        }
        let peak = found.listed.peak.as_ref().map_or(1.0, |peak| peak.factor);
        let factors = [1.0, peak, self.speed_factor(metered).unwrap_or(1.0)];
        let counted = [tokens, Tokens { cache_read: None, cache_write: None, ..tokens }];
        found.listed.rates_until(metered.at).any(|rates| {
            let early_tier = rates.tiers.first().filter(|_| metered.prompt > ASSUMED_TIER).map(|tier| tier.above + 1);
            [metered.prompt].into_iter().chain(early_tier).any(|prompt| {
                let unit = UnitRates::of(rates, &tokens, metered.cache_write_1h, prompt);
                factors.iter().any(|&factor| counted.iter().any(|tokens| gives(unit.times(factor), tokens)))
            })
        })
    }

    fn speed_of(self, metered: Metered) -> Option<Speed> {
        self.listed.and_then(|found| found.speed).or(metered.speed)
    }

    fn speed_factor(self, metered: Metered) -> Option<f64> {
        self.listed?.listed.speeds.get(self.speed_of(metered)?.as_str()).copied()
    }

    /// Rates that were given for a name such as `gpt-5.5-fast` include its speed already.
    fn factor_beyond_name(self, metered: Metered) -> f64 {
        let is_in_name = self.listed.is_some_and(|found| found.speed.is_some());
        self.speed_factor(metered).filter(|_| !is_in_name).unwrap_or(1.0)
    }

    /// The maker charges for this speed, and we don't know how much.
    fn lacks_surcharge(self, metered: Metered) -> bool {
        matches!(metered.speed, Some(Speed::Fast | Speed::Ultrafast))
            && self.own.is_none()
            && self.speed_factor(metered).is_none()
            && self.listed.is_some_and(|found| found.listed.maker_sells_speed())
    }
}
