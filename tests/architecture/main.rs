//! Holds the source to the shape that `docs/architecture.md` describes.

mod agent_names;
mod imports;
mod manual;
mod source;
