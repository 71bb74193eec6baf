//! Downloads published models from the Hugging Face Hub.
