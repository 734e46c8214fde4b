// The arithmetic of a Llama-style layer, in pieces that threads can share out.
#include <math.h>

#include "int8_product.h"

typedef struct {  // see quantise.py
  const int8_t *weights;
  const float *before, *after;
  int32_t inner, outer;
} Matrix;

typedef struct {
  int32_t layers, width, heads, kv_heads, head_width, inner, candidates, prompts;
  float norm_epsilon;
  const int32_t *tails;    // the tokens of each prompt after its prefix
  const Matrix *matrices;  // qkv, out, gate_up and down of each layer
  const float *embedding, *final_norm, *word_rows;
  int32_t *tokens;         // in
  float *logits, *hidden;  // out
} Model;

typedef struct {  // see prefix.py
  const int32_t *lengths;
  const float *keys, *values, *cos, *sin;
} Prefix;

typedef struct {  // a product's inputs in 8 bits, with a scale for each row
  int8_t *numbers;
  float *scales, *spare;
} Rows;

// Within 3e-7 of expf, and unlike it, the compiler can vectorise it.
INLINE float quick_exp(float x) {
  x = x < -80.f ? -80.f : x > 80.f ? 80.f : x;
  int32_t power = (int32_t)(x * 1.44269504f + 127.5f);
  float r = x - (power - 127) * 0.693147181f, two_to_power;
  power <<= 23;
  memcpy(&two_to_power, &power, sizeof power);
  return two_to_power *
         (1 + r * (1 + r * (.5f + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r / 720))))));
}

INLINE float dot(const float *a, const float *b, int count) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int i = 0; i < count; i++) sum += a[i] * b[i];
  return sum;
}

INLINE float inverse_rms(const float *x, int count, float epsilon) {
  return 1 / sqrtf(dot(x, x, count) / count + epsilon);
}

static void quantise_row(const Matrix *matrix, const float *restrict x, float factor, Rows *rows,
                         int row) {
  const int inner = matrix->inner;
  const float *restrict gain = matrix->before, *restrict offset = gain + inner;
  float *restrict smooth = rows->spare, largest = 1e-20f;
  int8_t *restrict numbers = rows->numbers + row * inner;
#pragma omp simd reduction(max : largest)
  for (int i = 0; i < inner; i++) {
    smooth[i] = x[i] * factor * gain[i] + offset[i];
    largest = fabsf(smooth[i]) > largest ? fabsf(smooth[i]) : largest;
  }
  const float per_unit = 127 / largest;
  for (int i = 0; i < inner; i++)
    numbers[i] = (int8_t)((int32_t)(smooth[i] * per_unit + 128.5f) - 128 + ZERO_POINT);
  rows->scales[row] = largest / 127;
}

typedef enum { STORE, ADD, GATE } Finish;

// One tile of outputs for `count` rows, which go to rows `places` of `out`. `ahead` is the
// tile that this thread takes next.
static void multiply(const Matrix *matrix, int tile, const Rows *rows, int count,
                     const int *places, Finish finish, float *out, const int8_t *ahead) {
  const int inner = matrix->inner, outer = matrix->outer;
  const int8_t *weights = matrix->weights + (size_t)tile * TILE * inner;
  const float *scale = matrix->after + tile * TILE, *bias = scale + outer, *total = bias + outer;
  for (int first = 0, pass = 0, block; first < count; first += block, pass++) {
    int32_t sums[MAX_BLOCK][TILE];
    const int8_t *x = rows->numbers + first * inner, *half = ahead + (pass % 2) * 16 * inner;
    block = count - first >= MAX_BLOCK ? MAX_BLOCK : count - first >= 3 ? 3 : 1;
    if (block == MAX_BLOCK) product(MAX_BLOCK, x, inner, weights, half, sums);
    else if (block == 3) product(3, x, inner, weights, half, sums);
    else product(1, x, inner, weights, half, sums);
    for (int row = 0; row < block; row++) {
      float y[TILE];
      const float row_scale = rows->scales[first + row];
#pragma omp simd
      for (int i = 0; i < TILE; i++)
        y[i] = (sums[row][i] - ZERO_POINT * (int32_t)total[i]) * scale[i] * row_scale + bias[i];
      float *to = out + (places[first + row] * outer + tile * TILE) / (finish == GATE ? 2 : 1);
      if (finish == STORE) {
        memcpy(to, y, sizeof y);
      } else if (finish == ADD) {
#pragma omp simd
        for (int i = 0; i < TILE; i++) to[i] += y[i];
      } else {
#pragma omp simd
        for (int i = 0; i < TILE / 2; i++) to[i] = y[i] / (1 + quick_exp(-y[i])) * y[i + TILE / 2];
      }
    }
  }
}

INLINE void rotate(float *restrict x, const float *cos, const float *sin, int width) {
#pragma omp simd
  for (int i = 0; i < width / 2; i++) {
    float first = x[i], second = x[i + width / 2];
    x[i] = first * cos[i] - second * sin[i];
    x[i + width / 2] = second * cos[i] + first * sin[i];
  }
}

// The attention of one prompt's tail, for the query heads that share one key head.
INLINE void attend(const Model *model, const Prefix *prefix, int layer, int prompt, int kv_head,
                   float *qkv, float *attended, const int width) {
  const int group = model->heads / model->kv_heads, stride = model->matrices[0].outer;
  int first_row = 0, first_cached = 0, all_cached = 0;
  for (int other = 0; other < model->prompts; other++) {
    if (other == prompt) first_cached = all_cached;
    if (other < prompt) first_row += model->tails[other];
    all_cached += prefix->lengths[other];
  }
  const int cached = prefix->lengths[prompt], tail = model->tails[prompt];
  const size_t start = (((size_t)layer * model->kv_heads + kv_head) * all_cached + first_cached);
  const float *keys[cached + tail], *values[cached + tail];
  for (int i = 0; i < cached; i++) {
    keys[i] = prefix->keys + (start + i) * width;
    values[i] = prefix->values + (start + i) * width;
  }
  for (int i = 0; i < tail; i++) {
    const int row = first_row + i, seen = cached + i + 1, padded = (seen + 15) / 16 * 16;
    const float *cos = prefix->cos + row * width, *sin = prefix->sin + row * width;
    float *key = qkv + row * stride + (model->heads + kv_head) * width;
    rotate(key, cos, sin, width);
    keys[seen - 1] = key;
    values[seen - 1] = key + model->kv_heads * width;
    if (layer == model->layers - 1 && i < tail - 1) continue;
    for (int head = kv_head * group; head < (kv_head + 1) * group; head++) {
      float *query = qkv + row * stride + head * width;
      float odds[padded], mixed[width], largest = -1e30f, sum = 0;
      rotate(query, cos, sin, width);
      memset(odds + padded - 16, 0, 16 * sizeof *odds);
      for (int j = 0; j < seen; j++) {
        odds[j] = dot(query, keys[j], width) / sqrtf(width);
        largest = odds[j] > largest ? odds[j] : largest;
      }
#pragma omp simd
      for (int j = 0; j < padded; j++) odds[j] = quick_exp(odds[j] - largest);
      for (int k = 0; k < width; k++) mixed[k] = 0;
      for (int j = 0; j < seen; j++) {
        sum += odds[j];
#pragma omp simd
        for (int k = 0; k < width; k++) mixed[k] += odds[j] * values[j][k];
      }
      float *to = attended + (row * model->heads + head) * width;
      for (int k = 0; k < width; k++) to[k] = mixed[k] * (1 / sum);
    }
  }
}
