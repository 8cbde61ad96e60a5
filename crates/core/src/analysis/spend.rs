//! Sums the steps by model and by the rates that the host had for it.

use crate::snapshot::{MetricsOutput, Spend};

pub fn groups(snapshot: &MetricsOutput) -> Vec<Spend> {
    let mut groups: Vec<Spend> = Vec::new();
    for (_, step) in snapshot.all_steps().filter(|(_, step)| !step.usage.is_nothing()) {
        let setup = step.request.as_ref().and_then(|request| snapshot.requests.setup(request));
        let rates = setup.and_then(|setup| setup.rates.as_ref());
        let prompt = step.usage.tokens.map_or(0, |tokens| tokens.prompt());
        let belongs = |group: &Spend| group.model == step.model && group.rates.as_ref() == rates;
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
