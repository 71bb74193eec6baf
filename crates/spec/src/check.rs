use crate::{Job, Problem};
pub(crate) fn job(_job: &Job) -> Result<(), Problem> {
    Ok(())
}
