// A policy's model, and the attention of its prompts' tails.
#include "int8_layers.h"

typedef struct {  // see int8.py
  int32_t layers, width, heads, kv_heads, head_width, inner, candidates, prompts, mixed;
  float norm_epsilon;
  const int32_t *tails;    // the tokens of each prompt after its prefix
  const int32_t *groups;   // of each of those tokens
  const Matrix *matrices;  // qkv, out, gate_up and down of each layer
  const float *embedding, *final_norm, *word_rows;
  int32_t *tokens;         // in
  float *logits, *hidden;  // out
} Model;

typedef struct {
  const int32_t *lengths;
  float *keys;    // (layers, prompts, kv heads, head width, span): each tail's go after its prefix's
  float *values;  // (layers, prompts, kv heads, span, head width)
  const float *cos, *sin;
  int32_t span;  // a multiple of 16
} Prefix;

INLINE void attend_one(const float *query, const float *keys, const float *values, int seen,
                       int span, const int width, float *restrict to) {
  float odds[span], largest = -1e30f, sum = 0;
  const int padded = (seen + LANES - 1) / LANES * LANES;
  for (int j = 0; j < padded; j += LANES) {  // a key in each lane
    Lanes parts[4] = {0};
    for (int k = 0; k < width; k += 4)
      UNROLLED for (int i = 0; i < 4; i++)
        parts[i] += query[k + i] * LANES_AT(keys + (k + i) * span + j);
    LANES_AT(odds + j) = ((parts[0] + parts[1]) + (parts[2] + parts[3])) * (1 / sqrtf(width));
  }
  for (int j = 0; j < seen; j++) largest = odds[j] > largest ? odds[j] : largest;
#pragma omp simd
  for (int j = 0; j < padded; j++) odds[j] = quick_exp(odds[j] - largest);
  for (int j = 0; j < seen; j++) sum += odds[j];
  int k = 0;
  for (; k + 4 * LANES <= width; k += 4 * LANES) {
    Lanes parts[4] = {0};
    for (int j = 0; j < seen; j++)
      UNROLLED for (int i = 0; i < 4; i++)
        parts[i] += odds[j] * LANES_AT(values + j * width + k + i * LANES);
    UNROLLED for (int i = 0; i < 4; i++) LANES_AT(to + k + i * LANES) = parts[i] * (1 / sum);
  }
  for (; k < width; k++) {
    float mixed = 0;
    for (int j = 0; j < seen; j++) mixed += odds[j] * values[j * width + k];
    to[k] = mixed * (1 / sum);
  }
}

// The attention of one prompt's tail, for the query heads that share one key head.
INLINE void attend(const Model *model, const Prefix *prefix, int layer, int prompt, int kv_head,
                   float *qkv, float *attended, const int width) {
  const int group = model->heads / model->kv_heads, stride = model->matrices[0].outer;
  const int cached = prefix->lengths[prompt], tail = model->tails[prompt], span = prefix->span;
  const size_t start = (((size_t)layer * model->prompts + prompt) * model->kv_heads + kv_head);
  float *keys = prefix->keys + start * span * width, *values = prefix->values + start * span * width;
  int first_row = 0;
  for (int other = 0; other < prompt; other++) first_row += model->tails[other];
  for (int i = 0, row = first_row; i < tail; i++, row++) {
    float *key = qkv + row * stride + (model->heads + kv_head) * width;
    rotate(key, prefix->cos + row * width, prefix->sin + row * width, width);
    for (int k = 0; k < width; k++) keys[k * span + cached + i] = key[k];
    memcpy(values + (cached + i) * width, key + model->kv_heads * width, width * sizeof *key);
  }
  for (int i = layer == model->layers - 1 ? tail - 1 : 0; i < tail; i++)
    for (int row = first_row + i, head = kv_head * group; head < (kv_head + 1) * group; head++) {
      float *query = qkv + row * stride + head * width;
      rotate(query, prefix->cos + row * width, prefix->sin + row * width, width);
      attend_one(query, keys, values, cached + i + 1, span, width,
                 attended + (row * model->heads + head) * width);
    }
}
