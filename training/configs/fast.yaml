update: ppo
