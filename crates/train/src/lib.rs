//! Losses, optimizer, collectives, checkpoints and the step loop.
