// The update: the gradient's norm, whether to clip or skip it, and Adam. The norm is a sum over chunks that depend
// on the model alone, so it has the same bits whichever ranks hold them.
#pragma once
#include "shards.cuh"

constexpr int METER_FLOATS = 128;

// The twin of `StepStatus` in `src/gpu/update.rs`.
struct StepStatus {
    float meters[METER_FLOATS];
    float norm, clip_factor;
    // Set by the first gradient that is not finite, and never cleared.
    u32 failed;
};

// Finishes the tree for a rank's share of a bucket. A block takes one chunk, and leaves the sum of its squares.
struct SumShare {
    Terms terms;
    // If there is only one term, this is it.
    float* output;
    i64 count, chunk;
    float* squares;
    // Where to move the meters, if the share starts with them.
    float* meters;

    INLINE void run() const {
        const i64 start = blockIdx.x * chunk, end = start + chunk < count ? start + chunk : count;
        float sum = 0.0f;
        for (i64 index = start + 4 * threadIdx.x; index < end; index += 4 * blockDim.x) {
            const Four values = terms.sum(index);
            if (meters && index < METER_FLOATS) {
                store(meters + index, values);
                store(output + index, Four{});
                continue;
            }
            if (terms.count > 1) store(output + index, values);
            EACH(i, 4) sum = fmaf(values[i], values[i], sum);
        }
        sum = reduce_block<Sum>(sum);
        if (threadIdx.x == 0) squares[blockIdx.x] = sum;
    }
};

// One block, of at least a thread for each float of the meters.
struct CheckGradient {
    // The meters, and then each chunk's sum of squares.
    const float* tally;
    i64 chunks;
    double clip;
    StepStatus* status;

    INLINE void run() const {
        if (threadIdx.x < METER_FLOATS) status->meters[threadIdx.x] = tally[threadIdx.x];
        float sum = 0.0f;
#pragma unroll 8
        for (int chunk = threadIdx.x; chunk < chunks; chunk += blockDim.x) sum += tally[METER_FLOATS + chunk];
        const float norm = sqrtf(reduce_block<Sum>(sum));
        if (threadIdx.x != 0) return;
        status->norm = norm;
        status->clip_factor = norm > clip ? static_cast<float>(clip) / norm : 1.0f;
        if (!(norm < INFINITY)) status->failed = 1;
    }
};

// A thread updates four weights, refreshes their bf16 copies if there are any, and zeroes their
// gradients for the next step.
struct Adam {
    float *weights, *gradients, *firsts, *seconds;
    bf16* copies;
    i64 count;
    const StepStatus* status;
    double rate, betas[2], corrections[2], epsilon;

    INLINE void run() const {
        const i64 index = 4 * global_thread();
        if (index >= count) return;
        auto weight = load<4>(weights + index), first = load<4>(firsts + index), second = load<4>(seconds + index);
        const auto gradient = load<4>(gradients + index);
        store(gradients + index, Run<float, 4>{});
        if (status->failed) return;
        const float beta1 = betas[0], beta2 = betas[1], step = rate * corrections[0], correction = corrections[1];
        EACH(i, 4) {
            const float clipped = gradient[i] * status->clip_factor;
            first[i] = beta1 * first[i] + (1.0f - beta1) * clipped;
            second[i] = beta2 * second[i] + (1.0f - beta2) * clipped * clipped;
            weight[i] -= step * first[i] / (sqrtf(second[i] * correction) + static_cast<float>(epsilon));
        }
        store(weights + index, weight);
        store(firsts + index, first);
        store(seconds + index, second);
        if (copies) store(copies + index, weight);
    }
};

// Each block leaves its part of a `Checksum` from `src/saving.rs`: a sum, and how many values are not finite.
struct WeightsChecksum {
    const float* values;
    i64 count;
    unsigned long long* parts;

    INLINE void run() const {
        __shared__ unsigned long long of_thread[2][256];
        unsigned long long sum = 0, not_finite = 0;
#pragma unroll 4
        for (i64 index = 4 * global_thread(); index < count; index += 4ll * gridDim.x * blockDim.x) {
            const Four four = load<4>(values + index);
            EACH(i, 4) {
                sum += __float_as_uint(four[i]) * static_cast<unsigned long long>(2 * (index + i) + 1);
                not_finite += !(fabsf(four[i]) < INFINITY);
            }
        }
        of_thread[0][threadIdx.x] = sum;
        of_thread[1][threadIdx.x] = not_finite;
        __syncthreads();
        if (threadIdx.x >= 2) return;
        unsigned long long total = 0;
        for (u32 thread = 0; thread < blockDim.x; thread++) total += of_thread[threadIdx.x][thread];
        parts[2 * blockIdx.x + threadIdx.x] = total;
    }
};
