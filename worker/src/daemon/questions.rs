//! Answers what a user's call needs of this worker, beside its ranks.

use std::path::Path;

use mmt_proto::question::Body;
use mmt_proto::{Answer, Question, Stamp, Stamps};

use super::assign::Session;

impl Session {
    /// Gives nothing if the worker cannot do as it is asked. It may block.
    pub fn answer(&self, Question { id, body }: Question) -> Option<Answer> {
        let stamps = match body? {
            Body::Look(request) => {
                let stamps = request.paths.into_iter().filter_map(|path| self.look(path));
                Some(Stamps { stamps: stamps.collect() })
            }
            Body::Prune(_) => self.prune_cache().then_some(None)?,
        };
        Some(Answer { id, stamps })
    }

    fn look(&self, path: String) -> Option<(String, Stamp)> {
        let on_disk = Some(Path::new(&path)).filter(|path| path.is_absolute())?;
        self.config.roots.check(on_disk).ok()?;
        let mmt_dialogue::Stamp { sizes, times } = mmt_dialogue::Stamp::of(on_disk)?;
        Some((path, Stamp { sizes, times }))
    }

    /// Says whether the cache now holds nothing that the store lacks. It may block.
    pub fn prune_cache(&self) -> bool {
        let Ok(store) = self.store() else { return false };
        let pruned = self.config.storage.cache.prune(&store);
        pruned.inspect_err(|error| tracing::warn!("cannot prune the cache: {error}")).is_ok()
    }
}
