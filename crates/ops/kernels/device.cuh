// All that the kernels need of the GPU beyond CUDA's built-ins. The emulator has its own version.
#pragma once

#define KERNEL(name, threads, ...) \
    extern "C" __global__ __launch_bounds__(threads) void name(const __grid_constant__ __VA_ARGS__ call) { call.run(); }

#define INLINE __device__ __forceinline__

// Two bf16s, the first in the low half.
INLINE unsigned pack(float first, float second) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}

// 2 to this power, in one instruction. What would be subnormal is zero.
INLINE float power_of_two(float exponent) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
    return power;
}

// sums[16, 8] += a[16, 16] · b[16, 8] on the tensor cores, in the fragments of PTX's m16n8k16.
INLINE void multiply_fragments(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Transposes an 8 × 8 matrix of which lane i holds row i / 4, columns 2 (i % 4) and the next.
INLINE unsigned transpose_fragment(unsigned pair) {
    unsigned transposed;
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(transposed) : "r"(pair));
    return transposed;
}
