//! `tokens` lists the people who may use a cluster, and adds or revokes one.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use mmt_proto::{Empty, JobsClient, TokenHolder, TokenRole};
use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::new_files::{self, NewFile};
use crate::terminal::{one_line, print, print_json};
use crate::{Global, view};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token for a person or a program, and write it to a file
    Add {
        name: String,
        /// What it allows; each role includes those before it
        #[arg(long, value_parser = role())]
        role: TokenRole,
        /// The file to write, which must not exist yet [default: NAME.token]
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// End a token at once; its holder's jobs go on
    Revoke { name: String },
}

fn role() -> impl TypedValueParser<Value = TokenRole> {
    PossibleValuesParser::new(TokenRole::ALL.map(TokenRole::word))
        .map(|word| TokenRole::of_word(&word).expect("clap lets only these words through"))
}

pub async fn run(args: Args, global: &Global) -> Result {
    let mut client = global.target.connect().await?;
    let jobs = &mut client.jobs;
    let (text, value) = match args.action {
        None => list(jobs).await?,
        Some(Action::Add { name, role, output }) => {
            let file = output.unwrap_or_else(|| format!("{name}.token").into());
            add(jobs, TokenHolder { name, role: role.into() }, file).await?
        }
        Some(Action::Revoke { name }) => {
            jobs.revoke_token(TokenHolder { name: name.clone(), ..TokenHolder::default() }).await?;
            (one_line(&format!("The token of {name} is revoked")), json!({"revoked": name}))
        }
    };
    if global.json { print_json(&value) } else { print(text) }
}

async fn list(jobs: &mut JobsClient) -> Result<(String, Value)> {
    let holders = jobs.tokens(Empty {}).await?.into_inner().holders;
    let rows = holders.iter().map(|it| [it.name.clone(), it.role().word().into()]);
    let entries = holders.iter().map(|it| json!({"name": it.name, "role": it.role().word()}));
    Ok((view::titled(["NAME", "ROLE"], rows), entries.collect()))
}

async fn add(jobs: &mut JobsClient, holder: TokenHolder, file: PathBuf) -> Result<(String, Value)> {
    let (name, role, path) =
        (holder.name.clone(), holder.role().word(), file.display().to_string());
    if file.symlink_metadata().is_ok() {
        return Err(Failure::Input(format!(
            "{path} exists already; move it away, or give --output"
        )));
    }
    let file = std::path::absolute(file).map_err(Failure::input)?;
    let token = jobs.add_token(holder.clone()).await?.into_inner().token;
    if let Err(failure) = new_files::write_all(&[NewFile::new(file, token + "\n").with_mode(0o600)])
    {
        // Nobody has the token, and it would keep the name taken.
        jobs.revoke_token(holder).await?;
        return Err(failure);
    }
    let text =
        format!("Wrote {path}, with the role {role}. Give it to {name}, as no other copy is kept.");
    Ok((one_line(&text), json!({"name": name, "role": role, "file": path})))
}
