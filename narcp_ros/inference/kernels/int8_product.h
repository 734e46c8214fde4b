// The 8-bit matrix product of one tile, for each instruction set. All give the same integers.
#include <stdint.h>
#include <string.h>

enum { TILE = 32, DEPTH = 4, STEP_BYTES = TILE * DEPTH };
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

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

INLINE void product(const int rows, const int8_t *x, int inner, const int8_t *weights, Ahead ahead,
                    int32_t (*sums)[TILE]) {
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
enum { MAX_BLOCK = 9, ZERO_POINT = 0 };

INLINE void product(const int rows, const int8_t *x, int inner, const int8_t *weights, Ahead ahead,
                    int32_t (*sums)[TILE]) {
  const __m256i ones = _mm256_set1_epi16(1);
  for (int first = 0; first < TILE; first += 8) {  // one register of channels at a time
    __m256i totals[MAX_BLOCK];
    UNROLLED for (int row = 0; row < rows; row++) totals[row] = _mm256_setzero_si256();
    for (int k = 0; k < inner; k += DEPTH) {
      const __m256i signs = _mm256_loadu_si256((const __m256i *)(weights + k * TILE + first * DEPTH));
      const __m256i sizes = _mm256_abs_epi8(signs);
      fetch(&ahead, ahead.stride / 4);
      UNROLLED for (int row = 0; row < rows; row++) {
        // The sign moves to the inputs: 2 * 127 * 127 fits 16 bits, 2 * 255 * 127 would saturate.
        __m256i turned = _mm256_sign_epi8(_mm256_set1_epi32(four_bytes(x + row * inner + k)), signs);
        __m256i fours = _mm256_madd_epi16(_mm256_maddubs_epi16(sizes, turned), ones);
        __asm__("vpaddd %1, %0, %0" : "+x"(totals[row]) : "x"(fours));  // in place, as above
      }
    }
    UNROLLED for (int row = 0; row < rows; row++)
      _mm256_storeu_si256((__m256i *)(sums[row] + first), totals[row]);
  }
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

INLINE void product(const int rows, const int8_t *x, int inner, const int8_t *weights, Ahead ahead,
                    int32_t (*sums)[TILE]) {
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

INLINE void product(const int rows, const int8_t *x, int inner, const int8_t *weights, Ahead ahead,
                    int32_t (*sums)[TILE]) {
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

INLINE void product(const int rows, const int8_t *x, int inner, const int8_t *weights, Ahead ahead,
                    int32_t (*sums)[TILE]) {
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
