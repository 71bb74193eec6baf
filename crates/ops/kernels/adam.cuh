// The update: the gradient's norm, whether to clip or skip it, and Adam. Sums run in a fixed order, so all
// ranks clip by the same bits and their weights stay equal.
#pragma once
#include "common.cuh"

constexpr int METER_FLOATS = 128;
constexpr int NORM_BLOCKS = 1024;

// The twin of `StepStatus` in `src/gpu/update.rs`.
struct StepStatus {
    float meters[METER_FLOATS];
    float norm, clip_factor;
    // Set by the first gradient that is not finite, and never cleared.
    u32 failed;
    float squares[NORM_BLOCKS];
};

struct SumSquares {
    const float* gradients;
    i64 count;
    StepStatus* status;

    INLINE void run() const {
        float sum = 0.0f;
#pragma unroll 4
        for (i64 index = METER_FLOATS + 4 * global_thread(); index < count; index += 4ll * gridDim.x * blockDim.x) {
            const auto values = load<4>(gradients + index);
            EACH(i, 4) sum += values[i] * values[i];
        }
        sum = reduce_block<Sum>(sum);
        if (threadIdx.x == 0) status->squares[blockIdx.x] = sum;
    }
};

// One block, with a thread for each float of the meters, which it moves out of the gradients.
struct CheckGradient {
    float* gradients;
    i64 blocks;
    double clip;
    StepStatus* status;

    INLINE void run() const {
        status->meters[threadIdx.x] = gradients[threadIdx.x];
        gradients[threadIdx.x] = 0.0f;
        float sum = 0.0f;
        for (int block = threadIdx.x; block < blocks; block += blockDim.x) sum += status->squares[block];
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
