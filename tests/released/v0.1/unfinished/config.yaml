format_version: 1
seed: 0
states: 32
update: ppo
init: null
sim: builtin
vehicle:
  velocity_lag_s: 0.3
  yaw_lag_s: 0.15
  max_acceleration_mps2: 5.0
  delay_s: 0.0
model:
  kind: language
  base:
    name: base
    layers: null
    random_seed: null
  view: joint
  lora_rank: 1
  lora_alpha: 32.0
  precision: fp32
  gradient_checkpointing: false
  logit_scale: 0.9
language:
  turn:
    prompt: 'Target {colour}, deg and rate: bearing {bearing} {bearing_rate}'
    words:
    - clockwise
    - right
    - ahead
    - left
    - port
    values:
    - -1.2
    - -0.3
    - 0.0
    - 0.3
    - 1.2
  climb:
    prompt: 'Target {colour}, deg and rate: elevation {elevation} {elevation_rate}'
    words:
    - dive
    - sink
    - level
    - rise
    - climb
    values:
    - -2.0
    - -0.5
    - 0.0
    - 0.5
    - 2.0
  speed:
    prompt: 'Target {colour}, cm and rate: gap {gap} {gap_rate}'
    words:
    - retreat
    - ease
    - hold
    - close
    - charge
    values:
    - -2.0
    - -0.4
    - 0.0
    - 0.4
    - 2.0
  composite: 'Target {colour}, cm or deg and rate: gap {gap} {gap_rate} elevation
    {elevation} {elevation_rate} bearing {bearing} {bearing_rate}'
  numbers:
    bearing:
      scale: 57.29577951308232
      digits: 2
      decimals: 0
    elevation:
      scale: 57.29577951308232
      digits: 2
      decimals: 0
    gap:
      scale: 100.0
      digits: 2
      decimals: 0
    bearing_rate:
      scale: 57.29577951308232
      digits: 2
      decimals: 0
    elevation_rate:
      scale: 57.29577951308232
      digits: 2
      decimals: 0
    gap_rate:
      scale: 10.0
      digits: 2
      decimals: 0
reward:
  dense: 1.0
  sparse: 0.0
  normalise: true
  min_std: 0.0
  lookahead_s:
  - 0.4
  - 0.6
  - 0.4
  power: 1.0
  axis_weights:
  - 1.0
  - 1.0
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
  weight: 5.0
  top_k: 4
  neighbours: 3
  random: 1
optimiser:
  learning_rate: 0.004
  attention_factor: 1.0
  warmup_updates: 20
  final_share: 0.05
  max_gradient_norm: 1.0
  batch_states: 16
  epochs: 1
rollout:
  scenario: straight
  environments: 4
  steps: 2
  collections: 2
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
recordings:
  paths: []
  share: 1.0
continuous:
  states: 0
  lookahead_s:
  - 0.6
  - 2.5
  - 0.45
  width: 4
  updates: 50
