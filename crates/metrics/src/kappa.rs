//! How far raters agree beyond chance (Fleiss 1971).

/// `items` holds how many raters put each item in each category, and all have the same raters.
///
/// There is no kappa with a single rater, or if every rating is the same.
pub fn fleiss_kappa<const CATEGORIES: usize>(items: &[[usize; CATEGORIES]]) -> Option<f64> {
    let raters: usize = items.first()?.iter().sum();
    let ratings = (items.len() * raters) as f64;
    let agreeing: usize = items.iter().flatten().map(|&n| n * n.saturating_sub(1)).sum();
    let observed = agreeing as f64 / (ratings * (raters as f64 - 1.0));
    let share = |category| items.iter().map(|item| item[category]).sum::<usize>() as f64 / ratings;
    let by_chance: f64 = (0..CATEGORIES).map(|category: usize| share(category).powi(2)).sum();
    (raters > 1 && by_chance < 1.0).then(|| (observed - by_chance) / (1.0 - by_chance))
}
