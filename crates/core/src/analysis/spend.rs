//! Groups the steps so that a listing can price them without reading them.

use crate::snapshot::{MetricsOutput, Spend};

/// The prompt sizes at which providers change their rates. A price with another tier has to read the steps.
const USUAL_TIERS: [u64; 7] = [32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000];

pub fn groups(snapshot: &MetricsOutput) -> Vec<Spend> {
    let mut groups: Vec<Spend> = Vec::new();
    for (_, step) in snapshot.all_steps().filter(|(_, step)| !step.usage.is_nothing()) {
        let setup = step.request.as_ref().and_then(|request| snapshot.requests.setup(request));
        let rates = setup.and_then(|setup| setup.rates.as_ref());
        let band = |prompt: u64| {
            let recorded = rates.into_iter().flat_map(|rates| &rates.tiers).map(|tier| tier.above);
            USUAL_TIERS.into_iter().chain(recorded).filter(|above| prompt > *above).count()
        };
        let prompt = step.usage.tokens.map_or(0, |tokens| tokens.prompt());
        let belongs = |group: &Spend| {
            (group.usage.cost > Some(0.0)) == (step.usage.cost > Some(0.0))
                && group.usage.tokens.is_some() == step.usage.tokens.is_some()
                && band(group.largest_prompt) == band(prompt)
                && group.model == step.model
                && group.rates.as_ref() == rates
        };
        let place = groups.iter().rposition(belongs).unwrap_or_else(|| {
            let (model, rates) = (step.model.clone(), rates.cloned());
            groups.push(Spend { model, rates, smallest_prompt: prompt, ..Spend::default() });
            groups.len() - 1
        });
        let group = &mut groups[place];
        group.steps += 1;
        group.usage = group.usage.plus(step.usage);
        group.cache_write_1h = group.cache_write_1h.saturating_add(step.cache_write_1h.unwrap_or(0));
        group.smallest_prompt = group.smallest_prompt.min(prompt);
        group.largest_prompt = group.largest_prompt.max(prompt);
    }
    groups
}
