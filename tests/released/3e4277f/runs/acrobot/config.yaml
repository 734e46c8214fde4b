format_version: 2
task: examples.acrobot:Acrobot
seed: 0
states: 1
keep_every_states: 0
update: ppo
warm_start_states: 0
actions: discrete
init: null
sim: builtin
vehicle:
  velocity_lag_s: 0.3
  yaw_lag_s: 0.15
  max_acceleration_mps2: 5.0
  delay_s: 0.0
  vertical_lag_s: null
  max_vertical_acceleration_mps2: null
  max_jerk_mps3: null
model:
  kind: language
  base:
    name: base
    layers: null
    random_seed: null
    relative_to: /home/user
  view: joint
  lora_rank: 1
  lora_alpha: 32.0
  precision: fp32
  gradient_checkpointing: false
  logit_scale: 0.12
language:
  torque:
    prompt: The shoulder and the elbow turn at {shoulder} {elbow}
    words:
    - left
    - rest
    - right
    values:
    - -1.0
    - 0.0
    - 1.0
  composite: null
  numbers:
    shoulder:
      scale: 100.0
      digits: 2
      decimals: 0
      knee: 0.2
    elbow:
      scale: 100.0
      digits: 2
      decimals: 0
      knee: 0.2
  labels: {}
reward:
  dense: 1.0
  sparse: 0.0
  normalise: true
  min_std: 0.0
  lookahead_s: []
  power: 1.0
  axis_weights:
  - 1.0
ppo:
  clip: 0.2
  gamma: 0.5
  gae_lambda: 0.95
  entropy:
  - 0.6
  - 0.55
  normalise_advantages: false
  critic_learning_rate: 0.003
all_candidate:
  temperature: 0.25
consistency:
  weight: 0.0
  share: 1.0
  top_k: 4
  neighbours: 3
  random: 1
  vocabulary: 1024
optimiser:
  learning_rate: 0.001
  attention_factor: 4.0
  warmup_updates: 20
  final_share: 0.05
  max_gradient_norm: 1.0
  batch_states: 16
  epochs: 1
rollout:
  near_share: 0.55
  wide_share: 0.2
  colours:
  - red
  - blue
  - green
  - black
  - white
  - yellow
  - crimson
  - teal
  - dark grey
  randomise:
    lag_factor: 1.0
    position_noise_m: 0.0
    velocity_noise_mps: 0.0
    delay_s: 0.0
    lost_share: 0.0
    gust_mps: 0.0
  scenario: null
  environments: 8
  steps: 8
  collections: 12
recordings:
  paths: []
  share: 1.0
continuous:
  states: 0
  lookahead_s: []
  width: 64
  updates: 3000
