// Kernels in which a thread handles eight neighbouring elements of a dense matrix.
#pragma once
#include "common.cuh"

template <class T> struct ReluBackward {
    Matrix<T> output, gradient;

    INLINE void run() const {
        const i64 index = 8 * global_thread();
        if (index >= output.rows * output.columns) return;
        const Eight outputs = load(output.data + index);
        Eight values = load(gradient.data + index);
        EACH(i, 8) values[i] = outputs[i] > 0.0f ? values[i] : 0.0f;
        store(gradient.data + index, values);
    }
};

template <class T> struct Dropout {
    Matrix<T> input;
    const Mask* mask;
    Matrix<T> output;

    INLINE void run() const {
        const i64 index = 8 * global_thread();
        if (index >= output.rows * output.columns) return;
        Eight values = load(input.data + index);
        drop(values, mask, index);
        store(output.data + index, values);
    }
};

template <class T> struct Gather {
    Matrix<T> input;
    const u32* rows;
    Matrix<T> output;
    i64 accumulate;

    INLINE void run() const {
        const i64 index = 8 * global_thread();
        if (index >= output.rows * output.columns) return;
        const i64 row = index / output.columns;
        const i64 source = rows ? rows[row] : row;
        Eight values = accumulate ? load(output.data + index) : Eight{};
        if (source != NONE) add(values, load(input.row(source) + (index - row * output.columns)));
        store(output.data + index, values);
    }
};

// Copies `count` elements, a multiple of eight, from one type to another.
template <class From, class To> struct Convert {
    const From* input;
    To* output;
    i64 count;

    INLINE void run() const {
        const i64 index = 8 * global_thread();
        if (index < count) store(output + index, load(input + index));
    }
};

// Zeroes `count` runs of 16 bytes.
struct Zero {
    Run<u32, 4>* output;
    i64 count;

    INLINE void run() const {
        if (global_thread() < count) output[global_thread()] = {};
    }
};
