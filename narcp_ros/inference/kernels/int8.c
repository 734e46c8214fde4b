// One decision of the 8-bit engine, shared between threads that sleep when there is none.
//
// A decision is a fixed list of phases, each of a few tasks. A thread claims those of its own share,
// whose weights it can therefore fetch ahead, and then any that the others have left. It claims
// nothing while it waits, so a thread that wakes late, or never, holds nobody up. Nothing is
// allocated after narcp_create.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "int8_attention.h"

enum { QKV, OUT, GATE_UP, DOWN, ATTEND, KINDS };
// A thread that waits this long is waiting for one that has lost its core.
enum { PATIENCE_NS = 300000, NAP_NS = 20000, SPINS_PER_LOOK = 64 };

typedef struct {
  int layer, kind;
  int first, count;  // of its tasks: tiles, or for ATTEND pairs of a prompt and a key head
} Phase;

typedef struct Engine Engine;

typedef struct {
  _Alignas(64) Engine *engine;
  pthread_t thread;
  Rows rows;
  int number;
} Worker;

struct Engine {
  Model model;
  const Prefix *prefix;
  int rows, phase_count, task_count, worker_count, stopping;
  int32_t *places, *groups;  // of the rows as they are multiplied: each prompt's last one first
  float *x, *qkv, *attended, *gated;
  Phase *phases;
  Worker *workers;
  pthread_mutex_t lock;
  pthread_cond_t wake;
  int64_t decisions;                  // begun so far
  int callers_core;                   // of the last one
  _Atomic int64_t *claims;            // how often each task has been claimed
  _Alignas(64) _Atomic int64_t done;  // tasks, of all decisions
};

static const Matrix *matrix_of(const Engine *engine, const Phase *phase) {
  return &engine->model.matrices[4 * phase->layer + phase->kind];
}

static int rows_of(const Engine *engine, const Phase *phase) {
  const int last_layer = phase->layer == engine->model.layers - 1;
  return last_layer && phase->kind != QKV ? engine->model.prompts : engine->rows;
}

// Each thread makes its own copy: that is cheaper than another phase.
static void quantise_inputs(Worker *worker, const Phase *phase) {
  const Engine *engine = worker->engine;
  const Model *model = &engine->model;
  const Matrix *matrix = matrix_of(engine, phase);
  const int kind = phase->kind;
  const float *in = kind == OUT ? engine->attended : kind == DOWN ? engine->gated : engine->x;
  for (int row = 0; row < rows_of(engine, phase); row++) {
    const float *x = in + engine->places[row] * matrix->inner;
    const float factor = in == engine->x ? inverse_rms(x, model->width, model->norm_epsilon) : 1;
    quantise_maybe_mixed(matrix, x, factor, &worker->rows, row, kind == DOWN && model->mixed);
  }
}

static void run_product(Worker *worker, const Phase *phase, int tile, const int8_t *ahead) {
  const Engine *engine = worker->engine;
  const Model *model = &engine->model;
  const int kind = phase->kind, is_query = tile < model->heads * model->head_width / TILE;
  const int count =
      phase->layer == model->layers - 1 && is_query ? model->prompts : rows_of(engine, phase);
  float *out = kind == QKV ? engine->qkv : kind == GATE_UP ? engine->gated : engine->x;
  const Finish finish = kind == QKV ? STORE : kind == GATE_UP ? GATE : ADD;
  multiply(matrix_of(engine, phase), tile, &worker->rows, count, engine->places, finish, out, ahead);
}

static void run_attention(Engine *engine, int layer, int task) {
  const Model *model = &engine->model;
  const int prompt = task % model->prompts, head = task / model->prompts;
  if (model->head_width == 64)  // a constant lets the compiler keep a head in registers
    attend(model, engine->prefix, layer, prompt, head, engine->qkv, engine->attended, 64);
  else
    attend(model, engine->prefix, layer, prompt, head, engine->qkv, engine->attended,
           model->head_width);
}

static int share_start(const Engine *engine, const Phase *phase, int worker) {
  return phase->count * worker / engine->worker_count;
}

// The weights that a worker will want first after this phase.
static const int8_t *weights_after(const Worker *worker, const Phase *phase) {
  const Engine *engine = worker->engine;
  phase += 1 + (phase->kind == QKV);
  if (phase == engine->phases + engine->phase_count) phase = engine->phases;
  return tile_of(matrix_of(engine, phase), share_start(engine, phase, worker->number)).weights;
}

// Its own share from the front, then each of the others' from the back.
static void run_phase(Worker *worker, const Phase *phase, int64_t decision) {
  Engine *engine = worker->engine;
  int finished = 0;
  for (int turn = 0; turn < engine->worker_count; turn++) {
    const int owner = (worker->number + turn) % engine->worker_count, step = turn ? -1 : 1;
    const int first = share_start(engine, phase, owner), end = share_start(engine, phase, owner + 1);
    for (int task = turn ? end - 1 : first; first <= task && task < end; task += step, finished++) {
      int64_t unclaimed = decision;
      if (!atomic_compare_exchange_strong(engine->claims + phase->first + task, &unclaimed,
                                          decision + 1))
        break;
      if (phase->kind == ATTEND) {
        run_attention(engine, phase->layer, task);
        continue;
      }
      if (!finished) quantise_inputs(worker, phase);
      const int next = task + step, goes_on = first <= next && next < end;
      run_product(worker, phase, task,
                  goes_on ? tile_of(matrix_of(engine, phase), next).weights
                          : weights_after(worker, phase));
    }
  }
  engine->done += finished;
}

static int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

// False if its patience ran out first. It never yields: a busy core would be gone for milliseconds.
static int spin_until_done(Engine *engine, int64_t tasks) {
  int64_t since_ns = 0;
  for (int spins = 1; engine->done < tasks; spins++) {
    if (spins == SPINS_PER_LOOK) since_ns = now_ns();
    else if (spins % SPINS_PER_LOOK == 0 && now_ns() - since_ns > PATIENCE_NS) return 0;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
  }
  return 1;
}

static void wait_until_done(Engine *engine, int64_t tasks) {
  if (spin_until_done(engine, tasks)) return;
  while (engine->done < tasks) nanosleep(&(struct timespec){0, NAP_NS}, NULL);
}

static int this_core(void) {
#if defined(__linux__)
  return sched_getcpu();
#else
  return -1;
#endif
}

static void help(Worker *worker, int64_t decision) {
  Engine *engine = worker->engine;
  for (const Phase *phase = engine->phases; phase < engine->phases + engine->phase_count; phase++) {
    if (!spin_until_done(engine, decision * engine->task_count + phase->first)) return;
    run_phase(worker, phase, decision);
  }
}

static void *serve(void *argument) {
  Engine *engine = ((Worker *)argument)->engine;
  for (int64_t seen = 0;;) {
    pthread_mutex_lock(&engine->lock);
    while (!engine->stopping && engine->decisions == seen)
      pthread_cond_wait(&engine->wake, &engine->lock);
    const int stopping = engine->stopping, callers_core = engine->callers_core;
    seen = engine->decisions;
    pthread_mutex_unlock(&engine->lock);
    if (stopping) return NULL;
    if (callers_core < 0 || this_core() != callers_core) help(argument, seen - 1);
  }
}

static void *zeroed(size_t bytes) {
  bytes = (bytes + 63) / 64 * 64;
  void *memory = aligned_alloc(64, bytes);
  if (!memory) abort();
  return memset(memory, 0, bytes);
}

static void plan(Engine *engine) {
  const Model *model = &engine->model;
  static const int order[KINDS] = {QKV, ATTEND, OUT, GATE_UP, DOWN};
  engine->phase_count = KINDS * model->layers;
  engine->phases = zeroed(engine->phase_count * sizeof(Phase));
  for (int phase = 0; phase < engine->phase_count; phase++) {
    const int kind = order[phase % KINDS];
    const int count =
        kind == ATTEND ? model->prompts * model->kv_heads : model->matrices[kind].outer / TILE;
    engine->phases[phase] = (Phase){phase / KINDS, kind, engine->task_count, count};
    engine->task_count += count;
  }
  engine->claims = zeroed(engine->task_count * sizeof *engine->claims);
}

static void order_rows(Engine *engine) {
  const Model *model = &engine->model;
  for (int prompt = 0; prompt < model->prompts; prompt++) engine->rows += model->tails[prompt];
  engine->places = zeroed(engine->rows * sizeof(int32_t));
  engine->groups = zeroed(engine->rows * sizeof(int32_t));
  for (int prompt = 0, row = 0, others = model->prompts; prompt < model->prompts; prompt++)
    for (int left = model->tails[prompt]; left > 0; left--, row++) {
      const int at = left == 1 ? prompt : others++;
      engine->places[at] = row, engine->groups[at] = model->groups[row];
    }
}

const char *narcp_instructions(void) { return INSTRUCTIONS; }

Engine *narcp_create(const Model *model, int threads) {
  Engine *engine = zeroed(sizeof *engine);
  engine->model = *model;
  order_rows(engine);
  const size_t rows = engine->rows, row_bytes = rows * sizeof(float);
  engine->x = zeroed(row_bytes * model->width);
  engine->qkv = zeroed(row_bytes * model->matrices[QKV].outer);
  engine->attended = zeroed(row_bytes * model->matrices[OUT].inner);
  engine->gated = zeroed(row_bytes * model->inner);
  plan(engine);
  pthread_mutex_init(&engine->lock, NULL);
  pthread_cond_init(&engine->wake, NULL);
  const size_t longest = model->width + model->inner + model->matrices[OUT].inner;
  engine->workers = zeroed(threads * sizeof(Worker));
  for (int i = 0; i < threads; i++) {
    Worker *worker = &engine->workers[engine->worker_count];
    const Rows own = {zeroed(rows * longest), zeroed(row_bytes), zeroed(longest * sizeof(float)),
                      engine->groups};
    *worker = (Worker){.engine = engine, .rows = own, .number = engine->worker_count};
    // The first worker is the caller. If a thread cannot start, the rest do its share.
    if (i == 0 || pthread_create(&worker->thread, NULL, serve, worker) == 0) engine->worker_count++;
  }
  return engine;
}

void narcp_decide(Engine *engine, const Prefix *prefix) {
  const Model *model = &engine->model;
  const int width = model->width;
  engine->prefix = prefix;
  for (int row = 0; row < engine->rows; row++)
    memcpy(engine->x + row * width, model->embedding + (size_t)model->tokens[row] * width,
           width * sizeof(float));
  pthread_mutex_lock(&engine->lock);
  const int64_t decision = engine->decisions++, before = decision * engine->task_count;
  engine->callers_core = this_core();
  pthread_mutex_unlock(&engine->lock);
  pthread_cond_broadcast(&engine->wake);
  for (const Phase *phase = engine->phases; phase < engine->phases + engine->phase_count; phase++) {
    run_phase(engine->workers, phase, decision);
    wait_until_done(engine, before + phase->first + phase->count);
  }
  for (int prompt = 0; prompt < model->prompts; prompt++) {
    const float *x = engine->x + engine->places[prompt] * width;
    const float factor = inverse_rms(x, width, model->norm_epsilon);
    float *hidden = model->hidden + prompt * width;
    for (int i = 0; i < width; i++) hidden[i] = x[i] * factor * model->final_norm[i];
    for (int word = prompt * model->candidates; word < (prompt + 1) * model->candidates; word++)
      model->logits[word] = dot(hidden, model->word_rows + word * width, width);
  }
}

void narcp_destroy(Engine *engine) {
  pthread_mutex_lock(&engine->lock);
  engine->stopping = 1;
  pthread_mutex_unlock(&engine->lock);
  pthread_cond_broadcast(&engine->wake);
  for (int i = 0; i < engine->worker_count; i++) {
    Worker *worker = &engine->workers[i];
    if (i) pthread_join(worker->thread, NULL);
    free(worker->rows.numbers), free(worker->rows.scales), free(worker->rows.spare);
  }
  free(engine->x), free(engine->qkv), free(engine->attended), free(engine->gated);
  free(engine->places), free(engine->groups);
  free(engine->phases), free((void *)engine->claims), free(engine->workers), free(engine);
}
