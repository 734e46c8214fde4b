// One decision of the 8-bit engine, shared between threads that sleep when there is none.
//
// A decision is a fixed list of tasks in phases. Each thread draws the next ticket, waits until
// the phases before that task are done, and runs it. A thread that wakes late, or never, holds
// nobody up, and nothing is allocated after narcp_create.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "int8_attention.h"

enum { QKV, OUT, GATE_UP, DOWN, ATTEND, TILES_PER_TASK = 3, SPINS_BEFORE_YIELD = 2000 };

typedef struct {
  int layer, kind, first, count;  // tiles, or for ATTEND one pair of prompt and key head
  int phase_start;                // how many tasks must be done before this one
} Task;

typedef struct Engine Engine;

typedef struct {
  _Alignas(64) Engine *engine;
  pthread_t thread;
  Rows rows;
  int64_t rows_phase;  // the phase whose inputs `rows` holds
} Worker;

struct Engine {
  Model model;
  const Prefix *prefix;
  int rows, task_count, worker_count, stopping;
  int32_t *places, *groups;  // of the rows as they are multiplied: each prompt's last one first
  float *x, *qkv, *attended, *gated;
  Task *tasks;
  Worker *workers;
  pthread_mutex_t lock;
  pthread_cond_t wake;
  _Alignas(64) _Atomic int64_t drawn;  // these three count on across decisions
  _Atomic int64_t issued;
  _Alignas(64) _Atomic int64_t done;
};

static const Matrix *matrix_of(const Engine *engine, const Task *task) {
  return &engine->model.matrices[4 * task->layer + task->kind];
}

static void run_product(Worker *worker, const Task *task, int64_t phase, const Task *next) {
  Engine *engine = worker->engine;
  const Model *model = &engine->model;
  const Matrix *matrix = matrix_of(engine, task);
  const int kind = task->kind, last_layer = task->layer == model->layers - 1;
  const int count = last_layer && kind != QKV ? model->prompts : engine->rows;
  const int *places = engine->places, query_tiles = model->heads * model->head_width / TILE;
  if (worker->rows_phase != phase) {  // each thread its own copy: cheaper than another phase
    const float *in = kind == OUT ? engine->attended : kind == DOWN ? engine->gated : engine->x;
    for (int row = 0; row < count; row++) {
      const float *x = in + places[row] * matrix->inner;
      float factor = in == engine->x ? inverse_rms(x, model->width, model->norm_epsilon) : 1;
      quantise_maybe_mixed(matrix, x, factor, &worker->rows, row, kind == DOWN && model->mixed);
    }
    worker->rows_phase = phase;
  }
  float *out = kind == QKV ? engine->qkv : kind == GATE_UP ? engine->gated : engine->x;
  const Finish finish = kind == QKV ? STORE : kind == GATE_UP ? GATE : ADD;
  for (int tile = task->first, end = tile + task->count; tile < end; tile++) {
    const int8_t *ahead = tile_of(matrix, tile + (tile + 1 < end)).weights;
    if (tile + 1 == end && next && next->kind != ATTEND)
      ahead = tile_of(matrix_of(engine, next), next->first).weights;
    const int needed = last_layer && tile < query_tiles ? model->prompts : count;
    multiply(matrix, tile, &worker->rows, needed, places, finish, out, ahead);
  }
}

static void run_attention(Engine *engine, const Task *task) {
  const Model *model = &engine->model;
  const int prompt = task->first / model->kv_heads, head = task->first % model->kv_heads;
  if (model->head_width == 64)  // a constant lets the compiler keep a head in registers
    attend(model, engine->prefix, task->layer, prompt, head, engine->qkv, engine->attended, 64);
  else
    attend(model, engine->prefix, task->layer, prompt, head, engine->qkv, engine->attended,
           model->head_width);
}

static int64_t draw(Engine *engine) {
  int64_t ticket = engine->drawn;
  while (ticket < engine->issued)
    if (atomic_compare_exchange_weak(&engine->drawn, &ticket, ticket + 1)) return ticket;
  return -1;
}

static void wait_until_done(Engine *engine, int64_t count) {
  for (int spins = 0; engine->done < count; spins++) {
    if (spins > SPINS_BEFORE_YIELD) sched_yield();  // the other thread may be waiting for this core
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
  }
}

static void work(Worker *worker) {
  Engine *engine = worker->engine;
  for (int64_t ticket = draw(engine), next; ticket >= 0; ticket = next) {
    const int index = ticket % engine->task_count;
    const Task *task = &engine->tasks[index];
    const int64_t phase = ticket - index + task->phase_start;
    wait_until_done(engine, phase);
    next = draw(engine);  // early, to fetch its weights meanwhile
    if (task->kind == ATTEND) run_attention(engine, task);
    else run_product(worker, task, phase, next < 0 ? NULL : &engine->tasks[next % engine->task_count]);
    engine->done++;
  }
}

static void *serve(void *argument) {
  Engine *engine = ((Worker *)argument)->engine;
  for (;;) {
    pthread_mutex_lock(&engine->lock);
    while (!engine->stopping && engine->drawn >= engine->issued)
      pthread_cond_wait(&engine->wake, &engine->lock);
    const int stopping = engine->stopping;
    pthread_mutex_unlock(&engine->lock);
    if (stopping) return NULL;
    work(argument);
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
  static const int order[] = {QKV, ATTEND, OUT, GATE_UP, DOWN};
  size_t most = model->prompts * model->kv_heads;
  for (int kind = QKV; kind <= DOWN; kind++) most += model->matrices[kind].outer / TILE;
  engine->tasks = zeroed(model->layers * most * sizeof(Task));
  for (int layer = 0; layer < model->layers; layer++)
    for (int phase = 0; phase < 5; phase++) {
      const int kind = order[phase], start = engine->task_count;
      const int step = kind == ATTEND ? 1 : TILES_PER_TASK;
      const int end =
          kind == ATTEND ? model->prompts * model->kv_heads : model->matrices[kind].outer / TILE;
      for (int first = 0; first < end; first += step)
        engine->tasks[engine->task_count++] =
            (Task){layer, kind, first, end - first < step ? end - first : step, start};
    }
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
    *worker = (Worker){.engine = engine, .rows = own, .rows_phase = -1};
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
  engine->issued += engine->task_count;
  pthread_mutex_unlock(&engine->lock);
  pthread_cond_broadcast(&engine->wake);
  work(&engine->workers[0]);
  wait_until_done(engine, engine->issued);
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
  free(engine->tasks), free(engine->workers), free(engine);
}
