// GELU and Swish. A thread handles eight neighbouring elements.
#pragma once
#include "common.cuh"

INLINE float sigmoid(float x) { return 1.0f / (1.0f + __expf(-x)); }

struct Gelu {
    INLINE static float below(float x) { return 0.5f * erfcf(-0.70710678f * x); }
    INLINE static float at(float x) { return x * below(x); }
    INLINE static float slope(float x) { return below(x) + x * 0.39894228f * __expf(-0.5f * x * x); }
};

struct Swish {
    INLINE static float at(float x) { return x * sigmoid(x); }
    INLINE static float slope(float x) { return sigmoid(x) * (1.0f + x * (1.0f - sigmoid(x))); }
};

template <class T, class Curve> struct Activate {
    Matrix<T> input;
    T* output;

    INLINE void run() const {
        const i64 index = 8 * global_thread();
        if (index >= input.rows * input.columns) return;
        Eight values = load(input.data + index);
        EACH(i, 8) values[i] = Curve::at(values[i]);
        store(output + index, values);
    }
};

template <class T, class Curve> struct ActivateBackward {
    Matrix<T> input;
    T* gradient;

    INLINE void run() const {
        const i64 index = 8 * global_thread();
        if (index >= input.rows * input.columns) return;
        const Eight inputs = load(input.data + index);
        Eight values = load(gradient + index);
        EACH(i, 8) values[i] *= Curve::slope(inputs[i]);
        store(gradient + index, values);
    }
};
