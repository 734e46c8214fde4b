# NAR-CP with the paper's sampled PPO update. Every other method changes this one.
update: ppo
states: 10000
