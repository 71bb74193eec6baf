// Sixteen rows of one attention head, spread over a warp's registers.
//
// Lane 4g + t holds rows g and g + 8, and of each every fourth piece from the t-th on. That is not the
// order of the tensor cores' fragments, but a dot product may take its columns in any order, and
// what the products write comes back in the order that went in. So tiles go between global memory
// and the tensor cores in whole vectors, with no shared memory.
#pragma once
#include "common.cuh"

INLINE int tile_row(int half) { return lane() / 4 + 8 * half; }
INLINE int quarter() { return lane() % 4; }

// The elements of one load. Four lanes' pieces lie side by side, so a load uses whole sectors.
template <int HEAD> constexpr int PIECE = HEAD < 32 ? HEAD / 4 : 8;

// The column of a lane's `i`-th element of a row.
template <int HEAD> INLINE int tile_column(int i) { return (i / PIECE<HEAD> * 4 + quarter()) * PIECE<HEAD> + i % PIECE<HEAD>; }

// One head's columns of a matrix. Rows from `end` on repeat the one before, and get no weight.
template <class T> struct Rows {
    T* data;
    int stride, end;
    const u32* places = nullptr;

    INLINE T* operator[](int row) const {
        row = row < end ? row : end - 1;
        return data + static_cast<i64>(places ? static_cast<int>(places[row]) : row) * stride;
    }
};

// A 16 × 16 matrix. Element (side, i) is in row `tile_row(i / 2)` and column `column(side, i)`.
struct Square {
    float at[2][4];

    INLINE static int column(int side, int i) { return 8 * side + 2 * quarter() + i % 2; }

    // The element whose row and column are both 8 · `half` + `index`.
    INLINE float diagonal(int half, int index) const {
        return __shfl_sync(WHOLE_WARP, lane() / 4 % 2 ? at[half][2 * half + 1] : at[half][2 * half], 4 * index + index / 2);
    }
};

// A tile of f32 sums. Element (pair, i) is in row `tile_row(i / 2)`.
template <int HEAD> struct Sums {
    float at[HEAD / 8][4];

    INLINE void scale_row(int half, float factor) {
        EACH(pair, HEAD / 8) EACH(i, 2) at[pair][2 * half + i] *= factor;
    }

    template <class T> INLINE void write(const Rows<T>& rows, int first, float factor = 1.0f) const {
        EACH(half, 2) EACH(piece, HEAD / 4 / PIECE<HEAD>) {
            const int start = piece * PIECE<HEAD>;
            Run<float, PIECE<HEAD>> values;
            EACH(i, PIECE<HEAD>) values[i] = factor * at[(start + i) / 2][2 * half + i % 2];
            store(rows[first + tile_row(half)] + tile_column<HEAD>(start), values);
        }
    }
};

template <class T, int HEAD> struct Tile;

template <int HEAD> struct Tile<bf16, HEAD> {
    static constexpr int PAIRS = PIECE<HEAD> / 2;
    u32 halves[2][HEAD / 8];

    INLINE Tile(const Rows<bf16>& rows, int first) {
        EACH(half, 2) {
            const bf16* row = rows[first + tile_row(half)];
            EACH(piece, HEAD / 8 / PAIRS) {
                const auto pairs = *reinterpret_cast<const Run<u32, PAIRS>*>(row + tile_column<HEAD>(2 * PAIRS * piece));
                EACH(i, PAIRS) halves[half][PAIRS * piece + i] = pairs[i];
            }
        }
    }

    // this · otherᵀ
    INLINE Square dots(const Tile& other) const {
        Square dots{};
        EACH(step, HEAD / 16) {
            const int k = 2 * step;
            const u32 a[4] = {halves[0][k], halves[1][k], halves[0][k + 1], halves[1][k + 1]};
            EACH(side, 2) multiply_fragments(dots.at[side], a, other.halves[side][k], other.halves[side][k + 1]);
        }
        return dots;
    }

    // sums += weights · this
    INLINE void weigh_into(Sums<HEAD>& sums, const Square& weights) const {
        u32 a[4];
        EACH(i, 4) a[i] = pack(weights.at[i / 2][2 * (i % 2)], weights.at[i / 2][2 * (i % 2) + 1]);
        EACH(pair, HEAD / 8) {
            const u32 upper = transpose_fragment(halves[0][pair]), lower = transpose_fragment(halves[1][pair]);
            multiply_fragments(sums.at[pair], a, upper, lower);
        }
    }
};

// This tile works in exact f32, which the tensor cores lack. It reads its rows through the cache.
template <int HEAD> struct Tile<float, HEAD> {
    Rows<float> rows;
    int first;

    INLINE Tile(const Rows<float>& rows, int first) : rows(rows), first(first) {}

    INLINE Run<float, 4> four(int row, int column) const { return load<4>(rows[first + row] + column); }

    INLINE Square dots(const Tile& other) const {
        Square dots{};
        for (int column = 0; column < HEAD; column += 4) {
            EACH(side, 2) EACH(i, 4) {
                const auto a = four(tile_row(i / 2), column), b = other.four(Square::column(side, i), column);
                EACH(j, 4) dots.at[side][i] += a[j] * b[j];
            }
        }
        return dots;
    }

    INLINE void weigh_into(Sums<HEAD>& sums, const Square& weights) const {
#pragma unroll 1
        for (int owner = 0; owner < 4; owner++) {
            EACH(side, 2) EACH(i, 4) {
                const float weight = __shfl_sync(WHOLE_WARP, weights.at[side][i], lane() - quarter() + owner);
                EACH(step, HEAD / 16) {
                    const auto values = four(8 * side + 2 * owner + i % 2, tile_column<HEAD>(4 * step));
                    EACH(j, 4) sums.at[2 * step + j / 2][i / 2 * 2 + j % 2] += weight * values[j];
                }
            }
        }
    }
};
