// The few calls of llama.cpp that the benchmark needs, behind a signature that ctypes can keep.
#include <llama.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  struct llama_model *model;
  struct llama_context *context;
  struct llama_batch batch;
} Peer;

enum { MAX_TOKENS = 256 };

static void quiet(enum ggml_log_level level, const char *text, void *user) {}

Peer *peer_open(const char *path, int prompts, int threads, int flash_attention) {
  llama_log_set(quiet, NULL);
  llama_backend_init();
  struct llama_model_params on_cpu = llama_model_default_params();
  on_cpu.n_gpu_layers = 0;
  struct llama_model *model = llama_model_load_from_file(path, on_cpu);
  if (!model) return NULL;
  struct llama_context_params settings = llama_context_default_params();
  settings.n_ctx = settings.n_batch = settings.n_ubatch = MAX_TOKENS;
  settings.n_seq_max = prompts;
  settings.kv_unified = true;  // so the prompts go through as one batch
  settings.n_threads = settings.n_threads_batch = threads;
  settings.flash_attn_type =
      flash_attention ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  struct llama_context *context = llama_init_from_model(model, settings);
  if (!context) return llama_model_free(model), NULL;
  Peer *peer = malloc(sizeof *peer);
  *peer = (Peer){model, context, llama_batch_init(MAX_TOKENS, 0, 1)};
  return peer;
}

const char *peer_features(void) {
  llama_log_set(quiet, NULL);
  llama_backend_init();
  return llama_print_system_info();
}

// Keeps the first `kept` tokens of each prompt in the cache, and reads `counts` new ones.
int peer_read(Peer *peer, const int *tokens, const int *kept, const int *counts, float *logits) {
  const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(peer->model));
  const int prompts = llama_n_seq_max(peer->context);
  int row = 0, ends[prompts];
  for (int prompt = 0; prompt < prompts; prompt++) {
    if (row + counts[prompt] > MAX_TOKENS) return -1;
    llama_memory_seq_rm(llama_get_memory(peer->context), prompt, kept[prompt], -1);
    for (int i = 0; i < counts[prompt]; i++, row++) {
      peer->batch.token[row] = tokens[row];
      peer->batch.pos[row] = kept[prompt] + i;
      peer->batch.n_seq_id[row] = 1;
      peer->batch.seq_id[row][0] = prompt;
      peer->batch.logits[row] = i == counts[prompt] - 1;
    }
    ends[prompt] = row - 1;
  }
  peer->batch.n_tokens = row;
  const int status = llama_decode(peer->context, peer->batch);
  for (int prompt = 0; prompt < prompts && !status; prompt++)
    memcpy(logits + prompt * vocabulary, llama_get_logits_ith(peer->context, ends[prompt]),
           vocabulary * sizeof *logits);
  return status;
}

void peer_close(Peer *peer) {
  llama_batch_free(peer->batch);
  llama_free(peer->context);
  llama_model_free(peer->model);
  free(peer);
}
