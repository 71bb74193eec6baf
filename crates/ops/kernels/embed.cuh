// Embeddings: scale · token + sinusoid + extras, through dropout.
#pragma once
#include "common.cuh"

// A thread writes eight elements.
template <class T> struct Embed {
    // The tokens' table comes first. An absent one is null.
    struct {
        const float* table;
        const u32* ids;
    } lookups[4];
    alignas(8) float token_scale;
    const Mask* mask;
    Matrix<T> states;
    const float* sinusoids;
    const u32* positions;

    INLINE void run() const {
        const i64 width = states.columns, index = 8 * global_thread();
        if (index >= states.rows * width) return;
        const i64 row = index / width, column = index - row * width;
        Eight values{};
        if (positions[row] != NONE) {
            values = load(sinusoids + positions[row] * width + column);
            EACH(i, 4) {
                const auto& lookup = lookups[i];
                if (lookup.table) add(values, load(lookup.table + lookup.ids[row] * width + column), i == 0 ? token_scale : 1.0f);
            }
            drop(values, mask, index);
        }
        store(states.data + index, values);
    }
};

// The twins of `Scatter::SEGMENT` and `Contribution` in `src/program/scatter.rs`.
constexpr int SEGMENT = 32;

struct alignas(8) Contribution {
    u32 place, source;
};

// The backward pass reads a list of contributions, in which those to one row of a table form a run.
// A frequent token's run is long, so the list is cut into segments. A warp takes 256 columns.
struct Runs {
    const Contribution* list;
    // A row for each segment, which holds its part of a run that began before it.
    Matrix<float> partials;
    float* gradients;

    INLINE static int own_warp() { return 8 * blockIdx.x + warp(); }
    INLINE static int column() { return 256 * blockIdx.y + 8 * lane(); }

    INLINE bool continues(int at) const { return at > 0 && list[at - 1].place == list[at].place; }

    INLINE void add_to_table(int at, Eight sums) const {
        float* totals = gradients + 8ll * list[at].place + column();
        add(sums, load(totals));
        store(totals, sums);
    }
};

// There is a warp for each contribution. One that begins a run or a segment sums up to the end of either.
template <class T> struct Scatter {
    Runs runs;
    Matrix<T> gradient;
    const Mask* mask;
    alignas(8) float token_scale;

    INLINE void run() const {
        const int first = Runs::own_warp(), column = Runs::column();
        if (column >= gradient.columns || runs.list[first].place == NONE) return;
        const bool continues = runs.continues(first);
        if (continues && first % SEGMENT) return;
        int end = first + 1;
        while (end % SEGMENT && runs.continues(end)) end++;
        Eight sums{};
#pragma unroll 4
        for (int at = first; at < end; at++) {
            const u32 source = runs.list[at].source;
            const i64 index = source / 2 * gradient.columns + column;
            Eight values = load(gradient.data + index);
            drop(values, mask, index);
            add(sums, values, source % 2 ? token_scale : 1.0f);
        }
        if (continues) {
            store(runs.partials.row(first / SEGMENT) + column, sums);
        } else {
            runs.add_to_table(first, sums);
        }
    }
};

// There is a warp for each segment. That of a run's second segment sums the rest of the run.
struct ScatterRest {
    Runs runs;

    INLINE void run() const {
        const int first = Runs::own_warp(), column = Runs::column(), segments = runs.partials.rows;
        if (column >= runs.partials.columns || first == 0 || first >= segments) return;
        const u32 place = runs.list[first * SEGMENT].place;
        const auto is_part = [&](int segment) { return runs.list[segment * SEGMENT].place == place && runs.continues(segment * SEGMENT); };
        if (place == NONE || !is_part(first) || is_part(first - 1)) return;
        int end = first + 1;
        while (end < segments && is_part(end)) end++;
        Eight sums{};
#pragma unroll 4
        for (int segment = first; segment < end; segment++) add(sums, load(runs.partials.row(segment) + column));
        runs.add_to_table(first * SEGMENT, sums);
    }
};
