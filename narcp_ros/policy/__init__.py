"""Pilots: the language-model policy with its prompts, bundles and engines, and the baselines."""
