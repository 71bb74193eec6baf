//! Giving people tokens, and taking them away.

use mmt_proto::{NewToken, TokenHolder, TokenRole};
use mmt_spec::ADMINISTRATOR;
use tonic::Status;

use super::{Service, internal, quote};
use crate::people::Person;
use crate::token::new_secret;

const MAX_PEOPLE: usize = 1000;
const MAX_NAME_CHARS: usize = 64;

pub async fn add(
    service: &Service,
    author: Person,
    holder: TokenHolder,
) -> Result<NewToken, Status> {
    let TokenHolder { name, role } = holder;
    let role = TokenRole::try_from(role).map_err(|_| Status::invalid_argument("no such role"))?;
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "-_.@".contains(c));
    if !is_plain || name.chars().count() > MAX_NAME_CHARS {
        return Err(Status::invalid_argument(format!(
            "a name is up to {MAX_NAME_CHARS} letters and digits, with '-', '_', '.' or '@' between them"
        )));
    }
    let token = new_secret();
    let person = Person::new(name.clone(), role, format!("Bearer {token}").as_bytes());
    let text = format!("gave {name} a token with the role {}", role.word());
    change(service, author, text, move |all| {
        if let Some(Person { name, .. }) =
            all.iter().find(|it| it.name.to_lowercase() == name.to_lowercase())
        {
            return Err(Status::invalid_argument(format!("{name} has a token; revoke it first")));
        } else if all.len() > MAX_PEOPLE {
            return Err(Status::invalid_argument(format!(
                "a cluster has at most {MAX_PEOPLE} tokens"
            )));
        }
        all.push(person);
        Ok(())
    })
    .await?;
    Ok(NewToken { token })
}

pub async fn revoke(service: &Service, author: Person, name: String) -> Result<(), Status> {
    if name == ADMINISTRATOR {
        let remedy =
            "to change it, remove `user.token` from the state folder and restart the coordinator";
        return Err(Status::invalid_argument(format!("{name} cannot be revoked; {remedy}")));
    }
    change(service, author, format!("revoked the token of {name}"), move |all| {
        let unknown = format!("{} has no token; `mmtctl tokens` lists them", quote(&name));
        all.remove(all.iter().position(|it| it.name == name).ok_or(Status::not_found(unknown))?);
        Ok(())
    })
    .await
}

/// Runs on the event loop, so that two changes never cross. A leaked token must be revocable even
/// on a full disk.
async fn change(
    service: &Service,
    author: Person,
    text: String,
    edit: impl FnOnce(&mut Vec<Person>) -> Result<(), Status> + Clone + Send + 'static,
) -> Result<(), Status> {
    let people = service.people.clone();
    let changing = service.event_loop.call_even_if_paused(move |inner| {
        let mut all = people.list();
        if let Err(refusal) = edit(&mut all) {
            return Ok(Err(refusal));
        }
        inner.resume_on_reserve()?;
        // No change takes effect before it is logged.
        inner.audit(&author, text)?;
        inner.state.store.commit()?;
        Ok(people.replace(all).map_err(internal))
    });
    changing.await?
}
