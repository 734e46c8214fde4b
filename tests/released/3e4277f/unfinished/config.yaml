format_version: 2
task: station
seed: 0
states: 32
keep_every_states: 0
update: ppo
warm_start_states: 0
actions: continuous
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
  turn:
    prompt: 'Error and rate: heading {heading}'
    words:
    - spin
    - swing
    - bear
    - steady
    - edge
    - hook
    - whirl
    values:
    - -1.5
    - -0.5
    - -0.15
    - 0.0
    - 0.15
    - 0.5
    - 1.5
  climb:
    prompt: 'Error and rate: height {height} {height_rate}'
    words:
    - dive
    - sink
    - dip
    - level
    - lift
    - rise
    - climb
    values:
    - -2.0
    - -0.7
    - -0.2
    - 0.0
    - 0.2
    - 0.7
    - 2.0
  forward:
    prompt: 'Error and rate: ahead {ahead} {ahead_rate} {ahead_acceleration}'
    words:
    - flee
    - retreat
    - ease
    - hold
    - creep
    - close
    - charge
    values:
    - -2.5
    - -1.0
    - -0.3
    - 0.0
    - 0.3
    - 1.0
    - 2.5
  sideways:
    prompt: 'Error and rate: aside {aside} {aside_rate} {aside_acceleration}'
    words:
    - dart
    - right
    - lean
    - stay
    - drift
    - left
    - dash
    values:
    - -2.5
    - -1.0
    - -0.3
    - 0.0
    - 0.3
    - 1.0
    - 2.5
  composite: 'Error and rate: aside {aside} {aside_rate} {aside_acceleration} ahead
    {ahead} {ahead_rate} {ahead_acceleration} height {height} {height_rate} heading
    {heading}'
  numbers:
    heading:
      scale: 100.0
      digits: 2
      decimals: 0
      knee: 0.3
    height:
      scale: 60.0
      digits: 2
      decimals: 0
      knee: 0.4
    ahead:
      scale: 60.0
      digits: 2
      decimals: 0
      knee: 0.4
    aside:
      scale: 60.0
      digits: 2
      decimals: 0
      knee: 0.4
    height_rate:
      scale: 40.0
      digits: 2
      decimals: 0
      knee: 0.8
    ahead_rate:
      scale: 40.0
      digits: 2
      decimals: 0
      knee: 0.8
    aside_rate:
      scale: 40.0
      digits: 2
      decimals: 0
      knee: 0.8
    ahead_acceleration:
      scale: 5.0
      digits: 1
      decimals: 0
      knee: 0.8
    aside_acceleration:
      scale: 5.0
      digits: 1
      decimals: 0
      knee: 0.8
  labels: {}
reward:
  dense: 1.0
  sparse: 0.0
  normalise: true
  min_std: 0.0
  lookahead_s: []
  power: 2.0
  axis_weights:
  - 1.0
  - 1.0
  - 1.0
  - 1.0
ppo:
  clip: 0.2
  gamma: 0.5
  gae_lambda: 0.95
  entropy:
  - 0.25
  - 0.25
  normalise_advantages: false
  critic_learning_rate: 0.003
all_candidate:
  temperature: 0.25
consistency:
  weight: 1.0
  share: 0.375
  top_k: 4
  neighbours: 3
  random: 1
  vocabulary: 1024
optimiser:
  learning_rate: 0.01
  attention_factor: 1.0
  warmup_updates: 20
  final_share: 0.005
  max_gradient_norm: 1.0
  batch_states: 32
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
    position_noise_m: 0.05
    velocity_noise_mps: 0.1
    delay_s: 0.1
    lost_share: 0.1
    gust_mps: 3.0
  scenario: null
  environments: 16
  steps: 1
  collections: 1
recordings:
  paths: []
  share: 1.0
continuous:
  states: 0
  lookahead_s: []
  width: 64
  updates: 3000
