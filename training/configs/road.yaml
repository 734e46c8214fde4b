# The shipped `road`: three layers of SmolLM2-135M that are told their vehicle in words.
# An all-candidate warm start, then the paper's PPO; consistency throughout.
task: road
states: 49152
warm_start_states: 48128
update: ppo
actions: continuous
all_candidate: {temperature: 0.05}
ppo: {entropy: [0.05, 0.05]}
consistency: {weight: 0.3, share: 0.03125}
optimiser: {batch_states: 32, final_share: 0.002}
rollout: {environments: 512, steps: 1, collections: 1}
evaluation: {times: 1, episodes: 2}
