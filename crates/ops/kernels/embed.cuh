// Embeddings: scale · token + sinusoid + extras, through dropout.
#pragma once
#include "common.cuh"

template <class T> struct EmbedArguments {
    // The tokens' table comes first. An absent one is null, as is the gradient of a frozen one.
    struct {
        float* table;
        const u32* ids;
    } lookups[4];
    alignas(8) float token_scale;
    const Mask* mask;
    Matrix<T> states;

    INLINE float scale(int lookup) const { return lookup == 0 ? token_scale : 1.0f; }
};

// A thread writes eight elements.
template <class T> struct Embed {
    EmbedArguments<T> embed;
    const float* sinusoids;
    const u32* positions;

    INLINE void run() const {
        const i64 width = embed.states.columns, index = 8 * global_thread();
        if (index >= embed.states.rows * width) return;
        const i64 row = index / width, column = index - row * width;
        Eight values{};
        if (positions[row] != NONE) {
            values = load(sinusoids + positions[row] * width + column);
            EACH(i, 4) {
                const auto& lookup = embed.lookups[i];
                if (lookup.table) add(values, load(lookup.table + lookup.ids[row] * width + column), embed.scale(i));
            }
            drop(values, embed.mask, index);
        }
        store(embed.states.data + index, values);
    }
};

// A thread takes one column of 16 rows. Neighbours mostly share their turn and speaker, so it adds
// each run of equal ids at once, and those small tables' few rows are not fought over.
template <class T> struct EmbedBackward {
    EmbedArguments<T> embed;

    INLINE void run() const {
        const i64 width = embed.states.columns, first_row = 16 * blockIdx.x;
        const i64 column = blockIdx.y * blockDim.x + threadIdx.x;
        if (column >= width) return;
        float gradients[16];
        EACH(i, 16) {
            const i64 index = (first_row + i) * width + column;
            gradients[i] = widen(embed.states.data[index]);
            if (embed.mask) gradients[i] *= embed.mask->factor(static_cast<u32>(index));
        }
        EACH(table, 4) {
            const auto& lookup = embed.lookups[table];
            if (!lookup.table) continue;
            const auto ids = *reinterpret_cast<const Run<u32, 16>*>(lookup.ids + first_row);
            float sum = 0.0f;
            EACH(i, 16) {
                sum += gradients[i];
                if (i < 15 && ids[i] == ids[(i + 1) % 16]) continue;
                if (ids[i] != NONE) atomicAdd(lookup.table + ids[i] * width + column, embed.scale(table) * sum);
                sum = 0.0f;
            }
        }
    }
};
