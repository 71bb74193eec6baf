// Attention over a packed batch, in which each query sees one span of keys.
//
// A warp takes 16 neighbouring rows of one head, whatever sequences they belong to, and walks
// over all that their spans cover. A block is 4 warps. Weights never reach memory: the backward
// pass finds them again from each softmax's log-sum. Scores and log-sums are in base 2.
#pragma once
#include "positions.cuh"
#include "tile.cuh"

constexpr u32 MAX_ROW = 1024;
constexpr float LOG2_E = 1.44269504f;

// The spans of a warp's 16 rows. Their bounds never fall, so the first and the last cover all.
struct TileSpans {
    Span of_half[2], all;

    INLINE TileSpans(const Span* spans, int first)
        : of_half{spans[first + tile_row(0)], spans[first + tile_row(1)]}, all{spans[first].start, spans[first + 15].end} {}
};

// Says which query and key each element of a square stands for. Its rows are the warp's own.
template <bool ROWS_ARE_KEYS> struct Pairing {
    const TileSpans& spans;
    int first_row, first_column;

    INLINE int row(int i) const { return first_row + tile_row(i / 2); }
    INLINE int column(int side, int i) const { return first_column + Square::column(side, i); }
    INLINE int query(int side, int i) const { return ROWS_ARE_KEYS ? column(side, i) : row(i); }
    INLINE int key(int side, int i) const { return ROWS_ARE_KEYS ? row(i) : column(side, i); }
    INLINE bool is_seen(int side, int i) const { return spans.of_half[i / 2].holds(column(side, i)); }
};

#define EACH_ELEMENT(side, i) EACH(side, 2) EACH(i, 4)

template <class T, int HEAD> struct Attend {
    Matrix<T> query, key, value;
    const Span* key_spans;
    const u32* key_rows;
    const Mask* mask;
    PositionBias bias;
    Matrix<T> output;
    Matrix<float> log_sums;
    alignas(8) float scale;

    INLINE static Rows<T> head_of(const Matrix<T>& matrix, int end, const u32* places = nullptr) {
        return {matrix.data + blockIdx.y * HEAD, static_cast<int>(matrix.stride), end, places};
    }

    // These two ask once for a whole square what the model has, so that no element branches without need.
    template <bool BY_KEYS> INLINE Square scores(Square dots, const Pairing<BY_KEYS>& pairs) const {
        EACH_ELEMENT(side, i) dots.at[side][i] = pairs.is_seen(side, i) ? dots.at[side][i] * (LOG2_E * scale) : -INFINITY;
        if (!bias.table) return dots;
        EACH_ELEMENT(side, i) {
            if (pairs.is_seen(side, i)) dots.at[side][i] += LOG2_E * bias.at(pairs.query(side, i), pairs.key(side, i));
        }
        return dots;
    }

    template <bool BY_KEYS> INLINE Square dropped(Square weights, const Pairing<BY_KEYS>& pairs) const {
        if (!mask) return weights;
        const Mask loaded = *mask;
        EACH_ELEMENT(side, i) {
            weights.at[side][i] *= loaded.factor((pairs.query(side, i) * gridDim.y + blockIdx.y) * MAX_ROW + pairs.key(side, i));
        }
        return weights;
    }

    INLINE float& log_sum(int query_row) const { return log_sums.data[query_row * gridDim.y + blockIdx.y]; }

    INLINE void run() const {
        const int first = 64 * blockIdx.x + 16 * warp(), end = first + 16;
        const TileSpans spans(key_spans, first);
        const Tile<T, HEAD> queries(head_of(query, end), first);
        Sums<HEAD> sums{};
        float most[2] = {LOWEST, LOWEST}, total[2] = {};
        for (int start = spans.all.start; start < spans.all.end; start += 16) {
            const Pairing<false> pairs{spans, first, start};
            const Tile<T, HEAD> keys(head_of(key, spans.all.end, key_rows), start);
            const Tile<T, HEAD> values(head_of(value, spans.all.end, key_rows), start);
            Square weights = scores(queries.dots(keys), pairs);
            EACH(half, 2) {
                float new_most = most[half];
                EACH(side, 2) EACH(i, 2) new_most = fmaxf(new_most, weights.at[side][2 * half + i]);
                new_most = reduce_lanes<Max, 4>(new_most);
                const float shrink = power_of_two(most[half] - new_most);
                most[half] = new_most;
                total[half] *= shrink;
                sums.scale_row(half, shrink);
                EACH(side, 2) EACH(i, 2) {
                    float& weight = weights.at[side][2 * half + i];
                    weight = power_of_two(weight - new_most);
                    total[half] += weight;
                }
            }
            values.weigh_into(sums, dropped(weights, pairs));
        }
        EACH(half, 2) {
            // A real row's total is at least 1, and padding's is 0.
            const float sum = fmaxf(reduce_lanes<Sum, 4>(total[half]), 0.5f);
            sums.scale_row(half, 1.0f / sum);
            if (quarter() == 0) log_sum(first + tile_row(half)) = most[half] + __log2f(sum);
        }
        sums.write(head_of(output, end), first);
    }
};

// The first blocks each own 64 keys and the rest 64 queries, so no two add to the same number.
//
// A score's gradient is its weight times the weight's gradient less that gradient's weighted mean.
// The mean is the dot product of the query's output and the output's gradient.
template <class T, int HEAD> struct AttendBackward {
    using Forward = Attend<T, HEAD>;
    using Part = Tile<T, HEAD>;

    Forward forward;
    const Span* query_spans;
    Matrix<T> output_gradient, query_gradient, key_gradient, value_gradient;
    // A row for every 16 queries, or null if there is no position table to train.
    Matrix<float> table_partials;

    INLINE static Part part(const Matrix<T>& matrix, int first, int end) { return {Forward::head_of(matrix, end), first}; }

    INLINE void run() const {
        const int first = 64 * blockIdx.x + 16 * warp();
        if (64 * blockIdx.x < forward.key.rows) {
            of_keys(first);
        } else {
            of_queries(first - forward.key.rows);
        }
    }

    INLINE void of_queries(int first) const {
        const int end = first + 16;
        const TileSpans spans(forward.key_spans, first);
        const Part queries = part(forward.query, first, end), gradients = part(output_gradient, first, end);
        const Square products = gradients.dots(part(forward.output, first, end));
        float log_sums[2], means[2];
        EACH(half, 2) {
            log_sums[half] = forward.log_sum(first + tile_row(half));
            means[half] = products.diagonal(half, tile_row(0));
        }
        Sums<HEAD> sums{};
        const int buckets = table_partials.data ? forward.bias.buckets : 0;
        BucketSums of_table;
        of_table.clear(buckets);
        for (int start = spans.all.start; start < spans.all.end; start += 16) {
            const Pairing<false> pairs{spans, first, start};
            const Part keys = part(forward.key, start, spans.all.end), values = part(forward.value, start, spans.all.end);
            Square slopes = gradients.dots(values), weights = forward.scores(queries.dots(keys), pairs);
            EACH_ELEMENT(side, i) weights.at[side][i] = power_of_two(weights.at[side][i] - log_sums[i / 2]);
            const Square kept = forward.dropped(weights, pairs);
            EACH_ELEMENT(side, i) slopes.at[side][i] = kept.at[side][i] * slopes.at[side][i] - weights.at[side][i] * means[i / 2];
            if (buckets) {
                EACH_ELEMENT(side, i) {
                    if (pairs.is_seen(side, i)) of_table.at[forward.bias.bucket(pairs.row(i), pairs.column(side, i))] += slopes.at[side][i];
                }
            }
            keys.weigh_into(sums, slopes);
        }
        sums.write(Forward::head_of(query_gradient, end), first, forward.scale);
        of_table.write(buckets, table_partials.row(first / 16));
    }

    INLINE void of_keys(int first) const {
        const int end = first + 16;
        const TileSpans spans(query_spans, first);
        const Part keys = part(forward.key, first, end), values = part(forward.value, first, end);
        Sums<HEAD> key_sums{}, value_sums{};
        for (int start = spans.all.start; start < spans.all.end; start += 16) {
            const Pairing<true> pairs{spans, first, start};
            const Part queries = part(forward.query, start, spans.all.end);
            const Part gradients = part(output_gradient, start, spans.all.end);
            const Square products = gradients.dots(part(forward.output, start, spans.all.end));
            float log_sums[2][2], means[2][2];
            EACH(side, 2) EACH(i, 2) {
                const int query = pairs.query(side, i);
                log_sums[side][i] = forward.log_sum(query < spans.all.end ? query : start);
                means[side][i] = products.diagonal(side, Square::column(0, i));
            }
            Square slopes = values.dots(gradients), weights = forward.scores(keys.dots(queries), pairs);
            EACH_ELEMENT(side, i) weights.at[side][i] = power_of_two(weights.at[side][i] - log_sums[side][i % 2]);
            const Square kept = forward.dropped(weights, pairs);
            EACH_ELEMENT(side, i) slopes.at[side][i] = kept.at[side][i] * slopes.at[side][i] - weights.at[side][i] * means[side][i % 2];
            gradients.weigh_into(value_sums, kept);
            queries.weigh_into(key_sums, slopes);
        }
        key_sums.write(Forward::head_of(key_gradient, end), first, forward.scale);
        value_sums.write(Forward::head_of(value_gradient, end), first);
    }
};
