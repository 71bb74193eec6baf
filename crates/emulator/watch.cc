// Shows the emulator every access of a kernel to device memory.
//
// With `-fsanitize=thread`, the compiler calls these functions before each load and store. They
// take the place of the sanitizer's own library, which is not linked.
#include <stddef.h>
#include <string.h>

using Observer = void (*)(void* context, const void* address, size_t bytes, bool writes);

static Observer observer;
static void* context;

// The linker puts these around the library's own memory, which holds the fibers' stacks, their
// shared memory and the kernel's arguments.
extern "C" [[gnu::visibility("hidden")]] char __ehdr_start[], _end[];

static bool is_own(const void* address) { return address >= __ehdr_start && address < _end; }

static void touch(const void* address, size_t bytes, bool writes) {
    const bool in_fiber = is_own(__builtin_frame_address(0));
    if (in_fiber && !is_own(address)) observer(context, address, bytes, writes);
}

#define ACCESSES(BYTES)                                                             \
    void __tsan_read##BYTES(void* at) { touch(at, BYTES, false); }                  \
    void __tsan_write##BYTES(void* at) { touch(at, BYTES, true); }                  \
    void __tsan_unaligned_read##BYTES(void* at) { touch(at, BYTES, false); }        \
    void __tsan_unaligned_write##BYTES(void* at) { touch(at, BYTES, true); }

extern "C" {

[[gnu::visibility("default")]] void observe(Observer new_observer, void* new_context) {
    observer = new_observer;
    context = new_context;
}

ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)

void __tsan_read_range(void* at, size_t bytes) { touch(at, bytes, false); }
void __tsan_write_range(void* at, size_t bytes) { touch(at, bytes, true); }

void* __tsan_memmove(void* to, const void* from, size_t bytes) {
    touch(from, bytes, false);
    touch(to, bytes, true);
    return memmove(to, from, bytes);
}

void* __tsan_memcpy(void* to, const void* from, size_t bytes) { return __tsan_memmove(to, from, bytes); }

void* __tsan_memset(void* to, int byte, size_t bytes) {
    touch(to, bytes, true);
    return memset(to, byte, bytes);
}

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
}
