//! The tensor operations: reference, CPU and CUDA.
