# Improve a bundle (--init) on flights that it flew with --sample. The clipped ratio keeps the
# policy near the one that flew, so record again and repeat for more.
update: ppo
states: 1920
ppo:
  entropy: [0.05, 0.01]
optimiser:
  learning_rate: 2.0e-4
