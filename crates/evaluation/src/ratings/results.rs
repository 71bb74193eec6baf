//! What the raters' sheets say of each system, and how far the raters agree.

use std::array;
use std::collections::HashSet;
use std::path::PathBuf;

use mmt_metrics::fleiss_kappa;
use serde::{Serialize, Serializer};

use super::key::Key;
use super::sheet::{self, CRITERIA};
use crate::error::{Error, Result};

#[derive(Serialize)]
pub struct Results {
    pub raters: usize,
    /// How many different translations each of them rated.
    pub translations: usize,
    pub systems: Vec<SystemMeans>,
    /// Fleiss' kappa, over those translations.
    pub kappa: ByCriterion,
}

#[derive(Serialize)]
pub struct SystemMeans {
    pub name: String,
    /// The share of the answers that were yes.
    pub means: ByCriterion,
}

/// A figure for coherence, for speaker consistency and for fluency, where it is defined.
pub struct ByCriterion(pub [Option<f64>; CRITERIA.len()]);

impl Serialize for ByCriterion {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let keys = CRITERIA.iter().map(|(heading, _)| heading.replace(' ', "_"));
        output.collect_map(keys.zip(self.0))
    }
}

impl Results {
    /// Reads a filled sheet of each rater.
    pub fn read(key: &Key, sheets: &[PathBuf]) -> Result<Self> {
        let (yeses, raters) = (count_yeses(key, sheets)?, sheets.len());
        let systems = key.systems.iter().enumerate().map(|(system, name)| {
            let own = key.rows.iter().zip(&yeses).filter(|(row, _)| row.systems.contains(&system));
            let ratings = own.clone().count() * raters;
            let means = array::from_fn(|criterion| {
                let total: usize = own.clone().map(|(_, yeses)| yeses[criterion]).sum();
                (ratings > 0).then(|| total as f64 / ratings as f64)
            });
            SystemMeans { name: name.clone(), means: ByCriterion(means) }
        });
        let kappa = ByCriterion(array::from_fn(|criterion| {
            let votes = yeses.iter().map(|yeses| [yeses[criterion], raters - yeses[criterion]]);
            fleiss_kappa(&Vec::from_iter(votes))
        }));
        Ok(Self { raters, translations: key.rows.len(), systems: systems.collect(), kappa })
    }
}

/// Counts the raters who said yes, for each row of the key and each criterion.
fn count_yeses(key: &Key, sheets: &[PathBuf]) -> Result<Vec<[usize; CRITERIA.len()]>> {
    let ids: Vec<_> = key.rows.iter().map(|row| row.id.as_str()).collect();
    let mut yeses = vec![[0; CRITERIA.len()]; ids.len()];
    let mut seen = HashSet::new();
    for path in sheets {
        if !seen.insert(path.canonicalize().unwrap_or(path.clone())) {
            return Err(Error::Invalid(format!("{} is given twice", path.display())));
        }
        let answers = sheet::read(path, &ids)?.into_iter().flatten();
        yeses.iter_mut().flatten().zip(answers).for_each(|(count, yes)| *count += usize::from(yes));
    }
    Ok(yeses)
}
