// The 8-bit matrix product of one tile, for each instruction set. All give the same integers.
#include <stdint.h>
#include <string.h>
#if defined(__AVX2__)
#include <immintrin.h>
#endif

enum { TILE = 32, DEPTH = 4, STEP_BYTES = TILE * DEPTH };
#define INLINE static inline __attribute__((always_inline))

INLINE int32_t four_bytes(const int8_t *at) {
  int32_t bytes;
  memcpy(&bytes, at, sizeof bytes);
  return bytes;
}

// product(): sums[row][channel] for `rows` <= MAX_BLOCK rows of x, each `inner` long. It also
// fetches 16 bytes of `ahead` for each input, so that memory is read while the units compute.
#if defined(__AVX512VNNI__)

#define INSTRUCTIONS "AVX-512 VNNI"
enum { MAX_BLOCK = 9, ZERO_POINT = 128 };  // this instruction takes unsigned inputs

INLINE void product(const int rows, const int8_t *x, int inner, const int8_t *weights,
                    const int8_t *ahead, int32_t (*sums)[TILE]) {
  __m512i low[MAX_BLOCK], high[MAX_BLOCK];
#pragma GCC unroll 9
  for (int row = 0; row < rows; row++) low[row] = high[row] = _mm512_setzero_si512();
  for (int k = 0; k < inner; k += DEPTH, weights += STEP_BYTES, ahead += 64) {
    __m512i first = _mm512_loadu_si512(weights), second = _mm512_loadu_si512(weights + 64);
    __builtin_prefetch(ahead, 0, 2);
#pragma GCC unroll 9
    for (int row = 0; row < rows; row++) {
      __m512i inputs = _mm512_set1_epi32(four_bytes(x + row * inner + k));
      // Not the intrinsic: GCC 12 copies its accumulator at every use.
      __asm__("vpdpbusd %2, %1, %0" : "+v"(low[row]) : "v"(inputs), "v"(first));
      __asm__("vpdpbusd %2, %1, %0" : "+v"(high[row]) : "v"(inputs), "v"(second));
    }
  }
#pragma GCC unroll 9
  for (int row = 0; row < rows; row++) {
    _mm512_storeu_si512(sums[row], low[row]);
    _mm512_storeu_si512(sums[row] + 16, high[row]);
  }
}

#elif defined(__AVX2__)

#define INSTRUCTIONS "AVX2"
enum { MAX_BLOCK = 3, ZERO_POINT = 0 };

INLINE void product(const int rows, const int8_t *x, int inner, const int8_t *weights,
                    const int8_t *ahead, int32_t (*sums)[TILE]) {
  const __m256i ones = _mm256_set1_epi16(1);
  for (int half = 0; half < 2; half++) {  // 16 registers hold half a tile
    __m256i totals[MAX_BLOCK][2] = {0};
    for (int k = 0; k < inner; k += DEPTH) {
      const __m256i *step = (const __m256i *)(weights + k * TILE + 64 * half);
      __builtin_prefetch(ahead + 16 * k, 0, 2);
#pragma GCC unroll 3
      for (int row = 0; row < rows; row++) {
        // The sign moves to the weights: 2 * 127 * 127 fits 16 bits, 2 * 255 * 127 would saturate.
        __m256i inputs = _mm256_set1_epi32(four_bytes(x + row * inner + k));
        __m256i sizes = _mm256_abs_epi8(inputs);
        for (int part = 0; part < 2; part++) {
          __m256i turned = _mm256_sign_epi8(_mm256_loadu_si256(step + part), inputs);
          __m256i fours = _mm256_madd_epi16(_mm256_maddubs_epi16(sizes, turned), ones);
          totals[row][part] = _mm256_add_epi32(totals[row][part], fours);
        }
      }
    }
    for (int row = 0; row < rows; row++) memcpy(sums[row] + 16 * half, totals[row], 64);
  }
}

#else

#define INSTRUCTIONS "portable C"
enum { MAX_BLOCK = 3, ZERO_POINT = 0 };

INLINE void product(const int rows, const int8_t *x, int inner, const int8_t *weights,
                    const int8_t *ahead, int32_t (*sums)[TILE]) {
  memset(sums, 0, rows * sizeof *sums);
  for (int k = 0; k < inner; k += DEPTH, weights += STEP_BYTES) {
    __builtin_prefetch(ahead + 16 * k, 0, 2);
    for (int row = 0; row < rows; row++)
      for (int channel = 0; channel < TILE; channel++)
        for (int i = 0; i < DEPTH; i++)
          sums[row][channel] += x[row * inner + k + i] * weights[channel * DEPTH + i];
  }
}

#endif
