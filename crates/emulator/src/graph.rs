//! Stands in for CUDA graphs.

use std::rc::Rc;

use mmt_ops::Result;
use mmt_ops::gpu::{Graph, StreamId};

use crate::device::{Device, Work};
use crate::streams::Queue;

#[derive(Clone)]
pub(crate) enum Command {
    Run(StreamId, Work),
    Wait { stream: StreamId, other: StreamId },
}

impl Command {
    pub fn obey(self, device: &Device, queue: fn(StreamId) -> Queue) {
        match self {
            Self::Run(stream, work) => _ = device.give(queue(stream), work),
            Self::Wait { stream, other } => {
                device.streams.borrow_mut().wait(queue(stream), queue(other))
            }
        }
    }
}

/// Like a CUDA graph, it freezes its arguments.
pub(crate) struct Recording {
    device: Rc<Device>,
    commands: Vec<Command>,
}

impl Recording {
    pub fn new(device: Rc<Device>, commands: Vec<Command>) -> Self {
        // CUDA captures a stream once it has waited for a captured one, and all must join again.
        let (mut captured, mut loose) = (vec![StreamId::Main], Vec::new());
        for command in &commands {
            let (&Command::Run(source, _) | &Command::Wait { other: source, .. }) = command;
            assert!(captured.contains(&source), "a graph starts from the main stream");
            match *command {
                Command::Run(StreamId::Main, _) => {}
                Command::Run(stream, _) => loose.push(stream),
                Command::Wait { stream: StreamId::Main, other } => loose.retain(|&it| it != other),
                Command::Wait { stream, .. } => captured.push(stream),
            }
        }
        assert!(loose.is_empty(), "a graph ends in the main stream");
        Self { device, commands }
    }
}

impl Graph for Recording {
    fn replay(&self) -> Result<()> {
        self.device.replays.update(|count| count + 1);
        self.commands
            .iter()
            .for_each(|command| command.clone().obey(&self.device, Queue::in_graph));
        Ok(())
    }
}
