/* The rolling map's loops. voxels.py owns the memory, and mirrors these structs.
 * Places are metres from the grid's corner, so that floats are exact enough anywhere. */
#include <math.h>
#include <stdint.h>
#include <string.h>

enum { NX = 160, NY = 160, NZ = 48, BLOCK = 4, BX = NX / BLOCK, BY = NY / BLOCK, BZ = NZ / BLOCK };
enum { AZIMUTHS = 180, ELEVATIONS = 90, BINS = AZIMUTHS * ELEVATIONS };
enum { PATCH = 6, PATCHES = BINS / (PATCH * PATCH) }; /* squares of bins */
enum { UNSEEN, FREE, OCCUPIED };
enum { FREE_FOR_S = 31 }; /* all ones, so that an `or` renews it */
enum { RUN = 8 };         /* cells of a column that are freed together */

#define CELL_M 0.4f
#define PI 3.14159265f
#define BIN_RAD (PI / ELEVATIONS)
#define OWN_BODY_M 0.6f      /* returns this near to the drone's centre are its legs and rotors */
#define SHADOW_M 0.3f        /* the radius of the ball whose shadow a surface's point casts */
#define BEYOND_M 0.3f        /* a return this much farther has passed through a point */
#define PLANE_M 0.45f        /* a scan frees this much above and below its plane, */
#define IN_PLANE_M 0.15f     /* and sees through what is this near to it */
#define UPRIGHT_CELLS 2      /* what a scan meets is taken to reach this far up and down */
#define COVERED_SHARE 0.75f  /* of a view, filled by returns from the drone itself: it is blind */
#define FIRST_LIFE_S 0.4f    /* for which a new surface must be seen through to be forgotten, */
#define MOST_LIFE_S 1.5f     /* and an old one: a thin pole slips between beams for a while */
#define STRAY_SHARE 0.02f    /* of the beams, that may return from anywhere along their way */
#define LONELY_M 6.0f        /* within this, even a sparse sensor hits a real thing often */
#define SAME_SPOT_M 0.1f
#define LASTING 4.5f         /* times as long as hits usually count, they do for a sparse surface */
#define POLE_CELLS 10
#define LEAST_WEIGHT 0.2f
#define FROM_ABOVE 0.08f     /* the sine of the least angle at which the ground is recognised */

typedef struct { float range_m, level_m, up_m, azimuth, elevation; } Bearing; /* angles in bins */

typedef struct {
    int32_t cell, hits; /* the hits of this sweep */
    float at[3], sum[3];
    float weight;       /* recent hits, fading */
    float lasting;      /* the same, fading more slowly */
    float steady;       /* recent sweeps that hit it at the same spot, fading */
    float life_s;       /* above zero, the cell is occupied */
    int8_t from_above;
    int8_t same_spot;   /* in this sweep */
    int16_t measured;   /* and not only guessed, above or below what a scan met */
    Bearing bearing;    /* from the sensor, if this sweep has hit it */
} Voxel;

_Static_assert(sizeof(Voxel) == 72, "VOXEL_BYTES in voxels.py");

typedef struct {
    Voxel *voxels;   /* the cells with recent hits or a surface */
    int32_t *slots;  /* for each cell: 1 + its index in `voxels`, or 0 */
    uint8_t *free_s; /* for each cell: how much longer it counts as free */
    int32_t count, capacity;
} Map;

typedef struct {
    const float *points; /* in the sensor's frame */
    const float *limits; /* for each bin: how far the sensor sees, or 0 */
    const float *bodies; /* for each target: x, y, radius, lowest z, highest z */
    int32_t point_count, body_count, planar, sparse;
    float origin[3], axes[3][3], drone[3];
    float range_m, dt_s, fading;
    float strays;          /* expected in a unit of angle and a metre of range, on average */
    float sweeps;          /* whose hits a steady weight holds */
    float lowest, highest; /* the elevations between which this sensor has had returns */
    int32_t lonely;        /* out: hits near by with no others round them */
} Sweep;

static inline float least(float a, float b) { return a < b ? a : b; }
static inline float most(float a, float b) { return a > b ? a : b; }
static inline float dot(const float *a, const float *b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* atan2 to 0.3 degrees, which vectorises. */
static inline float angle(float y, float x) {
    float ax = fabsf(x), ay = fabsf(y), t = least(ax, ay) / (most(ax, ay) + 1e-12f);
    float a = t * (PI / 4 + 0.273f * (1 - t));
    a = ay > ax ? PI / 2 - a : a;
    return copysignf(x < 0 ? PI - a : a, y);
}

static inline float azimuth_of(float x, float y) { return (angle(y, x) + PI) * (1 / BIN_RAD); }

/* `solid` is 0 for a scan, all of whose returns lie in one row of bins, and else 1. */
static inline float elevation_of(float level_m, float z, float solid) {
    return (solid * angle(z, level_m) + PI / 2 + 1e-4f) * (1 / BIN_RAD);
}

static inline Bearing bearing_to(const Sweep *s, const float *at) {
    float d[3] = {at[0] - s->origin[0], at[1] - s->origin[1], at[2] - s->origin[2]};
    float x = dot(s->axes[0], d), y = dot(s->axes[1], d), z = dot(s->axes[2], d);
    float level_m = sqrtf(x * x + y * y);
    return (Bearing){sqrtf(dot(d, d)), level_m, z, azimuth_of(x, y),
                     elevation_of(level_m, z, !s->planar)};
}

static inline int bin_of(float azimuth, float elevation) {
    return (int)least(elevation, ELEVATIONS - 1) * AZIMUTHS + (int)least(azimuth, AZIMUTHS - 1);
}

static inline int patch_of(Bearing b) {
    int bin = bin_of(b.azimuth, b.elevation);
    return bin / AZIMUTHS / PATCH * (AZIMUTHS / PATCH) + bin % AZIMUTHS / PATCH;
}

/* Shadows close the gaps between beams, so that a sparse wall is not seen through. */
static void cast_shadow(float *depths, Bearing b) {
    float half = SHADOW_M / BIN_RAD / (b.range_m + 1e-3f);
    float wide = least(SHADOW_M / BIN_RAD / (b.level_m + 1e-3f), AZIMUTHS / 2);
    int first = (int)(b.azimuth - wide + AZIMUTHS), last = (int)(b.azimuth + wide + AZIMUTHS);
    int count = last - first + 1, top = (int)least(b.elevation + half, ELEVATIONS - 1);
    first %= AZIMUTHS;
    int before_seam = count < AZIMUTHS - first ? count : AZIMUTHS - first;
    for (int row = (int)most(b.elevation - half, 0); row <= top; row++) {
        float *line = depths + row * AZIMUTHS;
        for (int k = first; k < first + before_seam; k++) line[k] = least(line[k], b.range_m);
        for (int k = 0; k < count - before_seam; k++) line[k] = least(line[k], b.range_m);
    }
}

static inline int on_the_drone(const Sweep *s, const float *at, float radius_m) {
    float off[3] = {at[0] - s->drone[0], at[1] - s->drone[1], at[2] - s->drone[2]};
    return dot(off, off) < radius_m * radius_m;
}

/* False if there is no room for it. */
static inline int note_hit(Map *m, const float *at, int measured) {
    float x = at[0] * (1 / CELL_M), y = at[1] * (1 / CELL_M), z = at[2] * (1 / CELL_M);
    if (!(x >= 0 && x < NX && y >= 0 && y < NY && z >= 0 && z < NZ)) return 1; /* NaN too */
    int cell = ((int)x * NY + (int)y) * NZ + (int)z;
    if (!m->slots[cell]) {
        if (m->count == m->capacity) return 0;
        m->voxels[m->count] = (Voxel){.cell = cell};
        m->slots[cell] = ++m->count;
    }
    Voxel *v = m->voxels + m->slots[cell] - 1;
    v->hits++, v->measured |= measured;
    for (int a = 0; a < 3; a++) v->sum[a] += at[a];
    return 1;
}

/* Returns how many points found no room. A blind sensor's `depths` become zero. */
static int gather(Map *m, const Sweep *s, float *depths) {
    int dropped = 0, hidden = 0, viewed = 0, upright = s->planar ? UPRIGHT_CELLS : 0;
    uint8_t by_the_drone[PATCHES] = {0};
    for (const float *p = s->points; p < s->points + 3 * s->point_count; p += 3) {
        float at[3];
        for (int a = 0; a < 3; a++)
            at[a] = s->origin[a] + p[0] * s->axes[0][a] + p[1] * s->axes[1][a] + p[2] * s->axes[2][a];
        if (dot(p, p) == 0) continue; /* some drivers' word for no return */
        if (on_the_drone(s, at, OWN_BODY_M)) by_the_drone[patch_of(bearing_to(s, at))] = 1;
        else
            for (int k = -upright; k <= upright; k++)
                dropped += !note_hit(m, (float[]){at[0], at[1], at[2] + k * CELL_M}, !k);
    }
    for (int row = PATCH / 2; row < ELEVATIONS; row += PATCH)
        for (int k = PATCH / 2; k < AZIMUTHS; k += PATCH)
            if (depths[row * AZIMUTHS + k] && (!s->planar || row == ELEVATIONS / 2))
                viewed++, hidden += by_the_drone[row / PATCH * (AZIMUTHS / PATCH) + k / PATCH];
    if (hidden > COVERED_SHARE * viewed) memset(depths, 0, BINS * sizeof *depths);
    return dropped;
}

static int in_a_body(const Sweep *s, const float *at, float share) {
    for (const float *b = s->bodies; b < s->bodies + 5 * s->body_count; b += 5) {
        float x = at[0] - b[0], y = at[1] - b[1], radius_m = share * b[2];
        if (x * x + y * y < radius_m * radius_m && at[2] > b[3] && at[2] < b[4]) return 1;
    }
    return 0;
}

/* The weight that stray returns may give the 3 x 3 x 3 cells at a bearing. They crowd near the
 * sensor, and where beams are short, as towards the ground. */
static float strays_at(const Sweep *s, Bearing b, const float *beams) {
    float side_m = 3 * CELL_M, across = side_m / most(b.range_m, 1), patch = PATCH * BIN_RAD;
    if (s->planar) patch *= 2 * UPRIGHT_CELLS + 1; /* each return is in as many layers */
    else across *= across, patch *= patch * most(b.level_m / b.range_m, 0.1f);
    return s->sweeps * side_m * across * most(s->strays, STRAY_SHARE * beams[patch_of(b)] / patch);
}

/* Whether there are more hits in and round a cell than strays would explain. */
static int is_surface(const Map *m, Sweep *s, const Voxel *v, float strays) {
    float needed = most(2.1f, 1.6f + strays + 4 * sqrtf(strays)), sum = 0, fullest = 0;
    int x = v->cell / (NY * NZ), y = v->cell / NZ % NY, z = v->cell % NZ;
    for (int i = x - (x > 0); i <= x + (x < NX - 1); i++)
        for (int j = y - (y > 0); j <= y + (y < NY - 1); j++)
            for (int k = z - (z > 0 && !s->planar); k <= z + (z < NZ - 1 && !s->planar); k++) {
                int slot = m->slots[(i * NY + j) * NZ + k];
                float weight = slot ? m->voxels[slot - 1].weight : 0;
                sum += weight, fullest = most(fullest, weight);
            }
    s->lonely += sum < 2.1f && v->bearing.range_m < LONELY_M;
    /* A few hits beside many are that surface's noise, or strays that lean on it. */
    if (v->weight < most(0.08f * fullest, least(0.4f * fullest, 2.1f)) || v->weight < strays / 4) return 0;
    return v->weight >= 1.45f ? sum >= needed : sum >= 2 * needed + 2 && fullest < 3;
}

/* A far pole is met only now and then, but then by several beams, straight above each other. */
static int is_pole(const Map *m, const Sweep *s, const Voxel *v, float strays) {
    if (s->planar || strays > 1) return 0;
    int z = v->cell % NZ, count = 0;
    for (int k = z > POLE_CELLS ? -POLE_CELLS : -z; k <= POLE_CELLS && z + k < NZ; k++) {
        if (!m->slots[v->cell + k]) continue;
        const Voxel *other = m->voxels + m->slots[v->cell + k] - 1;
        float x = other->at[0] - v->at[0], y = other->at[1] - v->at[1];
        count += other->weight >= 1 && other->weight < 3 && x * x + y * y < SAME_SPOT_M * SAME_SPOT_M;
    }
    return count >= (strays < 0.05f ? 3 : 4);
}

/* The lasting hits in the 3 x 3 x 3 cells round a place. A cell with many gives infinity. */
static float lasting_round(const Map *m, const float *at) {
    int x = at[0] * (1 / CELL_M), y = at[1] * (1 / CELL_M), z = at[2] * (1 / CELL_M);
    float sum = 0;
    if (x < 1 || x >= NX - 1 || y < 1 || y >= NY - 1 || z < 1 || z >= NZ - 1) return 0;
    for (int i = x - 1; i <= x + 1; i++)
        for (int j = y - 1; j <= y + 1; j++)
            for (int k = z - 1; k <= z + 1; k++) {
                int slot = m->slots[(i * NY + j) * NZ + k];
                float lasting = slot ? m->voxels[slot - 1].lasting : 0;
                sum += lasting < 8 ? lasting : INFINITY;
            }
    return sum;
}

/* A very sparse sensor seldom hits one cell twice. Over a second or so its hits still gather at
 * one range, whereas dust is as thick before and behind. */
static int is_sparse_surface(const Map *m, const Sweep *s, const Voxel *v) {
    float sum = s->sparse ? lasting_round(m, v->at) : 0, needed = 5;
    if (sum < needed || sum == INFINITY) return 0;
    for (int step = -2; step <= 2; step++) {
        float at[3], share = step * 3.5f * CELL_M / v->bearing.range_m;
        for (int a = 0; a < 3; a++) at[a] = v->at[a] + share * (v->at[a] - s->origin[a]);
        if (step) needed += 1.5f * lasting_round(m, at);
    }
    return sum >= needed;
}

static void weigh(Map *m, const Sweep *s, float *depths, float *beams) {
    const float slow_fading = powf(s->fading, 1 / LASTING);
    for (Voxel *v = m->voxels; v < m->voxels + m->count; v++) {
        v->weight *= s->fading, v->steady *= s->fading, v->lasting *= slow_fading;
        if (!v->hits) continue;
        float mean[3] = {v->sum[0] / v->hits, v->sum[1] / v->hits, v->sum[2] / v->hits};
        if (in_a_body(s, mean, 1)) { /* it hides what is behind it, and is no wall */
            if (v->hits > 1) cast_shadow(depths, bearing_to(s, mean));
            v->hits = 0;
        } else {
            float off[3] = {mean[0] - v->at[0], mean[1] - v->at[1], mean[2] - v->at[2]};
            v->same_spot = dot(off, off) < SAME_SPOT_M * SAME_SPOT_M, v->steady += v->same_spot;
            /* One stray return must not drag a surface that is known. */
            float share = v->hits / (most(v->weight, v->life_s > 0 ? 2 : 0) + v->hits);
            for (int a = 0; a < 3; a++) v->at[a] += share * (mean[a] - v->at[a]);
            v->weight += v->hits, v->lasting += v->hits, v->bearing = bearing_to(s, v->at);
            beams[patch_of(v->bearing)] += v->hits / most(v->bearing.range_m, 1);
        }
        memset(v->sum, 0, sizeof v->sum);
    }
}

static void confirm(Map *m, Sweep *s, float *depths, const float *beams) {
    for (Voxel *v = m->voxels; v < m->voxels + m->count; v++) {
        if (!v->hits) continue;
        Bearing b = v->bearing;
        /* Strays do not come back to one spot, so what does is real, however few its hits. */
        int stays = v->same_spot && (v->life_s > 0 || v->steady > 0.75f * s->sweeps);
        float strays = stays ? 0 : strays_at(s, b, beams);
        if (!stays && !is_surface(m, s, v, strays)) {
            if (!is_pole(m, s, v, strays) && !is_sparse_surface(m, s, v)) {
                v->hits = 0;
                continue;
            }
            v->life_s = MOST_LIFE_S; /* the next hit may be long in coming */
        }
        v->life_s = least(most(v->life_s + 2 * s->dt_s, FIRST_LIFE_S), MOST_LIFE_S);
        v->from_above |= !s->planar && s->origin[2] - v->at[2] > FROM_ABOVE * b.range_m;
        s->lowest = least(s->lowest, b.elevation), s->highest = most(s->highest, b.elevation);
        cast_shadow(depths, b);
    }
}

/* Wears down the surfaces that this sweep saw through. The rest cast their shadows too. */
static void forget(Map *m, const Sweep *s, float *depths) {
    float seen[BINS];
    memcpy(seen, depths, sizeof seen);
    for (int n = m->count - 1; n >= 0; n--) {
        Voxel *v = m->voxels + n;
        if (v->life_s > 0 && !v->hits) {
            Bearing b = bearing_to(s, v->at);
            int bin = bin_of(b.azimuth, b.elevation);
            int in_view = b.range_m < s->limits[bin] - BEYOND_M;
            /* A view that is stated too wide must not wipe out what the sensor cannot see. */
            float band_m = v->measured ? IN_PLANE_M : 2 * UPRIGHT_CELLS * CELL_M;
            int swept = s->planar ? fabsf(b.up_m) < band_m
                                  : b.elevation > s->lowest - 0.5f && b.elevation < s->highest + 0.5f;
            int through = in_view && swept && seen[bin] > b.range_m + BEYOND_M;
            through &= !on_the_drone(s, v->at, OWN_BODY_M + CELL_M / 2);
            if (through || in_a_body(s, v->at, 0.6f)) v->life_s -= s->dt_s;
            if (in_view && seen[bin] > b.range_m + BEYOND_M && v->life_s > 0
                && (!s->planar || fabsf(b.up_m) < PLANE_M))
                cast_shadow(depths, b);
        }
        v->hits = 0;
        if (v->life_s <= 0 && v->lasting < LEAST_WEIGHT) {
            m->slots[v->cell] = 0;
            if (n != --m->count) *v = m->voxels[m->count], m->slots[v->cell] = n + 1;
        }
    }
}

/* Frees the cells of one column, from `first` on, that lie nearer than their bin's depth. */
static inline void carve_run(uint8_t *column, int first, const float *base, const float *up,
                             float solid, float plane_m, const float *depths) {
    int32_t bins[RUN];
    float ranges_m2[RUN];
#pragma omp simd
    for (int k = 0; k < RUN; k++) {
        float cells = first + k;
        float x = base[0] + up[0] * cells, y = base[1] + up[1] * cells, z = base[2] + up[2] * cells;
        bins[k] = bin_of(azimuth_of(x, y), elevation_of(sqrtf(x * x + y * y), z, solid));
        ranges_m2[k] = fabsf(z) < plane_m ? x * x + y * y + z * z : INFINITY;
    }
    for (int k = 0; k < RUN; k++) {
        int seen = ranges_m2[k] < depths[bins[k]] * depths[bins[k]];
        column[first + k] |= -seen & FREE_FOR_S;
    }
}

static void carve(Map *m, const Sweep *s, const float *depths) {
    const float solid = !s->planar, plane_m = s->planar ? PLANE_M : INFINITY;
    int rows = 0; /* of bins, from the middle to the highest that the sensor covers */
    while (rows < ELEVATIONS / 2 && s->limits[(ELEVATIONS / 2 + rows) * AZIMUTHS + AZIMUTHS / 2]) rows++;
    const float reach_up_m = least(s->range_m * sinf(rows * BIN_RAD), plane_m);
    const float up[3] = {CELL_M * s->axes[0][2], CELL_M * s->axes[1][2], CELL_M * s->axes[2][2]};
    for (int i = 0; i < NX; i++)
        for (int j = 0; j < NY; j++) {
            float d[3] = {(i + 0.5f) * CELL_M - s->origin[0], (j + 0.5f) * CELL_M - s->origin[1],
                          CELL_M / 2 - s->origin[2]};
            float left_m2 = s->range_m * s->range_m - d[0] * d[0] - d[1] * d[1];
            if (left_m2 < 0) continue;
            float base[3] = {dot(s->axes[0], d), dot(s->axes[1], d), dot(s->axes[2], d)};
            uint8_t *column = m->free_s + (i * NY + j) * NZ;
            for (int first = 0; first < NZ; first += RUN) {
                float middle = first + (RUN - 1) / 2.0f, half_m = RUN * CELL_M / 2;
                float off_m = most(fabsf(d[2] + middle * CELL_M) - half_m, 0);
                uint64_t run; /* most runs were freed in this very second, or are out of view */
                memcpy(&run, column + first, RUN);
                if (run != FREE_FOR_S * 0x0101010101010101u && off_m * off_m < left_m2
                    && fabsf(base[2] + middle * up[2]) < reach_up_m + half_m)
                    carve_run(column, first, base, up, solid, plane_m, depths);
            }
        }
}

int add_sweep(Map *m, Sweep *s) {
    float depths[BINS], beams[PATCHES] = {0};
    memcpy(depths, s->limits, sizeof depths);
    int dropped = gather(m, s, depths);
    weigh(m, s, depths, beams);
    confirm(m, s, depths, beams);
    forget(m, s, depths);
    carve(m, s, depths);
    return dropped;
}

void age(Map *m, int seconds) {
    uint8_t *free_s = m->free_s, lost = seconds < FREE_FOR_S ? seconds : FREE_FOR_S;
    for (int n = 0; n < NX * NY * NZ; n++) free_s[n] = free_s[n] > lost ? free_s[n] - lost : 0;
}

/* Moves the voxels to a grid whose corner lies that many cells further on. */
void roll(Map *m, int dx, int dy, int dz) {
    int kept = 0;
    for (int n = 0; n < m->count; n++) m->slots[m->voxels[n].cell] = 0;
    for (int n = 0; n < m->count; n++) {
        Voxel v = m->voxels[n];
        int x = v.cell / (NY * NZ) - dx, y = v.cell / NZ % NY - dy, z = v.cell % NZ - dz;
        if (x < 0 || x >= NX || y < 0 || y >= NY || z < 0 || z >= NZ) continue;
        v.cell = (x * NY + y) * NZ + z;
        v.at[0] -= dx * CELL_M, v.at[1] -= dy * CELL_M, v.at[2] -= dz * CELL_M;
        m->voxels[kept] = v, m->slots[v.cell] = ++kept;
    }
    m->count = kept;
}

static inline int block_of(int cell) {
    return (cell / (NY * NZ) / BLOCK * BY + cell / NZ % NY / BLOCK) * BZ + cell % NZ / BLOCK;
}

/* Writes the cells, the surface's points by block, where each block's begin, and the ground. */
int snapshot(const Map *m, uint8_t *restrict cells, float *points, int32_t *firsts, float *ground) {
    const uint8_t *restrict free_s = m->free_s;
    const Voxel *end = m->voxels + m->count;
    for (int n = 0; n < NX * NY * NZ; n++) cells[n] = free_s[n] ? FREE : UNSEEN;
    memset(firsts, 0, (BX * BY * BZ + 1) * sizeof *firsts);
    uint8_t lowest[NX * NY];
    memset(lowest, NZ, sizeof lowest);
    for (const Voxel *v = m->voxels; v < end; v++)
        if (v->life_s > 0) {
            cells[v->cell] = OCCUPIED, firsts[block_of(v->cell)]++;
            if (v->cell % NZ < lowest[v->cell / NZ]) lowest[v->cell / NZ] = v->cell % NZ;
        }
    for (int n = 1; n <= BX * BY * BZ; n++) firsts[n] += firsts[n - 1];
    for (int n = 0; n < NX * NY; n++) ground[n] = NAN;
    for (const Voxel *v = m->voxels; v < end; v++)
        if (v->life_s > 0) {
            memcpy(points + 3 * --firsts[block_of(v->cell)], v->at, sizeof v->at);
            /* The ground is the lowest in its column, and no foot of a wall. */
            int z = v->cell % NZ;
            if (v->from_above && z == lowest[v->cell / NZ] && z + 3 < NZ
                && cells[v->cell + 2] != OCCUPIED && cells[v->cell + 3] != OCCUPIED) {
                int slot = cells[v->cell + 1] == OCCUPIED ? m->slots[v->cell + 1] : 0;
                ground[v->cell / NZ] = slot ? (v->at[2] + m->voxels[slot - 1].at[2]) / 2 : v->at[2];
            }
        }
    return firsts[BX * BY * BZ];
}

static inline int block_at(float metres, int blocks) {
    return (int)least(most(metres * (1 / (BLOCK * CELL_M)), 0), blocks - 1);
}

/* For each line, of 6 floats: its distance to the nearest point within reach, and that point's
 * index or -1. A line is searched piece by piece, each in the blocks round it. */
void nearest(const float *points, const int32_t *firsts, const float *lines, int count,
             float within_m, float *distances_m, int32_t *indices) {
    for (int n = 0; n < count; n++) {
        const float *a = lines + 6 * n, *b = a + 3;
        float d[3] = {b[0] - a[0], b[1] - a[1], b[2] - a[2]}, best = within_m * within_m;
        float squared = dot(d, d), inverse = 1 / (squared + 1e-12f);
        int index = -1, pieces = squared < 1e12f ? 1 + (int)least(sqrtf(squared) / 3, 100) : 0;
        for (int piece = 0; piece < pieces; piece++) {
            int low[3], high[3], blocks[3] = {BX, BY, BZ};
            for (int k = 0; k < 3; k++) {
                float from = a[k] + d[k] * piece / pieces, to = from + d[k] / pieces;
                low[k] = block_at(least(from, to) - sqrtf(best), blocks[k]);
                high[k] = block_at(most(from, to) + sqrtf(best), blocks[k]);
            }
            for (int i = low[0]; i <= high[0]; i++)
                for (int j = low[1]; j <= high[1]; j++) {
                    const int32_t *column = firsts + (i * BY + j) * BZ;
                    for (int p = column[low[2]]; p < column[high[2] + 1]; p++) {
                        const float *at = points + 3 * p;
                        float o[3] = {at[0] - a[0], at[1] - a[1], at[2] - a[2]};
                        float t = least(most(dot(o, d) * inverse, 0), 1);
                        for (int k = 0; k < 3; k++) o[k] -= t * d[k];
                        if (dot(o, o) < best) best = dot(o, o), index = p;
                    }
                }
        }
        distances_m[n] = index < 0 ? within_m : sqrtf(best), indices[n] = index;
    }
}
