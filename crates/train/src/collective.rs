//! The all-reduce of CPU ranks, over TCP.
//!
//! A rank first adds up the whole subtrees among its own shards. Each rank then finishes the tree
//! for one slice of the buffer, and hands that slice to the others. Every addition has the same
//! operands as on a lone rank, so the sum has the same bits.

mod mesh;
mod tree;

use std::ops::Range;
use std::time::Duration;

use bytemuck::{cast_slice, cast_slice_mut};
use mmt_ops::{Collective, Result, subtrees};

use self::mesh::Mesh;
pub use self::mesh::Rendezvous;
use self::tree::Tree;
use crate::RankId;

/// Sums the gradients of an update's shards in one fixed tree, whichever ranks computed them.
pub struct TreeCollective {
    mesh: Mesh,
    shards: usize,
    /// Sums the whole buffers of this rank's shards.
    own: Tree,
    /// Sums this rank's slice of the buffers of all shards.
    slices: Tree,
    /// The buffer that the engine is filling, or the last sum.
    current: Vec<f32>,
    /// How many of this rank's shards the update has begun.
    begun: usize,
    waited: Duration,
}

impl TreeCollective {
    /// Makes the collective of a rank that runs all the shards itself.
    pub fn alone(shards: usize) -> Self {
        Self::new(Mesh::alone(), shards)
    }

    fn new(mesh: Mesh, shards: usize) -> Self {
        assert!(mesh.id.ranks <= shards, "every rank needs a shard");
        let (own, slices) = Default::default();
        Self { mesh, shards, own, slices, current: Vec::new(), begun: 0, waited: Duration::ZERO }
    }

    fn own_shards(&self) -> Range<usize> {
        self.mesh.id.share(self.shards)
    }

    /// Moves the buffer that was handed out last into the tree.
    fn close_shard(&mut self) {
        let buffer = std::mem::take(&mut self.current);
        match self.begun {
            0 => self.own.recycle(buffer),
            begun => {
                let end = self.own_shards().start + begun;
                self.own.push(end - 1..end, buffer);
            }
        }
    }

    /// Finishes the tree for this rank's slice of buffers that are `size` long.
    fn reduce_slice(&mut self, size: usize) -> Result<Vec<f32>> {
        let id = self.mesh.id;
        let slice = id.share(size);
        let mut inbox: Vec<Vec<(Range<usize>, Vec<f32>)>> = (id.all())
            .map(|peer| subtrees(peer.share(self.shards)))
            .map(|nodes| nodes.map(|node| (node, self.slices.buffer(slice.len()))).collect())
            .collect();
        let own = &self.own;
        for ((_, copy), sum) in inbox[id.rank].iter_mut().zip(own.sums()) {
            copy.copy_from_slice(&sum[slice.clone()]);
        }
        self.waited += self.mesh.exchange(
            |peer| own.sums().map(|sum| cast_slice(&sum[peer.share(size)])).collect(),
            (inbox.iter_mut())
                .map(|sums| sums.iter_mut().map(|(_, sum)| cast_slice_mut(sum)).collect())
                .collect(),
        )?;
        for (node, sum) in inbox.into_iter().flatten() {
            self.slices.push(node, sum);
        }
        Ok(self.slices.total())
    }

    /// Fills `whole` with every rank's `slice` of it.
    fn gather_slices(&mut self, slice: &[f32], whole: &mut [f32]) -> Result<()> {
        let (id, size) = (self.mesh.id, whole.len());
        whole[id.share(size)].copy_from_slice(slice);
        let mut rest = whole;
        let inbox = id.all().map(|peer| {
            let part = rest.split_off_mut(..peer.share(size).len()).expect("shares add up");
            vec![cast_slice_mut(part)]
        });
        self.waited += self.mesh.exchange(|_| vec![cast_slice(slice)], inbox.collect())?;
        Ok(())
    }
}

impl Collective for TreeCollective {
    fn next_shard(&mut self, size: usize) -> Result<&mut [f32]> {
        self.close_shard();
        self.begun += 1;
        self.current = self.own.zeroed_buffer(size);
        Ok(&mut self.current)
    }

    fn sum_shards(&mut self) -> Result<&[f32]> {
        assert_eq!(self.begun, self.own_shards().len(), "a rank runs each of its shards once");
        let size = self.current.len();
        self.close_shard();
        self.begun = 0;
        self.current = if self.mesh.id == RankId::ALONE {
            self.own.total()
        } else {
            let slice = self.reduce_slice(size)?;
            self.own.clear();
            let mut whole = self.own.buffer(size);
            self.gather_slices(&slice, &mut whole)?;
            self.slices.recycle(slice);
            whole
        };
        Ok(&self.current)
    }

    fn sum_values(&mut self, values: &mut [f32]) -> Result<()> {
        let mut inbox = vec![values.to_vec(); self.mesh.id.ranks];
        self.mesh.exchange(
            |_| vec![cast_slice(values)],
            inbox.iter_mut().map(|values| vec![cast_slice_mut(values)]).collect(),
        )?;
        for (place, value) in values.iter_mut().enumerate() {
            *value = inbox.iter().map(|values| values[place]).sum();
        }
        Ok(())
    }

    fn waited(&self) -> Duration {
        self.waited
    }
}
