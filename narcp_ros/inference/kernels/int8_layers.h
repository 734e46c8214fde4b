// The products of a Llama-style layer, and what comes before and after each.
//
// Every sum has a fixed order, so that all CPUs with a fused multiply-add give the same bits.
#include <math.h>

#include "int8_product.h"

typedef struct {  // see quantise.py
  const int8_t *weights;
  const float *before, *after;
  int8_t *largest;  // room for each Tile's, which narcp_prepare fills
  int32_t inner, outer;
} Matrix;

static Tile tile_of(const Matrix *matrix, size_t tile) {
  const size_t before = tile * matrix->inner;
  return (Tile){matrix->weights + before * TILE, matrix->largest + before};
}

void narcp_prepare(const Matrix *matrix) {
#ifdef SATURATES
  for (size_t tile = 0, inner = matrix->inner; tile < matrix->outer / TILE; tile++)
    find_largest(tile_of(matrix, tile).weights, inner, matrix->largest + tile * inner);
#endif
}

typedef struct {  // a product's inputs in 8 bits, with a scale for each row
  int8_t *numbers;
  float *scales, *spare;
  const int32_t *groups;  // whose mean each row loses; NULL for the first one's
} Rows;

INLINE float fused(float a, float b, float c) {
#if defined(__FMA__) || defined(__aarch64__)
  return __builtin_fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

// Within 3e-7 of expf, and unlike it, the compiler can vectorise it.
INLINE float quick_exp(float x) {
  x = x < -80.f ? -80.f : x;
  x = x > 80.f ? 80.f : x;
  int32_t power = (int32_t)fused(x, 1.44269504f, 127.5f);
  float r = fused(power - 127, -0.693147181f, x), two_to_power;
  power <<= 23;
  memcpy(&two_to_power, &power, sizeof power);
  const float high = fused(r, fused(r, fused(r, 1.f / 720, 1.f / 120), 1.f / 24), 1.f / 6);
  return two_to_power * fused(r, fused(r, fused(r, high, .5f), 1), 1);
}

#if defined(__AVX512F__)
enum { LANES = 16 };
#elif defined(__AVX__)
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif
typedef float Lanes __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));
#define LANES_AT(floats) (*(Lanes *)(floats))

INLINE float dot(const float *a, const float *b, int count) {
  Lanes sixteen[16 / LANES] = {0};
  int i = 0;
  for (; i + 16 <= count; i += 16)
    UNROLLED for (int part = 0; part < 16 / LANES; part++)
      sixteen[part] += LANES_AT(a + i + part * LANES) * LANES_AT(b + i + part * LANES);
  const Four *fours = (const Four *)sixteen, four = (fours[0] + fours[2]) + (fours[1] + fours[3]);
  float sum = (four[0] + four[2]) + (four[1] + four[3]);
  for (; i < count; i++) sum += a[i] * b[i];
  return sum;
}

INLINE float inverse_rms(const float *x, int count, float epsilon) {
  return 1 / sqrtf(dot(x, x, count) / count + epsilon);
}

INLINE void rotate(float *restrict x, const float *cos, const float *sin, int width) {
#pragma omp simd
  for (int i = 0; i < width / 2; i++) {
    float first = x[i], second = x[i + width / 2];
    x[i] = first * cos[i] - second * sin[i];
    x[i + width / 2] = second * cos[i] + first * sin[i];
  }
}

// The 4 x 4 Hadamard matrix, across the four quarters of x.
INLINE void mix_quarters(float *x, int quarter) {
  float *restrict a = x, *restrict b = a + quarter, *restrict c = b + quarter;
  float *restrict d = c + quarter;
#pragma omp simd
  for (int i = 0; i < quarter; i++) {
    const float ab = a[i] + b[i], a_b = a[i] - b[i], cd = c[i] + d[i], c_d = c[i] - d[i];
    a[i] = ab + cd, b[i] = a_b + c_d, c[i] = ab - cd, d[i] = a_b - c_d;
  }
}

static void quantise_maybe_mixed(const Matrix *matrix, const float *restrict x, float factor,
                                 Rows *rows, int row, int mixed) {
  const int inner = matrix->inner, group = rows->groups ? rows->groups[row] : 0;
  const float *restrict gain = matrix->before, *restrict offset = gain + (1 + group) * inner;
  float *smooth = rows->spare, largest;
  int8_t *restrict numbers = rows->numbers + row * inner;
#pragma omp simd
  for (int i = 0; i < inner; i++) smooth[i] = fused(x[i] * factor, gain[i], offset[i]);
  if (mixed) {
    mix_quarters(smooth, inner / 4);
    for (int first = 0; first < inner; first += inner / 4) mix_quarters(smooth + first, inner / 16);
  }
  int32_t most = 1 << 28;  // 2.5e-29. Sizes order as their bits do, and every compiler vectorises this
  for (int i = 0; i < inner; i++) {
    const int32_t size = four_bytes((const int8_t *)(smooth + i)) & INT32_MAX;
    most = size > most ? size : most;
  }
  memcpy(&largest, &most, sizeof most);
  const float per_unit = 127 / largest;
#pragma omp simd
  for (int i = 0; i < inner; i++)
    numbers[i] = (int8_t)((int32_t)fused(smooth[i], per_unit, 128.5f) - 128 + ZERO_POINT);
  rows->scales[row] = largest / 127;
}

INLINE void quantise_row(const Matrix *matrix, const float *x, float factor, Rows *rows, int row) {
  quantise_maybe_mixed(matrix, x, factor, rows, row, 0);
}

// Each number of rows has its own copy of the product, with its sums in registers.
static void product_of(int rows, const int8_t *x, int inner, Tile tile, Ahead ahead,
                       int32_t (*sums)[TILE]) {
#define ROWS(n) \
  if (n <= MAX_BLOCK && rows == n) product(n <= MAX_BLOCK ? n : 1, x, inner, tile, ahead, sums);
  ROWS(1) ROWS(2) ROWS(3) ROWS(4) ROWS(5) ROWS(6) ROWS(7) ROWS(8) ROWS(9)
#undef ROWS
}

typedef enum { STORE, ADD, GATE } Finish;

INLINE void finish_row(const int32_t *sums, const float *scale, const float *total,
                       const float *bias, float row_scale, Finish finish, float *restrict to) {
#define OUTPUT(i) fused((sums[i] - ZERO_POINT * (int32_t)total[i]) * scale[i], row_scale, bias[i])
  if (finish == STORE) {
#pragma omp simd
    for (int i = 0; i < TILE; i++) to[i] = OUTPUT(i);
  } else if (finish == ADD) {
#pragma omp simd
    for (int i = 0; i < TILE; i++) to[i] += OUTPUT(i);
  } else {
#pragma omp simd
    for (int i = 0; i < TILE / 2; i++) {
      const float gate = OUTPUT(i);
      to[i] = gate * OUTPUT(i + TILE / 2) / (1 + quick_exp(-gate));
    }
  }
#undef OUTPUT
}

// One tile of outputs for `count` rows, which go to rows `places` of `out`. `next` is the
// tile that this thread takes next.
static void multiply(const Matrix *matrix, int tile, const Rows *rows, int count,
                     const int *places, Finish finish, float *out, const int8_t *next) {
  const int inner = matrix->inner, outer = matrix->outer, halved = finish == GATE;
  const Tile weights = tile_of(matrix, tile);
  const float *scale = matrix->after + tile * TILE, *total = scale + 2 * outer;
  const int passes = (count + MAX_BLOCK - 1) / MAX_BLOCK;
  const int stride = (STEP_BYTES / 4 + passes - 1) / passes * 4;
  for (int i = 0; i < TILE; i += 16) __builtin_prefetch(scale + i), __builtin_prefetch(total + i);
#ifdef SATURATES
  for (int i = 0; i < inner; i += 64) __builtin_prefetch(weights.largest + i);
#endif
  for (int first = 0, pass = 0, block; pass < passes; first += block, pass++) {
    _Alignas(64) int32_t sums[MAX_BLOCK][TILE];
    const float *biases[MAX_BLOCK];
    float *targets[MAX_BLOCK];
    block = (count - first) / (passes - pass);
    for (int row = 0; row < block; row++) {  // these arrive while the product runs
      const int group = rows->groups ? rows->groups[first + row] : 0;
      biases[row] = scale + (group ? 2 + group : 1) * outer;
      targets[row] = out + ((places[first + row] * outer + tile * TILE) >> halved);
      for (int i = 0; i < TILE; i += 16)
        __builtin_prefetch(biases[row] + i), __builtin_prefetch(targets[row] + (i >> halved), 1);
    }
    const Ahead ahead = {next + pass * stride * (inner / DEPTH), stride};
    product_of(block, rows->numbers + first * inner, inner, weights, ahead, sums);
    for (int row = 0; row < block; row++)
      finish_row(sums[row], scale, total, biases[row], rows->scales[first + row], finish,
                 targets[row]);
  }
}
