// Windows of a flight, flown again by shaped vehicles: `Windows.replay` in estimation/response.py.
//
// Every operation is that of `fly_shaped` in core/vehicle.py, in its order, so the bits are too.
#include <math.h>
#include <stddef.h>

enum { LANES = 4 };  // windows flown side by side
enum { EAST, NORTH, UP, YAW, MOTION };
enum { LEVEL_LAG, YAW_LAG, LEVEL, DELAY, VERTICAL_LAG, VERTICAL, JERK, PARAMETERS };
typedef double Motions[MOTION][LANES];

static inline double larger(double a, double b) { return a > b ? a : b; }

static inline void cap(double *east, double *north, double *up, double level, double vertical) {
  const double share = level / larger(sqrt(*east * *east + *north * *north), level);
  *east *= share, *north *= share, *up = larger(*up, -vertical);
  *up = *up < vertical ? *up : vertical;
}

static inline void fly(const double *vehicle, double h, Motions command, Motions motion,
                       Motions acceleration) {
  const double level_lag = larger(vehicle[LEVEL_LAG], h), yaw_lag = larger(vehicle[YAW_LAG], h);
  const double vertical_lag = larger(vehicle[VERTICAL_LAG], h), most_change = vehicle[JERK] * h;
  for (int i = 0; i < LANES; i++) {
    double east = (command[EAST][i] - motion[EAST][i]) / level_lag;
    double north = (command[NORTH][i] - motion[NORTH][i]) / level_lag;
    double up = (command[UP][i] - motion[UP][i]) / vertical_lag;
    cap(&east, &north, &up, vehicle[LEVEL], vehicle[VERTICAL]);
    east -= acceleration[EAST][i], north -= acceleration[NORTH][i], up -= acceleration[UP][i];
    cap(&east, &north, &up, most_change, most_change);
    motion[EAST][i] += (acceleration[EAST][i] += east) * h;
    motion[NORTH][i] += (acceleration[NORTH][i] += north) * h;
    motion[UP][i] += (acceleration[UP][i] += up) * h;
    motion[YAW][i] += (command[YAW][i] - motion[YAW][i]) * h / yaw_lag;
  }
}

// Each window has `lead_in` (the motion `early` sub-steps before its start, then the acceleration)
// and `sent` commands, of which the first one's turn comes `waited` + 1 sub-steps before that.
// `flown` is (vehicles, windows, 1 + steps, MOTION), and already holds each start.
void narcp_replay(int vehicles, int windows, int sent, int waited, int early, int steps, double h,
                  const double *parameters, const double *lead_in, const double *commands,
                  double *flown) {
  for (int number = 0; number < vehicles; number++)
    for (int first = 0; first < windows; first += LANES) {
      const double *vehicle = parameters + number * PARAMETERS, *asked[LANES];
      double whole, *out[LANES];
      const double share = modf(fmin(fmax(vehicle[DELAY], 0), waited * h) / h, &whole);
      Motions command, motion, acceleration;
      for (int i = 0; i < LANES; i++) {
        const size_t window = first + i < windows ? first + i : first;  // spare lanes repeat one
        asked[i] = commands + (window * sent + waited - (int)whole + early) * MOTION;
        out[i] = flown + ((size_t)number * windows + window) * (1 + steps) * MOTION;
        for (int part = 0; part < MOTION; part++) {
          motion[part][i] = lead_in[2 * window * MOTION + part];
          acceleration[part][i] = lead_in[(2 * window + 1) * MOTION + part];
        }
      }
      for (int step = -early; step < steps; step++) {
        for (int i = 0; i < LANES; i++)
          for (int part = 0; part < MOTION; part++) {
            const double *pair = asked[i] + step * MOTION + part;
            command[part][i] = share * pair[0] + (1 - share) * pair[MOTION];
            if (step == 0) motion[part][i] = out[i][part];
          }
        fly(vehicle, h, command, motion, acceleration);
        for (int i = 0; step >= 0 && i < LANES; i++)
          for (int part = 0; part < MOTION; part++)
            out[i][(step + 1) * MOTION + part] = motion[part][i];
      }
    }
}
