// One tile's sums on AVX2, for test_kernels.py.
#include "../../narcp_ros/inference/kernels/int8_product.h"

void narcp_sums(int rows, int inner, const int8_t *x, const int8_t *weights, int32_t (*sums)[TILE]) {
  int8_t largest[inner];
  find_largest(weights, inner, largest);
  product(rows, x, inner, (Tile){weights, largest}, (Ahead){weights, 0}, sums);
}
