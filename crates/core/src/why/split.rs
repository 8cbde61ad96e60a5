//! The rates at which each step's tokens come to its cost. A billed figure is one number, so they must be found.

use std::collections::HashMap;

use crate::price::{Applied, Basis, Metered, Tariff, UnitRates};
use crate::snapshot::{Step, Tokens};

/// The proportions to assume where nothing tells them.
const USUAL: UnitRates = UnitRates { input: 1.0, output: 5.0, read: 0.1, write: 1.25 };
/// Rates explain a bill when they come this close to it.
const TOLERANCE: f64 = 0.005;
/// How hard a fit is pulled towards its guess: only enough to settle what the bills leave open.
const PULL: f64 = 1e-10;

#[derive(Clone, Copy)]
pub struct Split {
    pub rates: UnitRates,
    /// No known rates gave the billed figure, so some were scaled to it.
    pub is_guess: bool,
    pub has_read_rate: bool,
}

/// `None` for a step without a price or without tokens.
pub fn rates(steps: &[(&Step, Tariff)]) -> Vec<Option<Split>> {
    let mut fits: HashMap<Option<&str>, Option<UnitRates>> = HashMap::new();
    let split = |&(step, tariff): &(_, Tariff)| {
        let Step { usage, model, .. }: &Step = step;
        let (tokens, metered) = (usage.tokens.filter(|tokens| tokens.total > 0)?, Metered::of(step));
        let billed = match tariff.basis(metered)? {
            Basis::Rated(Applied { rates, has_read_rate }) => {
                return Some(Split { rates, is_guess: false, has_read_rate });
            }
            Basis::Billed(usd) => usd,
        };
        let applied = [tariff.recorded_rates(metered), tariff.listed_rates(metered)];
        let known = applied.map(|applied| applied.map(|applied| applied.rates));
        let guess = known.into_iter().flatten().find(|rates| rates.price(&tokens) > 0.0).unwrap_or(USUAL);
        let explains = |rates: &UnitRates| (rates.price(&tokens) - billed).abs() <= billed * TOLERANCE;
        let exact = known.into_iter().flatten().find(explains).or_else(|| {
            let model = model.as_deref();
            fits.entry(model).or_insert_with(|| fit(&bills(steps, model), guess)).filter(explains)
        });
        let rates = exact.unwrap_or(guess);
        let scale = billed / rates.price(&tokens);
        let has_read_rate = applied[0].or(applied[1]).is_some_and(|applied| applied.has_read_rate);
        scale.is_finite().then(|| Split { rates: rates.times(scale), is_guess: exact.is_none(), has_read_rate })
    };
    steps.iter().map(split).collect()
}

fn bills(steps: &[(&Step, Tariff)], model: Option<&str>) -> Vec<(Tokens, f64)> {
    let own = steps.iter().filter(|(step, _)| step.model.as_deref() == model);
    own.filter_map(|(step, _)| step.usage.tokens.zip(step.usage.cost.filter(|usd| *usd > 0.0))).collect()
}

/// The rates that give all of `bills`, by least squares, if any do.
fn fit(bills: &[(Tokens, f64)], guess: UnitRates) -> Option<UnitRates> {
    let total = |of: &dyn Fn(&(Tokens, f64)) -> f64| bills.iter().map(of).sum::<f64>();
    let guess = guess.times(total(&|(_, usd)| *usd) / total(&|(tokens, _)| guess.price(tokens)));
    // The unknowns are factors on the guessed rates, and each bill is scaled to 1, so all terms are of one size.
    let mut equations = [[0.0; 5]; 4];
    for (tokens, usd) in bills {
        let parts = [
            guess.input * tokens.input as f64,
            guess.output * tokens.completion() as f64,
            guess.read * tokens.cache_read.unwrap_or(0) as f64,
            guess.write * tokens.cache_write.unwrap_or(0) as f64,
            *usd,
        ];
        for (equation, part) in equations.iter_mut().zip(parts) {
            equation.iter_mut().zip(parts).for_each(|(sum, other)| *sum += part * other / (usd * usd));
        }
    }
    for (place, equation) in equations.iter_mut().enumerate() {
        equation[place] += PULL;
        equation[4] += PULL;
    }
    let [input, output, read, write] = solve(equations);
    let rates = UnitRates {
        input: guess.input * input,
        output: guess.output * output,
        read: guess.read * read.max(0.0),
        write: guess.write * write.max(0.0),
    };
    let gives = |(tokens, usd): &(Tokens, f64)| (rates.price(tokens) - usd).abs() <= usd * TOLERANCE;
    (input > 0.0 && output > 0.0 && bills.iter().all(gives)).then_some(rates)
}

/// Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting.
fn solve(mut equations: [[f64; 5]; 4]) -> [f64; 4] {
    for place in 0..4 {
        let pivot = equations[place].map(|term| term / equations[place][place]);
        for equation in &mut equations {
            let factor = equation[place];
            equation.iter_mut().zip(pivot).for_each(|(term, other)| *term -= factor * other);
        }
        equations[place] = pivot;
    }
    equations.map(|equation| equation[4])
}
