// Decides once on the arrays that test_kernels.py sends, so that no Python need be emulated.
#include "int8.c"  // first, for its _GNU_SOURCE

#include <stdio.h>

static void *next_array(void) {
  int64_t bytes;
  if (fread(&bytes, sizeof bytes, 1, stdin) != 1) abort();
  void *array = zeroed(bytes);
  if (fread(array, 1, bytes, stdin) != (size_t)bytes) abort();
  return array;
}

int main(void) {
  Model *model = next_array();
  Matrix *matrices = next_array();
  Prefix *prefix = next_array();
  model->matrices = matrices;
  for (Matrix *matrix = matrices; matrix < matrices + 4 * model->layers; matrix++)
    matrix->weights = next_array(), matrix->before = next_array(), matrix->after = next_array();
  model->tails = next_array(), model->groups = next_array(), model->embedding = next_array();
  model->final_norm = next_array(), model->word_rows = next_array(), model->tokens = next_array();
  prefix->lengths = next_array(), prefix->keys = next_array(), prefix->values = next_array();
  prefix->cos = next_array(), prefix->sin = next_array();
  const size_t hidden = model->prompts * model->width;
  model->hidden = zeroed(hidden * sizeof(float));
  model->logits = zeroed(model->prompts * model->candidates * sizeof(float));
  narcp_decide(narcp_create(model, 2), prefix);
  puts(narcp_instructions());
  fwrite(model->hidden, sizeof(float), hidden, stdout);
  fwrite(model->logits, sizeof(float), model->prompts * model->candidates, stdout);
}
