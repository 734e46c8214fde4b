# Three layers of SmolLM2-135M that hold any place, and are told nothing of their vehicle.
# An all-candidate warm start, then the paper's PPO; consistency throughout.
task: station
states: 65536
warm_start_states: 53248
update: ppo
actions: continuous
# With the same temperature and entropy weight, both updates seek nearly the same policy.
all_candidate: {temperature: 0.25}
ppo: {entropy: [0.25, 0.25]}
consistency: {weight: 1, share: 0.375}
optimiser: {batch_states: 32, final_share: 0.005}
rollout:
  environments: 512 # one step of many episodes teaches more than many steps of a few
  steps: 1
  collections: 1
  randomise:
    {position_noise_m: 0.05, velocity_noise_mps: 0.1, delay_s: 0.1, lost_share: 0.1, gust_mps: 3}
