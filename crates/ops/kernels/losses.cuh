// The kernels at the top of a model. A block takes one row of logits, or one sample.
#pragma once
#include "common.cuh"

// These three are the twins of those in `src/program/records.rs`.
struct LossTerm {
    float share, weight;
    u32 meter;
};

struct SoftmaxTerm {
    LossTerm tally;
    float smoothing;
};

struct ClassifierSample {
    u32 context, start, end, label, weight, bias, weight_gradient, bias_gradient, product;
    LossTerm tally;
};

struct SoftmaxSums {
    float log_sum, logits;
};

// Reads a row once. Rows are padded to a multiple of eight, with anything.
template <class T> INLINE SoftmaxSums softmax_sums(const T* row, int tokens) {
    float most = LOWEST, total = 0.0f, logits = 0.0f;
#pragma unroll 4
    for (int column = 8 * threadIdx.x; column < tokens; column += 8 * blockDim.x) {
        Eight values = load(row + column);
        float new_most = most;
        EACH(i, 8) {
            const bool real = column + i < tokens;
            logits += real ? values[i] : 0.0f;
            values[i] = real ? values[i] : -INFINITY;
            new_most = fmaxf(new_most, values[i]);
        }
        total *= __expf(most - new_most);
        most = new_most;
        EACH(i, 8) total += __expf(values[i] - most);
    }
    const float row_most = reduce_block<Max>(most);
    return {row_most + logf(reduce_block<Sum>(total * __expf(most - row_most))), reduce_block<Sum>(logits)};
}

template <class T> struct SoftmaxLoss {
    Matrix<T> logits;
    const u32* targets;
    const SoftmaxTerm* term;
    // Each row's part of the meter's two numbers.
    Matrix<float> partials;
    i64 backward;

    INLINE void run() const {
        T* row = logits.row(blockIdx.x);
        const int tokens = logits.columns;
        const u32 target = targets[blockIdx.x];
        if (target == NONE) {
            if (threadIdx.x == 0) store(partials.row(blockIdx.x), Run<float, 2>{});
            for (int column = 8 * threadIdx.x; column < tokens; column += 8 * blockDim.x) store(row + column, Eight{});
            return;
        }
        const auto [tally, smoothing] = *term;
        const float target_logit = widen(row[target]);
        const SoftmaxSums sums = softmax_sums(row, tokens);
        if (threadIdx.x == 0) {
            const float plain = sums.log_sum - target_logit, uniform = sums.log_sum - sums.logits / tokens;
            const float smoothed = (1.0f - smoothing) * plain + smoothing * uniform;
            store(partials.row(blockIdx.x), Run<float, 2>{{tally.share * smoothed, tally.share * plain}});
        }
        if (!backward) return;
        const float factor = tally.share * tally.weight, spread = smoothing / tokens;
#pragma unroll 4
        for (int column = 8 * threadIdx.x; column < tokens; column += 8 * blockDim.x) {
            Eight values = load(row + column);
            EACH(i, 8) {
                const float wanted = static_cast<u32>(column + i) == target ? 1.0f - smoothing + spread : spread;
                values[i] = factor * (__expf(values[i] - sums.log_sum) - wanted);
            }
            store(row + column, values);
        }
    }
};

template <class T> struct TopK {
    struct Candidate {
        u32 token;
        float log_probability;
    };

    Matrix<T> logits;
    i64 k, banned;
    Candidate* candidates;
    // Each row's span says which of the asked tokens, and of the answers, are its own.
    const Span* asked_spans;
    const u32* asked;
    float* answers;

    // Each round finds the best token that ranks below the last round's.
    INLINE void run() const {
        const T* row = logits.row(blockIdx.x);
        const int tokens = logits.columns;
        const float log_sum = softmax_sums(row, tokens).log_sum;
        const Span own = asked_spans[blockIdx.x];
        for (int i = own.start + threadIdx.x; i < own.end; i += blockDim.x) answers[i] = widen(row[asked[i]]) - log_sum;
        float last_logit = INFINITY;
        int last_token = -1;
        for (int round = 0; round < k; round++) {
            float best = LOWEST;
            int best_token = 0;
            for (int column = 8 * threadIdx.x; column < tokens; column += 8 * blockDim.x) {
                const Eight values = load(row + column);
                EACH(i, 8) {
                    const int token = column + i;
                    const bool allowed = token < tokens && (token >= 32 || !(banned >> token & 1));
                    const bool below = values[i] < last_logit || (values[i] == last_logit && token > last_token);
                    if (allowed && below && values[i] > best) {
                        best = values[i];
                        best_token = token;
                    }
                }
            }
            last_logit = reduce_block<Max>(best);
            // Token ids are below 2^24, so floats hold them exactly.
            last_token = static_cast<int>(-reduce_block<Max>(best == last_logit ? -static_cast<float>(best_token) : LOWEST));
            if (threadIdx.x == 0) candidates[blockIdx.x * k + round] = {static_cast<u32>(last_token), last_logit - log_sum};
        }
    }
};

template <class T> struct Discriminate {
    Matrix<T> states;
    const ClassifierSample* questions;
    const float* weights;
    // Each sample has a row, and names the columns of its meter and of its head's gradients.
    Matrix<float> partials;
    T* states_gradient;

    INLINE float mean(const ClassifierSample& question, int column) const {
        float sum = 0.0f;
        for (u32 row = question.start; row < question.end; row++) sum += widen(states.row(row)[column]);
        return sum / (question.end - question.start);
    }

    INLINE void add_to_state(u32 row, int column, float gradient) const {
        T* place = states_gradient + row * states.stride + column;
        put(place, widen(*place) + gradient);
    }

    INLINE void run() const {
        const ClassifierSample question = questions[blockIdx.x];
        float* own = partials.row(blockIdx.x);
        for (int column = threadIdx.x; column < partials.columns; column += blockDim.x) own[column] = 0.0f;
        if (question.context == NONE) return;
        const int width = states.columns;
        const float* weight = weights + question.weight;
        float logit = 0.0f;
        for (int column = threadIdx.x; column < width; column += blockDim.x) {
            const float utterance = mean(question, column), context = widen(states.row(question.context)[column]);
            logit += weight[column] * utterance + weight[width + column] * context;
            if (question.product) logit += weight[2 * width + column] * utterance * context;
        }
        logit = reduce_block<Sum>(logit) + weights[question.bias];

        const LossTerm tally = question.tally;
        const float slope = tally.share * tally.weight * (1.0f / (1.0f + expf(-logit)) - question.label);
        if (threadIdx.x == 0) {
            const float loss = fmaxf(logit, 0.0f) - logit * question.label + log1pf(expf(-fabsf(logit)));
            own[tally.meter] = tally.share * loss;
            own[tally.meter + 1] = (logit > 0.0f) == (question.label == 1) ? tally.share : 0.0f;
            if (question.bias_gradient != NONE) own[question.bias_gradient] = slope;
        }
        if (!states_gradient) return;

        for (int column = threadIdx.x; column < width; column += blockDim.x) {
            const float utterance = mean(question, column), context = widen(states.row(question.context)[column]);
            const float joint = question.product ? weight[2 * width + column] : 0.0f;
            if (question.weight_gradient != NONE) {
                float* weight_gradient = own + question.weight_gradient;
                weight_gradient[column] = slope * utterance;
                weight_gradient[width + column] = slope * context;
                if (question.product) weight_gradient[2 * width + column] = slope * utterance * context;
            }
            add_to_state(question.context, column, slope * (weight[width + column] + joint * utterance));
            const float of_row = slope * (weight[column] + joint * context) / (question.end - question.start);
            for (u32 row = question.start; row < question.end; row++) add_to_state(row, column, of_row);
        }
    }
};
