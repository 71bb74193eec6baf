//! `ratings write` and `ratings read`: sheets for human raters, and their results.

use std::path::PathBuf;
use std::{fs, iter};

use clap::builder::RangedU64ValueParser;
use mmt_evaluation::ratings::{ByCriterion, KEY_FILE, Key, Results, Study, StudyOptions};
use serde_json::json;

use super::runs::RunArgs;
use crate::Global;
use crate::failure::{Failure, Result};
use crate::new_files::{self, NewFile};
use crate::table::{Cell, Table, TableArgs};
use crate::terminal::{note, print, print_json, printable};
use crate::view::counted;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a blinded, shuffled sheet for each rater
    Write(Box<WriteArgs>),
    /// Read the filled sheets into each system's means, and Fleiss' kappa
    Read(ReadArgs),
}

#[derive(clap::Args)]
struct WriteArgs {
    #[command(flatten)]
    runs: RunArgs,
    /// A new or empty folder for the sheets and their key
    #[arg(long, value_name = "DIR")]
    output: PathBuf,
    /// How many sheets to write
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=100))]
    raters: usize,
    /// How many turns to rate, from as many dialogues as there are
    #[arg(long, value_name = "N", default_value_t = 200)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000))]
    sample: usize,
    /// Separate cells by semicolons, as Excel expects where decimals have a comma
    #[arg(long)]
    semicolons: bool,
    /// The seed of the sample and of each sheet's order
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

#[derive(clap::Args)]
struct ReadArgs {
    /// The file `key.json` that was written with the sheets
    key: PathBuf,
    /// Each rater's sheet, filled in
    #[arg(value_name = "SHEET", required = true)]
    sheets: Vec<PathBuf>,
    #[command(flatten)]
    style: TableArgs,
}

pub async fn run(args: Args, global: &Global) -> Result {
    match args.action {
        Action::Write(args) => write(*args, global).await,
        Action::Read(args) => read(args, global),
    }
}

async fn write(args: WriteArgs, global: &Global) -> Result {
    let WriteArgs { mut runs, output, raters, sample, semicolons, seed } = args;
    if fs::read_dir(&output).is_ok_and(|mut entries| entries.next().is_some()) {
        let folder = output.display();
        return Err(Failure::Input(format!("{folder} is not empty, and may hold ratings")));
    }
    let separator = if semicolons { b';' } else { b',' };
    let options = StudyOptions { raters, sample, separator, seed };
    let study = Study::new(&runs.load(global).await?.systems, &options)?;
    let files = study.files.into_iter().map(|(name, bytes)| NewFile::new(output.join(name), bytes));
    let files: Vec<_> = files.collect();
    new_files::write_all(&files)?;
    note(format!(
        "Each sheet has {} of {}. Keep {KEY_FILE} from the raters.",
        counted(study.translations, "translation"),
        counted(study.turns, "turn")
    ));
    let paths = new_files::paths(&files);
    if global.json {
        print_json(&json!({"files": paths}))
    } else {
        print(printable(&paths.join("\n")))
    }
}

fn read(args: ReadArgs, global: &Global) -> Result {
    let results = Results::read(&Key::read(&args.key)?, &args.sheets)?;
    if global.json {
        return print_json(&results);
    }
    let titles = ["System", "Coherence", "Speaker consistency", "Fluency"].map(Into::into).into();
    let note = format!(
        "The share of yeses from {}, on {}.",
        counted(results.raters, "rater"),
        counted(results.translations, "different translation")
    );
    let systems = results.systems.iter().map(|system| cells(&system.name, &system.means));
    let rows = systems.chain([cells("Fleiss' kappa", &results.kappa)]).collect();
    print(Table { titles, rows, notes: vec![note] }.render(args.style.table))
}

fn cells(name: &str, ByCriterion(figures): &ByCriterion) -> Vec<Cell> {
    let figures = figures.map(|figure| figure.map_or("-".into(), |figure| format!("{figure:.3}")));
    iter::once(name.to_owned()).chain(figures).map(Cell::from).collect()
}
