//! Compiles the CUDA kernels' own sources for the host, once for all the test programs.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

const FLAGS: [&str; 6] = [
    "-std=c++17",
    "-fPIC",
    "-fno-strict-aliasing",
    // Otherwise the loader would let all copies share the variables of inline functions.
    "-fvisibility=hidden",
    // A fortified longjmp refuses to change stacks.
    "-U_FORTIFY_SOURCE",
    "-fcf-protection=none",
];
/// A vector load that a GPU would refuse must not pass here.
const PLAIN: [&str; 3] = ["-O3", "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"];
const WATCHED: [&str; 2] = ["-O1", "-fsanitize=thread"];

/// Gives a shared library. A `watched` one reports its accesses to memory.
pub(crate) fn library(watched: bool) -> io::Result<Vec<u8>> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (kernels, header, hooks) =
        (here.join("../ops/kernels"), here.join("host.h"), here.join("watch.cc"));
    let flags: &[&str] = if watched { &WATCHED } else { &PLAIN };

    let mut sources: Vec<PathBuf> =
        fs::read_dir(&kernels)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    sources.sort();
    let mut hasher = DefaultHasher::new();
    (FLAGS, flags).hash(&mut hasher);
    for source in sources.iter().chain([&header, &hooks]) {
        fs::read(source)?.hash(&mut hasher);
    }
    let kept = env::current_exe()?.with_file_name(format!("kernels-{:016x}.so", hasher.finish()));
    let lock = File::create(kept.with_extension("lock"))?;
    lock.lock()?;
    if !kept.exists() {
        let folder = tempfile::tempdir_in(kept.with_file_name(""))?;
        let (object, linked) = (folder.path().join("kernels.o"), folder.path().join("kernels.so"));
        let compiler = || {
            let mut command = Command::new("c++");
            command.args(FLAGS);
            command
        };
        let all = kernels.join("all.cu");
        run(compiler()
            .args(flags)
            .arg("-include")
            .arg(header)
            .args(["-x", "c++", "-c"])
            .arg(all)
            .arg("-o")
            .arg(&object))?;
        run(compiler().args(["-O2", "-shared"]).arg(object).arg(hooks).arg("-o").arg(&linked))?;
        fs::rename(linked, &kept)?;
    }
    fs::read(kept)
}

fn run(compiler: &mut Command) -> io::Result<()> {
    assert!(compiler.status()?.success(), "the kernels do not compile for the host");
    Ok(())
}
