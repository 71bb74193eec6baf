//! Generates the gRPC code with a compiler written in Rust, so that no `protoc` is needed.

const FILES: [&str; 2] = ["jobs.proto", "cluster.proto"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for file in FILES {
        println!("cargo::rerun-if-changed={file}");
    }
    tonic_prost_build::configure()
        .boxed(".mmt.v1.CoordinatorMessage.body.launch")
        .compile_fds(protox::compile(FILES, ["."])?)?;
    Ok(())
}
