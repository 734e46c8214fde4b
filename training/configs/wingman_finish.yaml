# The shipped `wingman`, after the config `wingman`. Small steps on larger batches take out the
# noise that the last large ones left in its commands.
extends: wingman
init: runs/wingman/policy
states: 12288
ppo: {entropy: [0.105, 0.105]}
optimiser: {learning_rate: 0.00014, batch_states: 64, final_share: 0.005}
evaluation: {times: 1}
