// Stands in for CUDA and for `kernels/device.cuh`, so that the kernels compile as plain C++.
//
// Each thread of a block is a fiber. A warp's fibers take turns from one shuffle to the next, and
// the warps take turns from one barrier to the next. The caller orders them, and the blocks.
// There is no `atomicAdd`, so a kernel whose sums depend on that order does not compile.
// Each host thread loads its own copy of the library, so the variables here are not shared.
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define INLINE inline
#define __shared__ static

struct Index {
    unsigned x, y;
};
static Index threadIdx, blockIdx, blockDim, gridDim;

namespace host {

enum Outcome { RAN, WRONG_ARGUMENT_SIZE, WRONG_SHAPE, DIVERGED };
enum Stop { AT_SHUFFLE, AT_BARRIER, AT_END };

constexpr size_t STACK_BYTES = 64 << 10;

struct Fiber {
    jmp_buf resume;
    bool started;
    Stop stop;
    unsigned exchanges;
};

// The twin of `Block` in `src/kernels.rs`.
struct Place {
    Index grid, index;
    unsigned threads;
    // Its bits say in which order the warps and the lanes take their turns.
    unsigned order;
};

// `watch.cc` relies on the stacks and the call lying in the library's own memory.
struct Block {
    Fiber fibers[1024];
    alignas(16) char stacks[1024][STACK_BYTES];
    jmp_buf scheduler;
    void (*body)(const void*);
    // CUDA allows a kernel 4 KiB of arguments.
    alignas(16) char call[4096];
    // Two sets, so that a fast lane's next offer does not overwrite what a slow one still reads.
    unsigned offers[2][32][6];
};
static Block block;

static void pause(Stop stop) {
    Fiber& fiber = block.fibers[threadIdx.x];
    fiber.stop = stop;
    if (!_setjmp(fiber.resume)) _longjmp(block.scheduler, 1);
}

static void serve() {
    for (;;) {
        block.body(block.call);
        pause(AT_END);
    }
}

// A context only starts a fiber, because switching contexts costs a system call and jumping none.
static Stop resume(unsigned thread) {
    threadIdx = {thread, 0};
    if (_setjmp(block.scheduler)) return block.fibers[threadIdx.x].stop;
    Fiber& fiber = block.fibers[threadIdx.x];
    if (fiber.started) _longjmp(fiber.resume, 1);
    fiber.started = true;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = block.stacks[threadIdx.x];
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, serve, 0);
    setcontext(&context);
    abort();
}

static Outcome run_block(unsigned order) {
    const unsigned warps = blockDim.x / 32, lanes = order % 32, backwards = order / 32 % 2, shift = order / 64;
    for (unsigned thread = 0; thread < blockDim.x; thread++) block.fibers[thread].exchanges = 0;
    for (;;) {
        unsigned ended = 0;
        for (unsigned turn = 0; turn < warps; turn++) {
            const unsigned first = 32 * ((shift + (backwards ? warps - turn : turn)) % warps);
            Stop stop;
            do {
                stop = resume(first + lanes);
                for (unsigned lane = 1; lane < 32; lane++) {
                    if (resume(first + (lane ^ lanes)) != stop) return DIVERGED;
                }
            } while (stop == AT_SHUFFLE);
            if (stop == AT_END) ended += 32;
        }
        if (ended > 0) return ended == blockDim.x ? RAN : DIVERGED;
    }
}

template <class Call> void run(const void* call) { static_cast<const Call*>(call)->run(); }

[[gnu::noinline]] static Outcome launch(unsigned most_threads, size_t size, void (*body)(const void*), const void* call,
                                        size_t bytes, const Place& place) {
    if (bytes != size || bytes > sizeof block.call) return WRONG_ARGUMENT_SIZE;
    if (!place.threads || place.threads % 32 || place.threads > most_threads) return WRONG_SHAPE;
    block.body = body;
    memcpy(block.call, call, bytes);
    gridDim = place.grid;
    blockIdx = place.index;
    blockDim = {place.threads, 1};
    return run_block(place.order);
}

// Every lane offers some words, and gets what all lanes offered.
template <class... Words> const unsigned (&exchange(Words... words))[32][6] {
    auto& offers = block.offers[block.fibers[threadIdx.x].exchanges++ % 2];
    const unsigned offered[] = {words...};
    memcpy(offers[threadIdx.x % 32], offered, sizeof offered);
    pause(AT_SHUFFLE);
    return offers;
}

inline unsigned half_bits(unsigned pair, int half) { return pair >> (16 * half) & 0xffff; }

inline float pair_dot(unsigned a, unsigned b) {
    const auto value = [](unsigned pair, int half) { return __builtin_bit_cast(float, half_bits(pair, half) << 16); };
    return value(a, 0) * value(b, 0) + value(a, 1) * value(b, 1);
}

}  // namespace host

#define KERNEL(name, most_threads, ...)                                                            \
    extern "C" [[gnu::visibility("default")]]                                                      \
    int name(const void* call, size_t bytes, const host::Place* place) {                           \
        return host::launch(most_threads, sizeof(__VA_ARGS__), host::run<__VA_ARGS__>, call, bytes, *place); \
    }

#define __expf expf
#define __log2f log2f

inline float power_of_two(float exponent) { return exp2f(exponent); }
inline float rsqrtf(float value) { return 1.0f / sqrtf(value); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline void __syncthreads() { host::pause(host::AT_BARRIER); }

inline float __shfl_sync(unsigned, float value, int lane) {
    return __uint_as_float(host::exchange(__float_as_uint(value))[lane][0]);
}

inline float __shfl_xor_sync(unsigned lanes, float value, int distance) {
    return __shfl_sync(lanes, value, threadIdx.x % 32 ^ distance);
}

inline unsigned pack(float first, float second) {
    const auto nearest_even = [](float value) {
        const unsigned bits = __float_as_uint(value);
        return isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    };
    return nearest_even(first) | nearest_even(second) << 16;
}

inline void multiply_fragments(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    const auto& offers = host::exchange(a[0], a[1], a[2], a[3], b0, b1);
    const int lane = threadIdx.x % 32;
    for (int i = 0; i < 4; i++) {
        const int row = lane / 4 + 8 * (i / 2), column = 2 * (lane % 4) + i % 2;
        // Four lanes hold a row of a, and four a column of b, each in two pairs.
        for (int owner = 0; owner < 4; owner++) {
            const unsigned *left = offers[4 * (row % 8) + owner] + row / 8, *right = offers[4 * column + owner] + 4;
            sums[i] += host::pair_dot(left[0], right[0]) + host::pair_dot(left[2], right[1]);
        }
    }
}

inline unsigned transpose_fragment(unsigned pair) {
    const auto& offers = host::exchange(pair);
    const int column = threadIdx.x % 32 / 4, row = 2 * (threadIdx.x % 4);
    const auto element = [&](int row) { return host::half_bits(offers[4 * row + column / 2][0], column % 2); };
    return element(row) | element(row + 1) << 16;
}
