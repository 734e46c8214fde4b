// The 8-bit matrix product of one tile, for each instruction set. All give the same integers.
#include <stdint.h>
#include <string.h>

enum { TILE = 32, DEPTH = 4, STEP_BYTES = TILE * DEPTH };
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef struct {
  const int8_t *weights;  // (inputs / DEPTH, TILE, DEPTH)
  const int8_t *largest;  // one for each input; only AVX2 needs them
} Tile;

// Weights to fetch meanwhile, so that memory is read while the units compute.
typedef struct {
  const int8_t *at;
  int stride;  // bytes for each DEPTH inputs, up to STEP_BYTES
} Ahead;

INLINE void fetch(Ahead *ahead, int bytes) {
  __builtin_prefetch(ahead->at, 0, 2);
  ahead->at += bytes;
}

INLINE int32_t four_bytes(const int8_t *at) {
  int32_t bytes;
  memcpy(&bytes, at, sizeof bytes);
  return bytes;
}

// product(): sums[row][channel] for `rows` <= MAX_BLOCK rows of x, each `inner` long.
#if defined(__AVX512VNNI__) && !defined(NARCP_PORTABLE)

#include <immintrin.h>
#define INSTRUCTIONS "AVX-512 VNNI"
enum { MAX_BLOCK = 9, ZERO_POINT = 128 };  // this instruction takes unsigned inputs

INLINE void product(const int rows, const int8_t *x, int inner, Tile tile, Ahead ahead,
                    int32_t (*sums)[TILE]) {
  const int8_t *weights = tile.weights;
  __m512i low[MAX_BLOCK], high[MAX_BLOCK];
  UNROLLED for (int row = 0; row < rows; row++) low[row] = high[row] = _mm512_setzero_si512();
  for (int k = 0; k < inner; k += DEPTH, weights += STEP_BYTES) {
    __m512i first = _mm512_loadu_si512(weights), second = _mm512_loadu_si512(weights + 64);
    fetch(&ahead, ahead.stride / 2);
    fetch(&ahead, ahead.stride / 2);
    UNROLLED for (int row = 0; row < rows; row++) {
      __m512i inputs = _mm512_set1_epi32(four_bytes(x + row * inner + k));
      // Not the intrinsic: GCC 12 copies its accumulator at every use.
      __asm__("vpdpbusd %2, %1, %0" : "+v"(low[row]) : "v"(inputs), "v"(first));
      __asm__("vpdpbusd %2, %1, %0" : "+v"(high[row]) : "v"(inputs), "v"(second));
    }
  }
  UNROLLED for (int row = 0; row < rows; row++) {
    _mm512_storeu_si512(sums[row], low[row]);
    _mm512_storeu_si512(sums[row] + 16, high[row]);
  }
}

#elif defined(__AVX2__) && !defined(NARCP_PORTABLE)

#include <immintrin.h>
#define INSTRUCTIONS "AVX2"
#define SATURATES
enum { MAX_BLOCK = 9, ZERO_POINT = 128, AT_ONCE = 3, PARTS = STEP_BYTES / 32 };
#define WHOLE(at) (*(__m256i_u *)(at))

// vpmaddubsw adds two products in 16 bits, which 2 * 255 * 127 would pass. One pair of weights in
// a hundred is large enough for that, and it seldom meets two large inputs. So it is quicker to
// mend those sums than to rule them out. `largest` gets, for each input, the size of its largest
// weight in such a pair: inputs that do not saturate with these do not with any of the tile's.
static inline void find_largest(const int8_t *weights, int inner, int8_t *largest) {
  for (int k = 0; k < inner; k += DEPTH, weights += STEP_BYTES) {
    __m256i most = _mm256_setzero_si256();
    for (int part = 0; part < PARTS; part++) {
      const __m256i step = WHOLE(weights + 32 * part);
      const __m256i pairs = _mm256_abs_epi16(_mm256_maddubs_epi16(_mm256_set1_epi8(1), step));
      const __m256i large = _mm256_cmpgt_epi16(pairs, _mm256_set1_epi16(INT16_MAX / 255));
      most = _mm256_max_epu8(most, _mm256_and_si256(_mm256_abs_epi8(step), large));
    }
    __m128i half = _mm_max_epu8(_mm256_castsi256_si128(most), _mm256_extracti128_si256(most, 1));
    half = _mm_max_epu8(half, _mm_srli_si128(half, 8));
    half = _mm_max_epu8(half, _mm_srli_si128(half, 4));
    memcpy(largest + k, &half, DEPTH);
  }
}

// Adds what saturation took from one row's sums in one step.
INLINE void mend(const int8_t *x, const int8_t *weights, int32_t *sums) {
  const __m256i inputs = _mm256_set1_epi32(four_bytes(x)), ones = _mm256_set1_epi16(1);
  const __m256i even = _mm256_and_si256(inputs, _mm256_set1_epi16(255));
  UNROLLED for (int part = 0; part < PARTS; part++) {
    const __m256i step = WHOLE(weights + 32 * part);
    const __m256i first = _mm256_maddubs_epi16(even, step);
    const __m256i second = _mm256_maddubs_epi16(_mm256_xor_si256(inputs, even), step);
    // Both sums wrap alike, and what was lost fits 16 bits.
    const __m256i lost =
        _mm256_sub_epi16(_mm256_add_epi16(first, second), _mm256_adds_epi16(first, second));
    WHOLE(sums + 8 * part) = _mm256_add_epi32(WHOLE(sums + 8 * part), _mm256_madd_epi16(lost, ones));
  }
}

INLINE void mend_where_needed(const int rows, const int8_t *x, int inner, Tile tile,
                              int32_t (*sums)[TILE]) {
  struct { uint32_t bytes, place; } suspects[rows * inner / 32];  // listed without a branch
  size_t count = 0;
  for (int k = 0; k < inner; k += 32) {
    const __m256i largest = WHOLE(tile.largest + k), full = _mm256_set1_epi16(INT16_MAX);
    UNROLLED for (int row = 0; row < rows; row++) {
      const __m256i bound = _mm256_maddubs_epi16(WHOLE(x + row * inner + k), largest);
      const uint32_t bytes = _mm256_movemask_epi8(_mm256_cmpeq_epi16(bound, full));
      suspects[count].bytes = bytes, suspects[count].place = k + row;
      count += bytes != 0;
    }
  }
  for (size_t i = 0; i < count; i++) {
    const uint32_t row = suspects[i].place % 32, bytes = suspects[i].bytes;
    for (uint32_t steps = (bytes | bytes >> 2) & 0x11111111; steps; steps &= steps - 1) {
      const int k = suspects[i].place - row + __builtin_ctz(steps);
      mend(x + row * inner + k, tile.weights + k * TILE, sums[row]);
    }
  }
}

INLINE void saturated_product(const int rows, const int8_t *x, int inner, const int8_t *weights,
                              Ahead ahead, int32_t (*sums)[TILE]) {
  const __m256i ones = _mm256_set1_epi16(1);
  __m256i totals[AT_ONCE][PARTS] = {0}, spare;
  for (int k = 0; k < inner; k += DEPTH, weights += STEP_BYTES) {
    fetch(&ahead, ahead.stride);
    UNROLLED for (int row = 0; row < rows; row++) {
      const __m256i inputs = _mm256_set1_epi32(four_bytes(x + row * inner + k));
      UNROLLED for (int part = 0; part < PARTS; part++)  // not intrinsics, for which GCC 12 spills
        __asm__("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
                : "+x"(totals[row][part]), "=&x"(spare)
                : "x"(inputs), "m"(WHOLE(weights + 32 * part)), "x"(ones));
    }
  }
  UNROLLED for (int i = 0; i < rows * PARTS; i++)
    WHOLE(sums[i / PARTS] + 8 * (i % PARTS)) = totals[i / PARTS][i % PARTS];
}

static __attribute__((noinline)) void few_rows(int rows, const int8_t *x, int inner,
                                               const int8_t *weights, Ahead ahead,
                                               int32_t (*sums)[TILE]) {
  if (rows == 1) saturated_product(1, x, inner, weights, ahead, sums);
  else if (rows == 2) saturated_product(2, x, inner, weights, ahead, sums);
  else saturated_product(AT_ONCE, x, inner, weights, ahead, sums);
}

INLINE void product(const int rows, const int8_t *x, int inner, Tile tile, Ahead ahead,
                    int32_t (*sums)[TILE]) {
  const int passes = (rows + AT_ONCE - 1) / AT_ONCE;
  ahead.stride = (ahead.stride + passes - 1) / passes;
  for (int pass = 0; pass < passes; pass++, ahead.at += ahead.stride * (inner / DEPTH)) {
    const int first = rows * pass / passes, end = rows * (pass + 1) / passes;
    few_rows(end - first, x + first * inner, inner, tile.weights, ahead, sums + first);
  }
  mend_where_needed(rows, x, inner, tile, sums);
}

#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD) && !defined(NARCP_PORTABLE)

#include <arm_neon.h>
#define INSTRUCTIONS "NEON dot product"
enum { MAX_BLOCK = 5, ZERO_POINT = 0 };

// The four inputs in one lane of each row, times half a tile's weights for them.
#define DOT_LANE(lane)                                                                \
  UNROLLED for (int part = 0; part < 4; part++) {                                     \
    const int8x16_t channels = vld1q_s8(step + lane * STEP_BYTES + 16 * part);        \
    UNROLLED for (int row = 0; row < rows; row++)                                     \
      totals[row][part] = vdotq_laneq_s32(totals[row][part], channels, inputs[row], lane); \
  }

INLINE void product(const int rows, const int8_t *x, int inner, Tile tile, Ahead ahead,
                    int32_t (*sums)[TILE]) {
  const int8_t *weights = tile.weights;
  for (int first = 0; first < TILE; first += 16) {
    int32x4_t totals[MAX_BLOCK][4];
    UNROLLED for (int i = 0; i < 4 * rows; i++) totals[i / 4][i % 4] = vdupq_n_s32(0);
    for (int k = 0; k < inner; k += 4 * DEPTH) {
      const int8_t *step = weights + k * TILE + first * DEPTH;
      int8x16_t inputs[MAX_BLOCK];
      UNROLLED for (int row = 0; row < rows; row++) inputs[row] = vld1q_s8(x + row * inner + k);
      UNROLLED for (int i = 0; i < 4; i++) fetch(&ahead, ahead.stride / 2);
      DOT_LANE(0) DOT_LANE(1) DOT_LANE(2) DOT_LANE(3)
    }
    UNROLLED for (int i = 0; i < 4 * rows; i++)
      vst1q_s32(sums[i / 4] + first + 4 * (i % 4), totals[i / 4][i % 4]);
  }
}

#elif defined(__aarch64__) && !defined(NARCP_PORTABLE)

#include <arm_neon.h>
#define INSTRUCTIONS "NEON"
enum { MAX_BLOCK = 5, ZERO_POINT = 0 };

INLINE void product(const int rows, const int8_t *x, int inner, Tile tile, Ahead ahead,
                    int32_t (*sums)[TILE]) {
  const int8_t *weights = tile.weights;
  for (int first = 0; first < TILE; first += 8) {
    int32x4_t halves[MAX_BLOCK][4];  // each holds two channels, in two parts
    UNROLLED for (int i = 0; i < 4 * rows; i++) halves[i / 4][i % 4] = vdupq_n_s32(0);
    for (int k = 0; k < inner; k += 2 * DEPTH) {
      const int8_t *step = weights + k * TILE + first * DEPTH;
      fetch(&ahead, ahead.stride / 2);
      UNROLLED for (int row = 0; row < rows; row++) {
        const int8x16_t now = vreinterpretq_s8_s32(vdupq_n_s32(four_bytes(x + row * inner + k)));
        const int8x16_t next =
            vreinterpretq_s8_s32(vdupq_n_s32(four_bytes(x + row * inner + k + DEPTH)));
        UNROLLED for (int part = 0; part < 2; part++) {  // two products fit 16 bits
          const int8x16_t a = vld1q_s8(step + 16 * part), b = vld1q_s8(step + STEP_BYTES + 16 * part);
          const int16x8_t low = vmlal_s8(vmull_s8(vget_low_s8(a), vget_low_s8(now)),
                                         vget_low_s8(b), vget_low_s8(next));
          const int16x8_t high = vmlal_high_s8(vmull_high_s8(a, now), b, next);
          halves[row][2 * part] = vpadalq_s16(halves[row][2 * part], low);
          halves[row][2 * part + 1] = vpadalq_s16(halves[row][2 * part + 1], high);
        }
      }
    }
    UNROLLED for (int row = 0; row < rows; row++) {
      vst1q_s32(sums[row] + first, vpaddq_s32(halves[row][0], halves[row][1]));
      vst1q_s32(sums[row] + first + 4, vpaddq_s32(halves[row][2], halves[row][3]));
    }
  }
}

#else

#define INSTRUCTIONS "portable C"
enum { MAX_BLOCK = 1, ZERO_POINT = 0 };

INLINE void product(const int rows, const int8_t *x, int inner, Tile tile, Ahead ahead,
                    int32_t (*sums)[TILE]) {
  const int8_t *weights = tile.weights;
  memset(sums, 0, rows * sizeof *sums);
  for (int k = 0; k < inner; k += DEPTH, weights += STEP_BYTES) {
    fetch(&ahead, ahead.stride);
    for (int row = 0; row < rows; row++)
      for (int channel = 0; channel < TILE; channel++)
        for (int i = 0; i < DEPTH; i++)
          sums[row][channel] += x[row * inner + k + i] * weights[channel * DEPTH + i];
  }
}

#endif
