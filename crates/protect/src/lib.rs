//! Keeps the links, numbers, markup and layout of a message through translation.
