// Types, vector loads and reductions that the kernels share.
//
// A kernel is a struct of its arguments with a `run` method. Every field is made of 8-byte words,
// in the order in which `src/gpu/launches.rs` writes them. T is `float` or `bf16`.
#pragma once

using u32 = unsigned;
using i64 = long long;

constexpr u32 NONE = 0xffffffffu;
constexpr u32 WHOLE_WARP = 0xffffffffu;
constexpr float LOWEST = -1e30f;

struct bf16 {
    unsigned short bits;
};

template <class T> struct Matrix {
    T* data;
    i64 rows, columns, stride;

    INLINE T* row(i64 index) const { return data + index * stride; }
};

struct alignas(8) Span {
    int start, end;

    INLINE bool holds(int row) const { return start <= row && row < end; }
};

// The twin of `Mask` in `src/mask.rs`.
struct alignas(16) Mask {
    u32 keys[2], threshold;
    float scale;

    INLINE u32 hash(u32 index) const {
        u32 bits = index + keys[0];
        bits = ((bits ^ (bits >> 16)) * 0x7feb352du) ^ keys[1];
        return (bits ^ (bits >> 15)) * 0x846ca68bu;
    }

    INLINE float factor(u32 index) const { return hash(index) >= threshold ? scale : 0.0f; }
};

// N values that one thread moves with the widest loads and stores.
template <class T, int N> struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Run {
    T at[N];

    INLINE T& operator[](int index) { return at[index]; }
    INLINE T operator[](int index) const { return at[index]; }
};

using Eight = Run<float, 8>;

INLINE float low_half(u32 pair) { return __uint_as_float(pair << 16); }
INLINE float high_half(u32 pair) { return __uint_as_float(pair & 0xffff0000u); }

INLINE float widen(float value) { return value; }
INLINE float widen(bf16 value) { return low_half(value.bits); }
INLINE void put(float* to, float value) { *to = value; }
INLINE void put(bf16* to, float value) { to->bits = static_cast<unsigned short>(pack(value, 0.0f)); }

template <int N = 8> INLINE Run<float, N> load(const float* from) {
    return *reinterpret_cast<const Run<float, N>*>(from);
}

template <int N = 8> INLINE Run<float, N> load(const bf16* from) {
    const auto pairs = *reinterpret_cast<const Run<u32, N / 2>*>(from);
    Run<float, N> values;
#pragma unroll
    for (int i = 0; i < N / 2; i++) {
        values[2 * i] = low_half(pairs[i]);
        values[2 * i + 1] = high_half(pairs[i]);
    }
    return values;
}

template <int N> INLINE void store(float* to, const Run<float, N>& values) {
    *reinterpret_cast<Run<float, N>*>(to) = values;
}

template <int N> INLINE void store(bf16* to, const Run<float, N>& values) {
    Run<u32, N / 2> pairs;
#pragma unroll
    for (int i = 0; i < N / 2; i++) pairs[i] = pack(values[2 * i], values[2 * i + 1]);
    *reinterpret_cast<Run<u32, N / 2>*>(to) = pairs;
}

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

INLINE void add(Eight& sums, const Eight& values, float factor = 1.0f) {
    EACH(i, 8) sums[i] += factor * values[i];
}

// Applies dropout, if there is a mask, to the elements from `index` on.
INLINE void drop(Eight& values, const Mask* mask, i64 index) {
    if (!mask) return;
    const Mask loaded = *mask;
    EACH(i, 8) values[i] *= loaded.factor(static_cast<u32>(index) + i);
}

INLINE int lane() { return threadIdx.x % 32; }
INLINE int warp() { return threadIdx.x / 32; }
INLINE i64 global_thread() { return static_cast<i64>(blockIdx.x) * blockDim.x + threadIdx.x; }

struct Sum {
    static constexpr float IDENTITY = 0.0f;
    INLINE static float of(float a, float b) { return a + b; }
};

struct Max {
    static constexpr float IDENTITY = LOWEST;
    INLINE static float of(float a, float b) { return fmaxf(a, b); }
};

// Reduces over each group of LANES neighbours, all of which get the result.
template <class Op, int LANES = 32> INLINE float reduce_lanes(float value) {
#pragma unroll
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        value = Op::of(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    }
    return value;
}

// Reduces over the block, in a fixed order. Every thread gets the result.
template <class Op> INLINE float reduce_block(float value) {
    __shared__ float of_warp[32];
    value = reduce_lanes<Op>(value);
    if (lane() == 0) of_warp[warp()] = value;
    __syncthreads();
    value = Op::IDENTITY;
    if (lane() < static_cast<int>(blockDim.x / 32)) value = of_warp[lane()];
    __syncthreads();
    return reduce_lanes<Op>(value);
}

// For a block of 8 warps in which each lane holds 8 of 256 columns: adds up the warps' sums, and
// writes the first `count` of them.
INLINE void write_columns(float* totals, i64 count, const Eight& sums) {
    __shared__ Eight of_thread[8][32];
    of_thread[warp()][lane()] = sums;
    __syncthreads();
    float total = 0.0f;
    EACH(other, 8) total += of_thread[other][threadIdx.x / 8][threadIdx.x % 8];
    if (threadIdx.x < count) totals[threadIdx.x] = total;
    __syncthreads();
}
