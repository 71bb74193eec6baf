// The kernels of gates: a row's score, and the blend of two matrices.
#pragma once
#include "activation.cuh"
#include "common.cuh"

// Runs the statement after it for each of the lane's runs of eight columns, in a warp's row.
#define EACH_RUN(column, width) for (i64 column = 8 * lane(); column < (width); column += 256)

// A warp takes a row, and a block is 8 warps.
template <class T> struct Score {
    Matrix<T> input;
    const float *weight, *bias;
    T* output;

    INLINE void run() const {
        const i64 row = 8 * blockIdx.x + warp();
        if (row >= input.rows) return;
        float sum = 0.0f;
        EACH_RUN(column, input.columns) {
            const Eight values = load(input.row(row) + column), weights = load(weight + column);
            EACH(i, 8) sum += values[i] * weights[i];
        }
        sum = reduce_lanes<Sum>(sum) + (bias ? *bias : 0.0f);
        Eight scores;
        EACH(i, 8) scores[i] = sum;
        EACH_RUN(column, input.columns) store(output + row * input.columns + column, scores);
    }
};

// Each block leaves one row of partial sums for the weight's and the bias's gradients.
template <class T> struct ScoreBackward {
    Matrix<T> input;
    const float* weight;
    const T* output_gradient;
    T* input_gradient;
    Matrix<float> weight_partials, bias_partials;

    INLINE void run() const {
        const i64 row = 8 * blockIdx.x + warp(), start = row * input.columns;
        // A warp with no row stays for the block's sums.
        const i64 width = row < input.rows ? input.columns : 0;
        float of_score = 0.0f;
        EACH_RUN(column, width) {
            const Eight given = load(output_gradient + start + column);
            EACH(i, 8) of_score += given[i];
        }
        const float of_bias = reduce_block<Sum>(of_score);
        if (bias_partials.data && threadIdx.x == 0) *bias_partials.row(blockIdx.x) = of_bias;
        of_score = reduce_lanes<Sum>(of_score);
        for (i64 first = 0; first < input.columns; first += 256) {
            Eight of_weight{};
            if (const i64 column = first + 8 * lane(); column < width) {
                Eight of_input{};
                add(of_input, load(weight + column), of_score);
                store(input_gradient + start + column, of_input);
                add(of_weight, load(input.data + start + column), of_score);
            }
            if (weight_partials.data) write_columns(weight_partials.row(blockIdx.x) + first, input.columns - first, of_weight);
        }
    }
};

template <class T> struct BlendInputs {
    const T *first, *second, *logits[2];

    INLINE Eight gates(i64 index) const {
        Eight values = load(logits[0] + index);
        add(values, load(logits[1] + index));
        EACH(i, 8) values[i] = sigmoid(values[i]);
        return values;
    }
};

// A thread handles eight neighbouring elements.
template <class T> struct Blend {
    BlendInputs<T> inputs;
    Matrix<T> output;

    INLINE void run() const {
        const i64 index = 8 * global_thread();
        if (index >= output.rows * output.columns) return;
        const Eight gates = inputs.gates(index), first = load(inputs.first + index);
        Eight values = load(inputs.second + index);
        EACH(i, 8) values[i] += gates[i] * (first[i] - values[i]);
        store(output.data + index, values);
    }
};

template <class T> struct BlendBackward {
    BlendInputs<T> inputs;
    Matrix<T> output_gradient;
    T *first_gradient, *second_gradient, *logit_gradient;

    INLINE void run() const {
        const i64 index = 8 * global_thread();
        if (index >= output_gradient.rows * output_gradient.columns) return;
        const Eight gates = inputs.gates(index), given = load(output_gradient.data + index);
        const Eight first = load(inputs.first + index), second = load(inputs.second + index);
        Eight of_first, of_second, of_logit;
        EACH(i, 8) {
            of_first[i] = given[i] * gates[i];
            of_second[i] = given[i] * (1.0f - gates[i]);
            of_logit[i] = of_second[i] * gates[i] * (first[i] - second[i]);
        }
        store(first_gradient + index, of_first);
        store(second_gradient + index, of_second);
        store(logit_gradient + index, of_logit);
    }
};
