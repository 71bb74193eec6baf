//! Joins the weight gradients of neighbouring layers into batched products.
//!
//! One layer's gradient has few elements and long sums, so it leaves most of a GPU idle. Which
//! products are joined follows from the tape alone, so the bits do too.

use std::collections::HashMap;
use std::mem;

use super::arena::Arena;
use super::{Call, Product, Program};

/// More layers would fill a GPU better, but their gradients would leave for other ranks later.
const LAYERS: usize = 3;
/// The same matrix of the next layer is looked for among so many products of its shape.
const REACH: usize = 12;

/// Products of one shape, whose operands lie at equal and rising distances. Only a factor may be
/// the same in all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Batch(pub [Product; LAYERS]);

/// A deferrable product, and the index of its call.
type Member = (usize, Product);

/// Puts each batch in the place of its last member.
pub(super) fn join(program: &mut Program, arena: &mut Arena) {
    let (mut groups, mut places) = (Vec::<Vec<Member>>::new(), HashMap::new());
    for (index, (call, deferrable)) in program.calls.iter().zip(&program.deferrable).enumerate() {
        let (&Call::Product(product), true) = (call, *deferrable) else { continue };
        let shape = [product.left, product.right].map(|m| [m.rows, m.columns, m.stride]);
        let place = *places.entry(shape).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push((index, product));
    }

    let mut calls: Vec<_> = mem::take(&mut program.calls).into_iter().map(Some).collect();
    for mut group in groups {
        while !group.is_empty() {
            let Some(members) = first_batch(&group, arena) else {
                group.remove(0);
                continue;
            };
            let products = members.map(|(_, product)| product);
            arena.line_up(&products.map(|product| product.left));
            arena.line_up(&products.map(|product| product.right));
            members.iter().for_each(|&(index, _)| calls[index] = None);
            group.retain(|&(index, _)| calls[index].is_some());
            let last = members.iter().fold(0, |last, &(index, _)| index.max(last));
            calls[last] = Some(Call::Batch(Box::new(Batch(products))));
        }
    }
    let kept = calls.into_iter().zip(mem::take(&mut program.deferrable));
    (program.calls, program.deferrable) =
        kept.filter_map(|(call, deferrable)| Some((call?, deferrable))).unzip();
}

/// Finds a batch whose highest output is that of the group's first product, as the backward pass
/// goes down through the layers.
fn first_batch(group: &[Member], arena: &Arena) -> Option<[Member; LAYERS]> {
    let near = &group[..group.len().min(LAYERS * REACH)];
    let top = group[0].1.output;
    near.iter().take(REACH).find_map(|(_, below)| {
        let step = top.offset.checked_sub(below.output.offset)?;
        if step < top.rows * top.stride {
            return None;
        }
        let mut members = [group[0]; LAYERS];
        for (member, steps) in members.iter_mut().rev().zip(0..) {
            let offset = top.offset.checked_sub(steps * step)?;
            *member = *near.iter().find(|(_, product)| product.output.offset == offset)?;
        }
        let fits = arena.can_line_up(&members.map(|(_, product)| product.left))
            && arena.can_line_up(&members.map(|(_, product)| product.right));
        fits.then_some(members)
    })
}
