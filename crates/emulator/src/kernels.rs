//! Runs the blocks of a kernel, one after another.

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;

use libloading::Library;
use mmt_ops::gpu::{Address, Launch};
use tempfile::NamedTempFile;

use crate::compile;
use crate::schedule::Schedule;
use crate::watch::Watch;

/// The twin of `Place` in `host.h`.
#[repr(C)]
struct Block {
    grid: [u32; 2],
    index: [u32; 2],
    threads: u32,
    order: u32,
}

type Kernel = unsafe extern "C" fn(*const u64, usize, *const Block) -> i32;
type Observer = unsafe extern "C" fn(*mut c_void, Address, usize, bool);
type Observe = unsafe extern "C" fn(Observer, *mut c_void);

thread_local! {
    /// A copy for each thread, because kernels read thread-local variables too slowly.
    static PLAIN: (Library, NamedTempFile) = load(false);
    static WATCHED: (Library, NamedTempFile) = load(true);
}

fn load(watched: bool) -> (Library, NamedTempFile) {
    static COMPILED: [OnceLock<Vec<u8>>; 2] = [OnceLock::new(), OnceLock::new()];
    let compiled = COMPILED[usize::from(watched)].get_or_init(|| {
        compile::library(watched).expect("the emulator needs a C++ compiler, `c++`")
    });
    let file = NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, compiled).expect("room for the kernels");
    // SAFETY: the library runs nothing of note when it is loaded.
    (unsafe { Library::new(file.path()) }.expect("the kernels load"), file)
}

/// # Safety
/// The launch's addresses hold what its kernel reads and writes.
pub(crate) unsafe fn run(launch: &Launch, schedule: &mut Schedule, mut watch: Option<&mut Watch>) {
    let Launch { kernel, blocks: grid, threads, arguments } = launch;
    let wrong_shape = || panic!("{kernel} cannot run as {grid:?} blocks of {threads} threads");
    if grid.contains(&0) || grid[1] > 65_535 {
        wrong_shape();
    }
    let library = if watch.is_some() { &WATCHED } else { &PLAIN };
    library.with(|(library, _)| {
        // SAFETY: `host.h` and `watch.cc` give their functions these signatures.
        let (function, observe) = unsafe {
            let function = library.get::<Kernel>(kernel.as_str()).expect("a kernel of that name");
            (function, library.get::<Observe>("observe").expect("the hooks are linked"))
        };
        for number in schedule.blocks(grid[0] * grid[1]) {
            let index = [number % grid[0], number / grid[0]];
            let block = Block { grid: *grid, index, threads: *threads, order: schedule.turns() };
            if let Some(watch) = watch.as_deref_mut() {
                watch.enter_block(number);
                // SAFETY: nothing else uses the watch while the block runs.
                unsafe { observe(touch, ptr::from_mut(watch).cast()) };
            }
            // SAFETY: the caller vouches for the addresses.
            match unsafe { function(arguments.as_ptr(), size_of_val(&arguments[..]), &block) } {
                0 => {}
                1 => panic!("{kernel} does not take {} words", arguments.len()),
                2 => wrong_shape(),
                _ => panic!("the threads of {kernel} do not meet at the same shuffle or barrier"),
            }
        }
    });
}

unsafe extern "C" fn touch(watch: *mut c_void, address: Address, bytes: usize, writes: bool) {
    // SAFETY: `run` gave the library this watch for the block that is running.
    unsafe { &mut *watch.cast::<Watch>() }.touch(address, bytes, writes);
}
