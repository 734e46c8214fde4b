// New tokens through an 8-bit decoder, after those in its cache, on the calling thread.
//
// An order takes some tens of milliseconds so, and leaves the other core to the control loop.
// The caller owns all memory.
#include "int8_layers.h"

typedef struct {  // see orders/engines.py
  int32_t layers, causal_layers, width, heads, kv_heads, head_width, inner, capacity;
  float norm_epsilon;
  const Matrix *matrices;  // qkv, out, gate_up and down of each layer
  float *keys, *values;    // (layers, kv_heads, capacity, head_width)
  float *qkv, *attended, *gated;
  int8_t *numbers;
  float *scales, *spare;
} Decoder;

static void apply(const Decoder *decoder, const Matrix *matrix, const float *in, int normed,
                  int count, const int *places, Finish finish, float *out) {
  Rows rows = {decoder->numbers, decoder->scales, decoder->spare};
  for (int row = 0; row < count; row++) {
    const float *x = in + row * matrix->inner;
    quantise_row(matrix, x, normed ? inverse_rms(x, matrix->inner, decoder->norm_epsilon) : 1,
                 &rows, row);
  }
  for (int tile = 0, tiles = matrix->outer / TILE; tile < tiles; tile++) {
    const Tile next = tile_of(matrix, tile + (tile + 1 < tiles));
    multiply(matrix, tile, &rows, count, places, finish, out, next.weights);
  }
}

static void attend_to(const float *query, const float *keys, const float *values,
                      const uint8_t *seen, int total, int width, float *restrict out) {
  float odds[total], largest = -1e30f, sum = 0;
  for (int j = 0; j < total; j++) {
    odds[j] = seen[j] ? dot(query, keys + j * width, width) / sqrtf(width) : -1e30f;
    largest = odds[j] > largest ? odds[j] : largest;
  }
  memset(out, 0, width * sizeof *out);
  for (int j = 0; j < total; j++) {
    if (!seen[j]) continue;
    const float weight = quick_exp(odds[j] - largest);
    sum += weight;
    for (int k = 0; k < width; k++) out[k] += weight * values[j * width + k];
  }
  for (int k = 0; k < width; k++) out[k] /= sum;
}

// `x` holds `count` embeddings, and becomes their last hidden states. `masks` is
// (2, count, cached + count): what each row sees in the causal layers, and in those above.
void narcp_extend(const Decoder *decoder, float *x, int count, int cached, const float *cos,
                  const float *sin, const uint8_t *masks) {
  const int width = decoder->head_width, heads = decoder->heads, kv_heads = decoder->kv_heads;
  const int total = cached + count, stride = decoder->matrices[0].outer;
  const size_t head_size = (size_t)decoder->capacity * width;
  int places[count];
  for (int row = 0; row < count; row++) places[row] = row;
  for (int layer = 0; layer < decoder->layers; layer++) {
    const Matrix *matrices = decoder->matrices + 4 * layer;
    const uint8_t *mask = masks + (layer >= decoder->causal_layers) * count * total;
    float *keys = decoder->keys + layer * kv_heads * head_size;
    float *values = decoder->values + layer * kv_heads * head_size;
    apply(decoder, &matrices[0], x, 1, count, places, STORE, decoder->qkv);
    for (int row = 0; row < count; row++) {
      float *qkv = decoder->qkv + row * stride;
      for (int head = 0; head < heads + kv_heads; head++)
        rotate(qkv + head * width, cos + row * width, sin + row * width, width);
      for (int head = 0; head < kv_heads; head++) {
        const size_t at = head * head_size + (cached + row) * width;
        memcpy(keys + at, qkv + (heads + head) * width, width * sizeof *qkv);
        memcpy(values + at, qkv + (heads + kv_heads + head) * width, width * sizeof *qkv);
      }
    }
    for (int row = 0; row < count; row++)
      for (int head = 0; head < heads; head++) {
        const size_t at = head / (heads / kv_heads) * head_size;
        attend_to(decoder->qkv + row * stride + head * width, keys + at, values + at,
                  mask + row * total, total, width, decoder->attended + (row * heads + head) * width);
      }
    apply(decoder, &matrices[1], decoder->attended, 0, count, places, ADD, x);
    apply(decoder, &matrices[2], x, 1, count, places, GATE, decoder->gated);
    apply(decoder, &matrices[3], decoder->gated, 0, count, places, ADD, x);
  }
}
