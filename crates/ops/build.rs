//! With the `cuda` feature, compiles the kernels for Ampere, Hopper and Blackwell, and to PTX
//! for later GPUs.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    println!("cargo::rerun-if-changed=kernels");
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let status = Command::new(env::var_os("NVCC").unwrap_or("nvcc".into()))
        .args(["--fatbin", "--std=c++17", "--threads=0", "--Werror=all-warnings"])
        .arg("--generate-code=arch=compute_80,code=sm_80")
        .arg("--generate-code=arch=compute_90,code=[sm_90,compute_90]")
        .arg("--generate-code=arch=compute_100,code=sm_100")
        .arg("--generate-code=arch=compute_120,code=sm_120")
        .args(["kernels/all.cu", "-o"])
        .arg(output.join("kernels.fatbin"))
        .status()
        .expect("the `cuda` feature needs the CUDA toolkit's nvcc on PATH");
    assert!(status.success(), "nvcc could not compile the kernels");
}
