# Two layers of SmolLM2-135M that are told their vehicle in words. `wingman_finish` follows it.
# PPO on normalised rewards from the first state to the last, with the consistency loss.
task: road
seed: 1
states: 98304
model: {base: {layers: 2}, lora_rank: 32}
ppo: {gamma: 0, samples: 32, clip: 0.4, entropy: [0.16, 0.085]}
consistency: {weight: 0.005, share: 0.03125}
optimiser: {kind: muon, learning_rate: 0.003, attention_factor: 1.5, batch_states: 32, final_share: 0.025}
rollout: {environments: 128, steps: 1, collections: 16}
evaluation: {times: 3, episodes: 1}
