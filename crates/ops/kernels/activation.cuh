// GELU and Swish, alone or as gates. A thread handles eight neighbouring elements.
#pragma once
#include "common.cuh"

INLINE float sigmoid(float x) { return 1.0f / (1.0f + __expf(-x)); }

struct Gelu {
    INLINE static float below(float x) { return 0.5f * erfcf(-0.70710678f * x); }
    INLINE static float at(float x) { return x * below(x); }
    INLINE static float slope(float x) { return below(x) + x * 0.39894228f * __expf(-0.5f * x * x); }
};

// (1 + tanh u) / 2 is the sigmoid of 2u, where u = √(2 / π) · (x + 0.044715 x³).
struct GeluTanh {
    static constexpr float LINEAR = 1.59576912f, CUBIC = 0.044715f * LINEAR;

    INLINE static float share(float x) { return sigmoid(x * (LINEAR + CUBIC * x * x)); }
    INLINE static float at(float x) { return x * share(x); }
    INLINE static float slope(float x) { return share(x) * (1.0f + x * (LINEAR + 3.0f * CUBIC * x * x) * (1.0f - share(x))); }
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

// A row of the input holds the gates and then what they multiply, so it is twice as wide.
template <class T, class Curve> struct Gated {
    const T* input;
    Matrix<T> output;

    INLINE void run() const {
        const i64 width = output.columns, index = 8 * global_thread();
        if (index >= output.rows * width) return;
        const i64 place = index + index / width * width;
        const Eight gates = load(input + place);
        Eight values = load(input + place + width);
        EACH(i, 8) values[i] *= Curve::at(gates[i]);
        store(output.data + index, values);
    }
};

template <class T, class Curve> struct GatedBackward {
    const T* input;
    Matrix<T> output_gradient;
    T* input_gradient;

    INLINE void run() const {
        const i64 width = output_gradient.columns, index = 8 * global_thread();
        if (index >= output_gradient.rows * width) return;
        const i64 place = index + index / width * width;
        const Eight gates = load(input + place), linear = load(input + place + width);
        const Eight given = load(output_gradient.data + index);
        Eight of_gates, of_linear;
        EACH(i, 8) {
            of_gates[i] = given[i] * linear[i] * Curve::slope(gates[i]);
            of_linear[i] = given[i] * Curve::at(gates[i]);
        }
        store(input_gradient + place, of_gates);
        store(input_gradient + place + width, of_linear);
    }
};
