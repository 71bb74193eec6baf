//! The scores of one run, or of several systems side by side.

use mmt_spec::{Scores, Signatures};

use crate::comparison::{Comparison, Entry, Measure, Significance};
use crate::discourse::{self, TestCases};
use crate::error::Result;
use crate::options::MetricOptions;
use crate::systems::Systems;
use crate::test_set::TestSet;

/// `translations` has a line for each segment of `test`.
pub fn score(translations: &[String], test: &TestSet, options: MetricOptions) -> Result<Scores> {
    Ok(Scores {
        discourse: discourse::scores(&TestCases::of(test).judge(translations)),
        ..mmt_metrics::score(translations, &test.sets(), &options.settings(test))?
    })
}

/// Scores every run with the same settings, which the signatures state. The measures are BLEU,
/// chrF and TER, in that order, and then the choices by context that the test set has.
pub fn compare(
    systems: &Systems,
    options: MetricOptions,
    significance: Significance,
) -> Result<(Comparison, Signatures)> {
    let (references, settings) = (systems.test.sets(), options.settings(&systems.test));
    let (mut entries, mut signatures) = (Vec::new(), Signatures::default());
    let (cases, mut by_context) = (TestCases::of(&systems.test), Vec::new());
    for system in &systems.systems {
        let mut statistics = Vec::new();
        for run in &system.runs {
            let scores = mmt_metrics::each_score(&run.translations, &references, &settings)?;
            let [bleu, chrf, ter] = scores.each_ref().map(|score| score.signature.clone());
            signatures = Signatures { bleu, chrf, ter };
            let mut own = Vec::from(scores.map(|score| score.statistics));
            by_context.clear();
            for (measure, accuracy) in discourse::measures(&cases.judge(&run.translations)) {
                by_context.push(measure);
                own.push(accuracy);
            }
            statistics.push(own);
        }
        let (name, origins) = (system.name.clone(), system.origins());
        entries.push(Entry { name, origins, statistics, is_system: true });
    }
    let measure = |key: &str, title, lower_is_better| Measure {
        key: key.into(),
        title,
        lower_is_better,
        decimals: 2,
        cases: None,
    };
    let mut measures = vec![
        measure("bleu", "BLEU↑", false),
        measure("chrf", "chrF↑", false),
        measure("ter", "TER↓", true),
    ];
    measures.extend(by_context);
    Ok((Comparison::new(measures, entries, significance), signatures))
}
