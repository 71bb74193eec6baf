// Attention over a packed batch, in which each query sees one span of keys.
//
// A warp takes 16 neighbouring rows of one head, whatever sequences they belong to, and walks
// over all that their spans cover. A block is 4 warps. Weights never reach memory: the backward
// pass finds them again from each softmax's log-sum.
#pragma once
#include "positions.cuh"
#include "tile.cuh"

constexpr u32 MAX_ROW = 1024;

// The spans of a warp's 16 rows. Their bounds never fall, so the first and the last cover all.
struct TileSpans {
    Span of_half[2], all;

    INLINE TileSpans(const Span* spans, int first)
        : of_half{spans[first + tile_row(0)], spans[first + tile_row(1)]}, all{spans[first].start, spans[first + 15].end} {}
};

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
        return {matrix.data + blockIdx.y * HEAD, matrix.stride, end, places};
    }

    INLINE float kept(int query_row, int key_row) const {
        return mask ? mask->factor((query_row * gridDim.y + blockIdx.y) * MAX_ROW + key_row) : 1.0f;
    }

    INLINE float score(float dot, int query_row, int key_row) const { return dot * scale + bias.at(query_row, key_row); }

    INLINE float& log_sum(int query_row) const { return log_sums.row(query_row)[blockIdx.y]; }

    INLINE void run() const {
        const int first = 64 * blockIdx.x + 16 * warp(), end = first + 16;
        const TileSpans spans(key_spans, first);
        const Tile<T, HEAD> queries(head_of(query, end), first);
        Sums<HEAD> sums{};
        float most[2] = {LOWEST, LOWEST}, total[2] = {};
        for (int start = spans.all.start; start < spans.all.end; start += 16) {
            const Tile<T, HEAD> keys(head_of(key, spans.all.end, key_rows), start);
            const Tile<T, HEAD> values(head_of(value, spans.all.end, key_rows), start);
            Square weights = queries.dots(keys);
            EACH(half, 2) {
                const Span span = spans.of_half[half];
                float new_most = most[half];
                EACH(side, 2) EACH(i, 2) {
                    float& weight = weights.at[side][2 * half + i];
                    const int key_row = start + Square::column(side, i);
                    weight = span.holds(key_row) ? score(weight, first + tile_row(half), key_row) : -INFINITY;
                    new_most = fmaxf(new_most, weight);
                }
                new_most = reduce_lanes<Max, 4>(new_most);
                const float shrink = __expf(most[half] - new_most);
                most[half] = new_most;
                total[half] *= shrink;
                sums.scale_row(half, shrink);
                EACH(side, 2) EACH(i, 2) {
                    float& weight = weights.at[side][2 * half + i];
                    weight = __expf(weight - new_most);
                    total[half] += weight;
                    weight *= kept(first + tile_row(half), start + Square::column(side, i));
                }
            }
            values.weigh_into(sums, weights);
        }
        EACH(half, 2) {
            // A real row's total is at least 1, and padding's is 0.
            const float sum = fmaxf(reduce_lanes<Sum, 4>(total[half]), 0.5f);
            sums.scale_row(half, 1.0f / sum);
            if (quarter() == 0) log_sum(first + tile_row(half)) = most[half] + __logf(sum);
        }
        sums.write(head_of(output, end), first);
    }
};

// The first blocks each own 64 keys and the rest 64 queries, so nothing is added atomically.
template <class T, int HEAD> struct AttendBackward {
    using Forward = Attend<T, HEAD>;
    using Part = Tile<T, HEAD>;

    Forward forward;
    const Span* query_spans;
    Matrix<T> output_gradient, query_gradient, key_gradient, value_gradient;
    // A row for every 16 queries, or null if there is no position table to train.
    float* table_partials;

    INLINE static Part part(const Matrix<T>& matrix, int first, int end) { return {Forward::head_of(matrix, end), first}; }

    INLINE void run() const {
        const int first = 64 * blockIdx.x + 16 * warp();
        if (first < forward.key.rows) {
            of_keys(first);
        } else {
            of_queries(first - forward.key.rows);
        }
    }

    INLINE void of_queries(int first) const {
        const int end = first + 16;
        const TileSpans spans(forward.key_spans, first);
        const Part queries = part(forward.query, first, end), gradients = part(output_gradient, first, end);
        const Part outputs = part(forward.output, first, end);
        float log_sums[2], means[2];
        EACH(half, 2) {
            log_sums[half] = forward.log_sum(first + tile_row(half));
            means[half] = gradients.row_dot(outputs, half);
        }
        Sums<HEAD> sums{};
        const int buckets = table_partials ? forward.bias.buckets : 0;
        BucketSums of_table;
        of_table.clear(buckets);
        for (int start = spans.all.start; start < spans.all.end; start += 16) {
            const Part keys = part(forward.key, start, spans.all.end), values = part(forward.value, start, spans.all.end);
            const Square scores = queries.dots(keys);
            Square slopes = gradients.dots(values);
            EACH(side, 2) EACH(i, 4) {
                const int half = i / 2, query = first + tile_row(half), key = start + Square::column(side, i);
                const bool seen = spans.of_half[half].holds(key);
                const float weight = seen ? __expf(forward.score(scores.at[side][i], query, key) - log_sums[half]) : 0.0f;
                const float slope = weight * (forward.kept(query, key) * slopes.at[side][i] - means[half]);
                if (table_partials && seen) of_table.at[forward.bias.bucket(query, key)] += slope;
                slopes.at[side][i] = forward.scale * slope;
            }
            keys.weigh_into(sums, slopes);
        }
        sums.write(Forward::head_of(query_gradient, end), first);
        of_table.write(buckets, table_partials, first / 16);
    }

    // Here a square's rows are keys, and its columns queries.
    INLINE void of_keys(int first) const {
        const int end = first + 16;
        const TileSpans spans(query_spans, first);
        const Part keys = part(forward.key, first, end), values = part(forward.value, first, end);
        Sums<HEAD> key_sums{}, value_sums{};
        for (int start = spans.all.start; start < spans.all.end; start += 16) {
            const Part queries = part(forward.query, start, spans.all.end);
            const Part gradients = part(output_gradient, start, spans.all.end);
            const Part outputs = part(forward.output, start, spans.all.end);
            float log_sums[2][2];
            EACH(side, 2) EACH(i, 2) {
                const int query = start + Square::column(side, i);
                log_sums[side][i] = query < spans.all.end ? forward.log_sum(query) : 0.0f;
            }
            Square weights = keys.dots(queries), slopes = values.dots(gradients);
            EACH(side, 2) {
                const float row_mean = gradients.row_dot(outputs, side);
                EACH(i, 2) {
                    const int query = start + Square::column(side, i);
                    const float mean = __shfl_sync(WHOLE_WARP, row_mean, 4 * Square::column(0, i));
                    EACH(half, 2) {
                        float &weight = weights.at[side][2 * half + i], &slope = slopes.at[side][2 * half + i];
                        const float kept = forward.kept(query, first + tile_row(half));
                        const bool seen = spans.of_half[half].holds(query);
                        weight = seen ? __expf(forward.score(weight, query, first + tile_row(half)) - log_sums[side][i]) : 0.0f;
                        slope = forward.scale * weight * (kept * slope - mean);
                        weight *= kept;
                    }
                }
            }
            gradients.weigh_into(value_sums, weights);
            queries.weigh_into(key_sums, slopes);
        }
        key_sums.write(Forward::head_of(key_gradient, end), first);
        value_sums.write(Forward::head_of(value_gradient, end), first);
    }
};
