//! Generates the gRPC code with a compiler written in Rust, so that no `protoc` is needed.

const FILES: [&str; 2] = ["jobs.proto", "cluster.proto"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for file in FILES {
        println!("cargo::rerun-if-changed={file}");
    }
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true).open_files(FILES)?;
    let descriptors = std::env::var("OUT_DIR")? + "/descriptors.bin";
    std::fs::write(descriptors, compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure()
        .boxed(".mmt.v1.CoordinatorMessage.body.launch")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
