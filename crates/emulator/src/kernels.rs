//! The CUDA kernels' own sources, compiled for the host.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use libloading::Library;
use mmt_ops::gpu::Launch;
use tempfile::NamedTempFile;

type Kernel = unsafe extern "C" fn(*const u64, usize, *const u32, u32) -> i32;

static COMPILED: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = tempfile::tempdir().expect("a temporary folder");
    let library = folder.path().join("kernels.so");
    let status = Command::new("c++")
        .args(["-std=c++17", "-O3", "-shared", "-fPIC", "-fno-strict-aliasing"])
        // Otherwise the loader would let all copies share the variables of inline functions.
        .arg("-fvisibility=hidden")
        // A vector load that a GPU would refuse must not pass here.
        .args(["-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"])
        // A fortified longjmp refuses to change stacks.
        .args(["-U_FORTIFY_SOURCE", "-fcf-protection=none", "-include"])
        .arg(here.join("host.h"))
        .args(["-x", "c++"])
        .arg(here.join("../ops/kernels/all.cu"))
        .arg("-o")
        .arg(&library)
        .status()
        .expect("the emulator needs a C++ compiler, `c++`");
    assert!(status.success(), "the kernels do not compile for the host");
    std::fs::read(library).expect("the compiler wrote the library")
});

thread_local! {
    /// A copy for each thread, because kernels read thread-local variables too slowly.
    static KERNELS: (Library, NamedTempFile) = {
        let file = NamedTempFile::new().expect("a temporary file");
        std::fs::write(&file, &*COMPILED).expect("room for the kernels");
        // SAFETY: the library runs nothing when it is loaded.
        (unsafe { Library::new(file.path()) }.expect("the kernels load"), file)
    };
}

/// # Safety
/// The launch's addresses hold what its kernel reads and writes.
pub(crate) unsafe fn run(launch: &Launch) {
    let Launch { kernel, blocks, threads, arguments } = launch;
    // SAFETY: `host.h` gives every kernel this signature, and the caller vouches for the addresses.
    let outcome = KERNELS.with(|(kernels, _)| unsafe {
        let function = kernels.get::<Kernel>(kernel.as_str()).expect("a kernel of that name");
        function(arguments.as_ptr(), size_of_val(&arguments[..]), blocks.as_ptr(), *threads)
    });
    match outcome {
        0 => {}
        1 => panic!("{kernel} does not take {} words", arguments.len()),
        2 => panic!("{kernel} cannot run as {blocks:?} blocks of {threads} threads"),
        _ => panic!("the threads of {kernel} do not meet at the same shuffle or barrier"),
    }
}
