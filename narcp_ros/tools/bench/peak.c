// The 8-bit product on a tile that stays in the first-level cache: this core's best rate.
#include "../../inference/kernels/int8_product.h"

enum { INNER = 512 };

// Returns the operations done.
double narcp_peak(int repeats) {
  _Alignas(64) int8_t x[MAX_BLOCK * INNER], weights[TILE * INNER], largest[INNER] = {0};
  int32_t sums[MAX_BLOCK][TILE];
  memset(x, 3, sizeof x);
  memset(weights, 5, sizeof weights);
  for (int i = 0; i < repeats; i++) {
    product(MAX_BLOCK, x, INNER, (Tile){weights, largest}, (Ahead){weights, 0}, sums);
    __asm__ volatile("" : : "r"(sums), "r"(x), "r"(weights) : "memory");  // so none is left out
  }
  return 2.0 * repeats * MAX_BLOCK * INNER * TILE;
}
